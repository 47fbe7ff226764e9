package main

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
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
	var delays, dispatches []float64
	for range *rounds {
		time.Sleep(time.Second)
		submit, start := b.command("tau-run", "submit", "c.hcl"), time.Now()
		check(submit.Start())
		must(os.ReadFile(b.path("started")))
		delays = append(delays, time.Since(start).Seconds())
		check(submit.Wait())
		dispatches = append(dispatches, b.lastDispatch().Sub(start).Seconds())
	}
	fmt.Printf("from the start of submit to the dispatch: %.0f ms; to the node's first command: %.0f ms\n", median(dispatches)*1000, median(delays)*1000)
	used := func() (total time.Duration) {
		for _, thread := range must(filepath.Glob(fmt.Sprintf("/proc/%d/task/*/schedstat", watcher.Process.Pid))) {
			total += time.Duration(must(strconv.Atoi(strings.Fields(string(must(os.ReadFile(thread))))[0])))
		}
		return total
	}
	time.Sleep(2 * time.Second)
	before := used()
	time.Sleep(20 * time.Second)
	fmt.Printf("an idle watcher's CPU in 20 s: %d ms\n", (used() - before).Milliseconds())
}

func (b bench) lastDispatch() time.Time {
	journals := must(filepath.Glob(b.path("home/runs/*/events.jsonl")))
	var event struct {
		Type string
		Time time.Time
	}
	for events := json.NewDecoder(strings.NewReader(string(must(os.ReadFile(journals[len(journals)-1]))))); event.Type != "attempt_started"; {
		check(events.Decode(&event))
	}
	return event.Time
}

func printing() {
	for _, size := range []string{"1M", "1G"} {
		b := newBench()
		b.write("c.hcl", single("yes | head -c "+size))
		spent := b.run(runContract...)
		fmt.Printf("a node that prints %sB: %.2f s, %.0f MB of memory, %.0f MB stored\n", size, spent.seconds, spent.megabytes, b.storedBytes()/1e6)
	}
}
