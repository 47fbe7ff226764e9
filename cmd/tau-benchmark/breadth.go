package main

import (
	"fmt"
	"strings"
	"time"
)

// scale is how much there is of each thing.
type scale struct{ runs, files, tests, diffFiles int }

// Each file of the diff has about 100 KB.
var scales = [2]scale{{10, 100, 10, 1}, {10_000, 50_000, 10_000, 500}}

// The runs that the readers are asked about have these ids.
const (
	wideRun   = "files"
	testedRun = "tests"
	longRun   = "diff"
)

const breadthContract = `dag_id = %q
goal { summary = "Change something." }
target { path = %q }
node "edit" {
  mutates = true
  run     = %q
  check "tests" { run = %q }
}
`

// work is what is written, and reads is what is then read.
var (
	work = []string{
		"run row.hcl --each rows.jsonl --jobs 2",
		"run " + wideRun + ".hcl",
		"run " + testedRun + ".hcl",
		"run " + longRun + ".hcl",
		"watchdog sweep",
	}
	reads = []string{
		"version",
		"validate files.hcl",
		"plan row.hcl --each rows.jsonl",
		"status",
		"status --todo",
		"status --batch last",
		"status --repo files",
		"status last",
		"status " + wideRun,
		"status " + testedRun,
		"status " + longRun,
		"logs " + testedRun,
		"diff " + wideRun,
		"diff " + longRun,
		"diff --stat " + longRun,
		"verify " + wideRun,
		"verify " + testedRun,
		"verify " + longRun,
		"latest-proofs",
		"watchdog status",
		"watchdog sweep",
		"prune --older-than 30d --dry-run",
		"chat failed",
		"chat cost",
		"schema",
		"plan",
		"plugin list",
		"proof-index build",
		"lane signal " + testedRun,
		"watchdog install",
		"sanity",
		"proof-status",
	}
)

// breadth times what people ask of a home, through each interface, when there is little of everything and when there is much.
func breadth() {
	homes := [2]bench{scales[0].bench(), scales[1].bench()}
	fmt.Println("| What | Small | Large |\n|---|---|---|")
	row := func(title string, rounds int, measure func(bench) float64) {
		var seconds [2][]float64
		for range rounds {
			for size, b := range homes {
				seconds[size] = append(seconds[size], measure(b))
			}
		}
		fmt.Printf("| %s | %.0f ms | %.0f ms |\n", title, 1000*median(seconds[0]), 1000*median(seconds[1]))
	}
	command := func(line string) func(bench) float64 {
		return func(b bench) float64 { return b.run(strings.Fields("tau-run " + line)...).seconds }
	}
	for _, line := range work {
		row("`"+line+"`", 1, command(line))
	}
	for _, line := range reads {
		row("`"+line+"`", *rounds, command(line))
	}
	row("git alone, for that diff", *rounds, func(b bench) float64 {
		return b.run("sh", "-c", "cd diff && git diff main $(git for-each-ref --format='%(refname)' refs/heads/tau)").seconds
	})
	for _, call := range toolCalls {
		row(fmt.Sprintf("MCP `%s %s`", call.tool, call.arguments), *rounds, call.measure)
	}
	for _, request := range viewerRequests {
		row("viewer: "+request.title, *rounds, request.measure)
	}
	for _, screen := range screens {
		row("`ui`: "+screen.title, *rounds, screen.measure)
	}
	// It adds a run, which would then be the first of the list.
	row("`land --dry-run "+wideRun+"`", *rounds, command("land --dry-run "+wideRun))
}

func (s scale) bench() bench {
	b := newBench()
	b.write(".gitconfig", "[user]\nname = Benchmark\nemail = benchmark@example.com\n[gc]\nauto = 0\n")
	b.write("row.hcl", single("true")+"variable \"number\" {}\n")
	var rows strings.Builder
	for number := range s.runs {
		fmt.Fprintf(&rows, "{\"number\": \"%d\"}\n", number)
	}
	b.write("rows.jsonl", rows.String())

	for number := range s.files {
		b.write(fmt.Sprintf("%s/dir%d/file%d", wideRun, number%200, number), fmt.Sprintln("This is file", number))
	}
	b.addChange(wideRun, "echo edited >>dir0/file0", "true")
	report := fmt.Sprintf(`{ echo 1..%d; seq %[1]d | sed 's/.*/ok & - case &/'; } | tee "$TAU_TEST_REPORT"`, s.tests)
	b.addChange(testedRun, "echo edited >>README", report)
	b.addChange(longRun, fmt.Sprintf(`for n in $(seq %d); do seq -f "var v$n%%g = len(os.Args) + 1" 3000 >f$n.go; done`, s.diffFiles), "true")
	return b
}

// addChange makes a repository, and a contract of the same name that changes it.
func (b bench) addChange(name, edit, check string) {
	b.write(name+"/README", "")
	b.write(name+".hcl", fmt.Sprintf(breadthContract, name, name, edit, check))
	b.run("sh", "-ec", `cd "$0"; git init -q -b main; git add -A; git commit -qm first; git gc -q`, name)
}

func timed(do func()) float64 {
	start := time.Now()
	do()
	return time.Since(start).Seconds()
}
