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
	fmt.Println("| Work | Once | Ten times as much | Time | Bytes stored |\n|---|---|---|---|---|")
	compare("chain of 200", [2]bench{chain(200).bench(), chain(2000).bench()}, nil, runContract...)
	compare("fan of 1,000", [2]bench{fan(1000).bench(), fan(10_000).bench()}, nil, runContract...)
	compareBatches()
	homes := [2]bench{newBench(), newBench()}
	dropped := 0
	fill := func() {
		for size, b := range homes {
			for range []int{100, 1000}[size] {
				dropped++
				b.write(fmt.Sprintf("home/inbox/%d.hcl", dropped), single(fmt.Sprint("true ", dropped)))
			}
		}
		time.Sleep(2 * time.Second) // A file must have settled before it is taken.
	}
	compare("100 inbox files", homes, fill, "tau-run", "watch", "--once", "--no-watchdog")
	compare(fmt.Sprintf("`status` of %d runs", 100**rounds), homes, nil, "tau-run", "status")
	compare(fmt.Sprintf("a sweep of %d runs", 100**rounds), homes, nil, "tau-run", "watchdog", "sweep")
}

const changeContract = `dag_id = "change"
goal { summary = "A file is there." }
variable "name" {}
target { path = "repo" }
node "add" {
  mutates = true
  inputs  = { name = var.name }
  run     = "echo new >\"$TAU_IN_NAME\""
  check "nothing" { run = "true" }
}
`

const newRepository = `rm -rf repo; git init -q repo
git -C repo -c user.name=benchmark -c user.email=benchmark@localhost commit -q --allow-empty -m first`

// compareBatches shows what the branches and objects of earlier rows cost the later ones.
func compareBatches() {
	batches := [2]bench{newBench(), newBench()}
	for size, b := range batches {
		var rows strings.Builder
		for row := range []int{100, 1000}[size] {
			fmt.Fprintf(&rows, "{\"name\": \"file%d\"}\n", row)
		}
		b.write("rows.jsonl", rows.String())
		b.write("c.hcl", changeContract)
	}
	startAfresh := func() {
		for _, b := range batches {
			b.run("sh", "-ec", newRepository)
		}
	}
	compare("a batch of 100 changes", batches, startAfresh, "tau-run", "run", "c.hcl", "--each", "rows.jsonl", "--jobs", "2")
}

// compare lets the two sizes take turns, as the machine's speed drifts.
func compare(title string, sizes [2]bench, beforeRound func(), argv ...string) {
	var seconds [2][]float64
	for range *rounds {
		if beforeRound != nil {
			beforeRound()
		}
		for size, b := range sizes {
			seconds[size] = append(seconds[size], b.run(argv...).seconds)
		}
	}
	once := median(seconds[0])
	tenfold := median(seconds[1])
	fmt.Printf("| %s | %.3f s | %.3f s | %.1fx | %.1fx |\n", title, once, tenfold, tenfold/once, sizes[1].storedBytes()/sizes[0].storedBytes())
}

// watching times submit's start to the node's, and then leaves the watcher alone.
func watching() {
	b := newBench()
	check(syscall.Mkfifo(b.path("started"), 0o600))
	b.write("c.hcl", single(": >"+b.path("started")))
	watcher := b.command("tau-run", "watch")
	check(watcher.Start())
	defer func() {
		_, _ = watcher.Process.Signal(os.Interrupt), watcher.Wait()
	}()
	var delays, dispatches []float64
	for range *rounds {
		time.Sleep(time.Second)
		submit := b.command("tau-run", "submit", "c.hcl")
		start := time.Now()
		check(submit.Start())
		must(os.ReadFile(b.path("started")))
		delays = append(delays, time.Since(start).Seconds())
		check(submit.Wait())
		dispatches = append(dispatches, b.lastDispatch().Sub(start).Seconds())
	}
	fmt.Printf(
		"from the start of submit to the dispatch: %.0f ms; to the node's first command: %.0f ms\n",
		median(dispatches)*1000,
		median(delays)*1000,
	)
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
