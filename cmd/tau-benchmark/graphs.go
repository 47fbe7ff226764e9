package main

import (
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"time"
)

// graph lists, for each node, the nodes before it. The last one needs all the others.
type graph [][]string

func name(i int) string { return fmt.Sprint("n", i) }

func chain(size int) graph {
	g := graph{nil}
	for i := range size - 1 {
		g = append(g, []string{name(i)})
	}
	return g
}

func fan(size int) graph {
	var all []string
	for i := range size {
		all = append(all, name(i))
	}
	return append(make(graph, size), all)
}

// bench writes the graph for each of the three programs.
func (g graph) bench() bench {
	var contract, makefile, taskfile strings.Builder
	for i, before := range g {
		quoted := ""
		if before != nil {
			quoted = `"` + strings.Join(before, `", "`) + `"`
		}
		fmt.Fprintf(&contract, "node %q {\n  command = [\"/bin/true\"]\n  depends_on = [%s]\n}\n", name(i), quoted)
		fmt.Fprintf(&makefile, "%s: %s\n\t@/bin/true\n", name(i), strings.Join(before, " "))
		fmt.Fprintf(&taskfile, "  %s: {cmds: [/bin/true], deps: [%s]}\n", name(i), quoted)
	}
	b := newBench()
	b.write("c.hcl", "dag_id = \"d\"\ngoal { summary = \"Be quick.\" }\nlimits { max_concurrency = 2 }\n"+contract.String())
	b.write("Makefile", makefile.String())
	b.write("Taskfile.yml", "version: 3\nsilent: true\ntasks:\n"+taskfile.String())
	return b
}

var runContract = []string{"tau-run", "run", "c.hcl"}

func graphs() {
	fmt.Println("| Graph | make | go-task | tau-run | to make | to go-task | memory | syncs a node |\n|---|---|---|---|---|---|---|---|")
	for _, each := range []struct {
		title string
		graph
	}{{"1 node", chain(1)}, {"chain of 200", chain(200)}, {"fan of 1,000 and a join", fan(1000)}, {"fan of 10,000 and a join", fan(10_000)}} {
		b := each.bench()
		last := name(len(each.graph) - 1)
		seconds := [3][]float64{}
		for range *rounds {
			for i, argv := range [][]string{{"make", "-r", "-j2", last}, {"task", "--concurrency", "2", last}, runContract} {
				seconds[i] = append(seconds[i], b.run(argv...).seconds)
			}
		}
		byMake := median(seconds[0])
		byTask := median(seconds[1])
		own := median(seconds[2])
		fmt.Printf(
			"| %s | %.3f s | %.3f s | %.3f s | %.1fx | %.2fx | %.0f MB | %s |\n",
			each.title,
			byMake,
			byTask,
			own,
			own/byMake,
			own/byTask,
			b.memory(runContract...),
			b.syncs(len(each.graph)),
		)
	}
}

func (b bench) syncs(nodes int) string {
	if _, err := exec.LookPath("strace"); err != nil {
		return "needs strace"
	}
	b.run(append([]string{"strace", "-f", "--seccomp-bpf", "-o", "trace", "-e", "signal=none", "-e", "trace=fsync,fdatasync"}, runContract...)...)
	return fmt.Sprintf("%.2f", float64(len(regexp.MustCompile(`sync\(`).FindAll(must(os.ReadFile(b.path("trace"))), -1)))/float64(nodes))
}

// inbox times one-node contracts that are waiting for a watcher, beside go-task started once for each.
func inbox() {
	const files = 200
	b := chain(1).bench()
	contract := string(must(os.ReadFile(b.path("c.hcl"))))
	watch := []string{"tau-run", "watch", "--once", "--no-watchdog", "--jobs", "2"}
	dropped := 0
	fill := func() {
		for range files {
			dropped++
			b.write(fmt.Sprintf("home/inbox/%d.hcl", dropped), contract)
		}
		time.Sleep(2 * time.Second) // A file must have settled before it is taken.
	}
	var byTask, own []float64
	for range *rounds {
		fill()
		byTask = append(byTask, b.run("sh", "-c", fmt.Sprintf("yes n0 | head -n %d | xargs -P 2 -n 1 task", files)).seconds)
		own = append(own, b.run(watch...).seconds)
	}
	fill()
	fmt.Printf(
		"%d inbox files: go-task %.2f s, tau-run %.2f s, %.2fx, %.0f MB\n",
		files,
		median(byTask),
		median(own),
		median(own)/median(byTask),
		b.memory(watch...),
	)
}
