package record

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"

	"github.com/tau-run/tau-run/internal/base/logs"
	"github.com/tau-run/tau-run/pkg/runner/grade/results"
)

const (
	// A panic ends a package's tests, so the command is run again without the culprit, at most this often in all.
	mostGoRounds = 4
	// More names than this might not fit in one argument.
	mostGoNames = 1000
)

// goEvent is a line of `go test -json`.
type goEvent struct {
	Action, Package, Test, Output string
	ImportPath, FailedBuild       string
}

// goPackage is how a package's test binary is doing in one round.
type goPackage struct {
	output  logs.Tail
	running map[string]*logs.Tail
	paused  map[string]bool
	// panicked is the test that the runtime's own panic message came from.
	panicked string
	// began is set once a test has started, and signedOff once the binary has printed its own PASS or FAIL.
	began, signedOff, hasFailure bool
}

// goRun is one `go test` command.
type goRun struct {
	*recorder
	// head ends with "test", and rest is what the user put after it.
	head, rest     []string
	raw, verbose   bool
	round          int
	packages       map[string]*goPackage
	buildOutput    map[string]string
	crashed        map[string]bool
	culprits       []string
	newCulprit     bool
	roundOfResults map[string]int
}

// goTest returns what records a go command, or nil if the command runs no tests.
func goTest(args []string) func(*recorder) (int, error) {
	// -C must stay the first flag, before or after the subcommand.
	skipDirectory := func(i int) int {
		if i+1 < len(args) && args[i] == "-C" {
			return i + 2
		}
		if i < len(args) && strings.HasPrefix(args[i], "-C=") {
			return i + 1
		}
		return i
	}
	i := skipDirectory(0)
	if i == len(args) || args[i] != "test" || hasFlag(args, "c", "n", "list", "fuzz", "h", "help") {
		return nil
	}
	i = skipDirectory(i + 1)
	rest := slices.DeleteFunc(slices.Clone(args[i:]), func(arg string) bool { return hasFlag([]string{arg}, "failfast") })
	return func(r *recorder) (int, error) {
		g := &goRun{
			recorder:       r,
			head:           args[:i],
			rest:           rest,
			raw:            hasFlag(rest, "json"),
			verbose:        hasFlag(rest, "v", "bench"),
			buildOutput:    map[string]string{},
			crashed:        map[string]bool{},
			roundOfResults: map[string]int{},
		}
		return g.run()
	}
}

func (g *goRun) run() (exit int, err error) {
	g.write(results.Event{Type: results.Begin, Excuses: true, Selects: true})
	exit, err = g.runRound()
	for err == nil && g.goesOn() {
		_, err = g.runRound()
	}
	return exit, err
}

func (g *goRun) goesOn() bool {
	return g.newCulprit && g.round < mostGoRounds && !hasFlag(g.rest, "skip")
}

func (g *goRun) runRound() (int, error) {
	g.round++
	g.packages = map[string]*goPackage{}
	g.newCulprit = false
	// With -count, Go never answers from its cache of results.
	flags := []string{"-json", "-count=1"}
	rest := g.rest
	if len(g.culprits) > 0 {
		flags = append(flags, "-skip="+anyOf(g.culprits))
	}
	if names, packages := g.wanted(); len(names) > 0 && len(names) <= mostGoNames && !hasFlag(rest, "run") {
		flags = append(flags, "-run="+anyOf(names))
		if i := slices.IndexFunc(rest, isAllPackages); i >= 0 {
			rest = slices.Concat(rest[:i], packages, rest[i+1:])
		}
	}
	cmd := exec.Command("go", slices.Concat(g.head, flags, rest)...)
	cmd.Stderr = os.Stderr
	return eachLine(cmd, g.read)
}

func isAllPackages(arg string) bool { return arg == "./..." || arg == "work" }

func (g *goRun) wanted() (names, packages []string) {
	for _, w := range g.plan.Only {
		names = append(names, topLevel(w.Name))
		packages = append(packages, w.Suite)
	}
	slices.Sort(names)
	slices.Sort(packages)
	return slices.Compact(names), slices.Compact(packages)
}

func topLevel(name string) string {
	top, _, _ := strings.Cut(name, "/")
	return top
}

func anyOf(names []string) string {
	quoted := make([]string, len(names))
	for i, name := range names {
		quoted[i] = regexp.QuoteMeta(name)
	}
	return "^(" + strings.Join(quoted, "|") + ")$"
}

func (g *goRun) read(line string) {
	var e goEvent
	if json.Unmarshal([]byte(line), &e) != nil || e.Action == "" {
		fmt.Print(line)
		return
	}
	if g.round > 1 && !g.crashed[e.Package] {
		return
	}
	if g.raw {
		fmt.Print(line)
	}
	if e.Action == "build-output" {
		g.buildOutput[e.ImportPath] += e.Output
		g.show(e.Output)
	}
	if e.Package == "" {
		return
	}
	if g.packages[e.Package] == nil {
		g.packages[e.Package] = &goPackage{running: map[string]*logs.Tail{}, paused: map[string]bool{}}
	}
	if e.Test == "" || strings.HasPrefix(e.Test, "Benchmark") {
		g.readPackage(g.packages[e.Package], e)
	} else {
		g.readTest(g.packages[e.Package], e)
	}
}

// show prints what the command would have printed without -json.
func (g *goRun) show(text string) {
	if !g.raw {
		fmt.Print(text)
	}
}

func (g *goRun) readTest(p *goPackage, e goEvent) {
	t := goTestOf(e.Package, e.Test)
	switch e.Action {
	case "run":
		p.began = true
		p.running[e.Test] = &logs.Tail{}
		g.note(results.Start, t)
	case "cont":
		p.paused[e.Test] = false
		g.note(results.Start, t)
	case "pause":
		p.paused[e.Test] = true
		g.note(results.Pause, t)
	case "output":
		if g.verbose {
			g.show(e.Output)
		}
		if output := p.running[e.Test]; output != nil && !strings.HasPrefix(e.Output, "=== ") {
			_, _ = output.Write([]byte(e.Output))
		}
	case "pass":
		// If the binary exits 0 in the middle of a test, Go gives the package's "pass" to that test.
		if output := p.running[e.Test]; output == nil || !strings.Contains(output.String(), "--- PASS: "+e.Test+" (") {
			g.crash(p, e.Package)
			return
		}
		g.endTest(p, t, results.Passed)
	case "skip":
		g.endTest(p, t, results.Skipped)
	case "fail":
		p.hasFailure = true
		if output := p.running[e.Test]; output != nil && strings.Contains(output.String(), "\npanic: ") {
			p.panicked = e.Test
		}
		g.endTest(p, t, results.Failed)
	}
}

func goTestOf(pkg, name string) results.Test {
	t := results.Test{Suite: pkg, Name: name, IsApart: true}
	if i := strings.LastIndex(name, "/"); i > 0 {
		t.Parent = name[:i]
	}
	return t
}

// endedEarlier reports whether an earlier round has given the test's result.
func (g *goRun) endedEarlier(t results.Test) bool {
	round := g.roundOfResults[t.Key()]
	return round > 0 && round < g.round
}

func (g *goRun) note(event results.EventType, t results.Test) {
	if !g.endedEarlier(t) {
		g.write(results.Event{Type: event, Test: t})
	}
}

func (g *goRun) endTest(p *goPackage, t results.Test, status results.Status) {
	t.Status = status
	if output := p.running[t.Name]; output != nil && status.IsFailure() {
		t.Message = output.String()
	}
	delete(p.running, t.Name)
	if g.endedEarlier(t) {
		return
	}
	if !g.verbose {
		g.show(t.Message)
	}
	g.roundOfResults[t.Key()] = g.round
	g.result(t)
}

func (g *goRun) readPackage(p *goPackage, e goEvent) {
	switch {
	case e.Action == "output":
		p.signedOff = p.signedOff || e.Output == "PASS\n" || e.Output == "FAIL\n"
		_, _ = p.output.Write([]byte(e.Output))
		if g.verbose || e.Output != "PASS\n" {
			g.show(e.Output)
		}
	case e.Test != "" || e.Action != "pass" && e.Action != "fail":
	case e.FailedBuild != "":
		g.result(results.Test{Suite: e.Package, Status: results.Unbuilt, Message: g.buildOutput[e.FailedBuild]})
	case p.began && !p.signedOff:
		g.crash(p, e.Package)
	case e.Action == "fail" && !p.hasFailure:
		g.result(results.Test{Suite: e.Package, Status: results.Failed, Message: p.output.String()})
	}
}

// crash deals with a test binary that ended in the middle of its tests.
func (g *goRun) crash(p *goPackage, pkg string) {
	g.crashed[pkg] = true
	// A test that panics is reported as failed. One that exits, or times out, is still running.
	suspects := slices.DeleteFunc(slices.Sorted(maps.Keys(p.running)), func(name string) bool { return p.paused[name] })
	if p.panicked != "" {
		suspects = []string{p.panicked}
	}
	for _, name := range suspects {
		g.culprits = append(g.culprits, topLevel(name))
		g.newCulprit = true
		if p.running[name] != nil {
			g.endTest(p, goTestOf(pkg, name), results.Unfinished)
		}
	}
	for name := range p.running {
		g.note(results.Pause, goTestOf(pkg, name))
	}
	if len(suspects) == 0 || !g.goesOn() {
		g.result(results.Test{Suite: pkg, Status: results.Unfinished, Message: p.output.String()})
	}
}
