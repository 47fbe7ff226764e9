package main

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"syscall"
	"time"
)

func single(script string) string {
	return fmt.Sprintf("dag_id = \"d\"\ngoal { summary = \"Be quick.\" }\nnode \"n\" { run = %q }\n", script)
}

// growth compares ten times the work with once.
func growth() {
	titles := []string{"chain of 200", "fan of 1,000", "100 inbox files", "`status` of 100 runs", "a sweep of 100 runs"}
	var seconds, bytes [5][2]float64
	for scale, times := range []int{1, 10} {
		measure := func(row int, b bench, rounds int, argv ...string) {
			var all []float64
			for range rounds {
				all = append(all, b.run(argv...).seconds)
			}
			seconds[row][scale], bytes[row][scale] = median(all), b.storedBytes()
		}
		measure(0, chain(200*times).bench(), 3, runContract...)
		measure(1, fan(1000*times).bench(), 3, runContract...)
		b := newBench()
		for i := range 100 * times {
			b.write(fmt.Sprintf("home/inbox/%d.hcl", i), single(fmt.Sprint("true ", i)))
		}
		time.Sleep(2 * time.Second) // a file must have settled before it is taken
		measure(2, b, 1, "tau-run", "watch", "--once", "--no-watchdog")
		measure(3, b, *rounds, "tau-run", "status")
		measure(4, b, *rounds, "tau-run", "watchdog", "sweep")
	}
	fmt.Println("| Work | Once | Ten times as much | Time | Bytes stored |\n|---|---|---|---|---|")
	for i, title := range titles {
		fmt.Printf("| %s | %.3f s | %.3f s | %.1fx | %.1fx |\n", title, seconds[i][0], seconds[i][1], seconds[i][1]/seconds[i][0], bytes[i][1]/bytes[i][0])
	}
}

// watching times submit's start to the node's, and then leaves the watcher alone.
func watching() {
	b := newBench()
	check(syscall.Mkfifo(b.path("started"), 0o600))
	b.write("c.hcl", single(": >"+b.path("started")))
	watcher := b.command("tau-run", "watch")
	check(watcher.Start())
	defer func() { _, _ = watcher.Process.Signal(os.Interrupt), watcher.Wait() }()
	var delays []float64
	for range *rounds {
		time.Sleep(time.Second)
		submit, start := b.command("tau-run", "submit", "c.hcl"), time.Now()
		check(submit.Start())
		must(os.ReadFile(b.path("started")))
		delays = append(delays, time.Since(start).Seconds())
		check(submit.Wait())
	}
	fmt.Printf("submit to the node's first command: %.0f ms\n", median(delays)*1000)
	ticks := func() int {
		stat := strings.Fields(string(must(os.ReadFile(fmt.Sprintf("/proc/%d/stat", watcher.Process.Pid)))))
		return must(strconv.Atoi(stat[13])) + must(strconv.Atoi(stat[14]))
	}
	time.Sleep(2 * time.Second)
	before := ticks()
	time.Sleep(20 * time.Second)
	fmt.Printf("an idle watcher's CPU in 20 s: %d ms\n", (ticks()-before)*10)
}

func printing() {
	for _, size := range []string{"1M", "1G"} {
		b := newBench()
		b.write("c.hcl", single("yes | head -c "+size))
		spent := b.run(runContract...)
		fmt.Printf("a node that prints %sB: %.2f s, %.0f MB of memory, %.0f MB stored\n", size, spent.seconds, spent.megabytes, b.storedBytes()/1e6)
	}
}
