package main

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"
)

// BenchmarkGraphs runs graphs of real processes, and the same ones with go-task if it is on PATH.
func BenchmarkGraphs(b *testing.B) {
	for _, shape := range []string{"chain", "fan"} {
		for _, size := range []int{100, 1000} {
			var nodes, tasks, all strings.Builder
			for i := range size {
				before := ""
				if shape == "chain" && i > 0 {
					before = fmt.Sprint("n", i-1)
				}
				fmt.Fprintf(&nodes, "- {id: n%d, command: [/bin/true], depends_on: [%s]}\n", i, before)
				fmt.Fprintf(&tasks, "  n%d: {cmds: [/bin/true], deps: [%s]}\n", i, before)
				if shape == "fan" || i == size-1 {
					fmt.Fprintf(&all, "n%d,", i)
				}
			}
			w := newWorkspace(b)
			w.write("c.yaml", "dag_id: d\ngoal: {summary: x}\nlimits: {max_concurrency: 2}\nnodes:\n"+nodes.String())
			w.write("Taskfile.yml", "version: 3\nrun: once\ntasks:\n  default: {deps: ["+all.String()+"]}\n"+tasks.String())
			b.Run(fmt.Sprintf("%s-%d/tau-run", shape, size), func(b *testing.B) {
				for b.Loop() {
					workspace{b, w.dir}.tau(0, "run", "c.yaml")
				}
			})
			b.Run(fmt.Sprintf("%s-%d/go-task", shape, size), func(b *testing.B) {
				if _, err := exec.LookPath("task"); err != nil {
					b.Skip(err)
				}
				for b.Loop() {
					if out, err := exec.Command("task", "--dir", w.dir, "--concurrency", "2").CombinedOutput(); err != nil {
						b.Fatalf("%v\n%s", err, out)
					}
				}
			})
		}
	}
}
