package record

import (
	"cmp"
	"fmt"
	"os/exec"
	"slices"
	"strconv"
	"strings"

	"github.com/tau-run/tau-run/internal/base/lazy"
	"github.com/tau-run/tau-run/internal/base/logs"
	"github.com/tau-run/tau-run/pkg/runner/grade/results"
)

// Stable Rust has no structured test output, so its lines are read, and held to the counts that end each suite.
var (
	cargoBinary  = lazy.Regexp(`^\s+Running (?:unittests )?(\S+) \(.*?([^/]+)-[0-9a-f]+(?:\.exe)?\)$`)
	cargoDocs    = lazy.Regexp(`^\s+Doc-tests (\S+)$`)
	cargoOpening = lazy.Regexp(`^running \d+ tests?$`)
	cargoResult  = lazy.Regexp(`test (.+?) \.\.\. (ok|FAILED|ignored)?`)
	cargoSlow    = lazy.Regexp(`^test (.+) has been running for over`)
	cargoOutput  = lazy.Regexp(`^---- (.+) stdout ----$`)
	cargoCounts  = lazy.Regexp(`^test result: \w+\. (\d+) passed; (\d+) failed; (\d+) ignored`)
	cargoBroken  = lazy.Regexp(`^error: (test|doctest) failed, to rerun`)
	cargoMode    = lazy.Regexp(` - (should panic|compile fail|compile)$`)
	docTest      = lazy.Regexp(`^(\S+) - (.*?) ?\(line (\d+)\)$`)
)

// cargoSuite is one run of the test harness.
type cargoSuite struct {
	name, file string
	// statuses is keyed by the names as they are printed. One that output has torn from its result is "".
	statuses map[string]results.Status
	messages map[string]string
	// explaining is set once the failures are being listed, and explained is the test whose output is being printed.
	explaining, listsFailures bool
	explained                 string
	// opened is set from the harness's first line to its last, and failed once a failure has been reported.
	opened, failed bool
	output         logs.Tail
}

type cargoRun struct {
	*recorder
	suite       *cargoSuite
	buildOutput logs.Tail
}

// cargoTest returns what records a cargo command, or nil if the command runs no tests.
func cargoTest(args []string) func(*recorder) (int, error) {
	i := slices.IndexFunc(args, func(arg string) bool { return !strings.HasPrefix(arg, "-") && !strings.HasPrefix(arg, "+") })
	if i < 0 || args[i] != "test" && args[i] != "t" || hasFlag(args, "no-run", "list", "format", "h", "help") {
		return nil
	}
	if !hasFlag(args, "no-fail-fast") {
		args = slices.Insert(slices.Clone(args), i+1, "--no-fail-fast")
	}
	// A quiet harness prints dots in the place of names.
	args = slices.DeleteFunc(args, func(arg string) bool { return arg == "-q" || arg == "--quiet" })
	return func(r *recorder) (int, error) {
		r.write(results.Event{Type: results.Begin, Excuses: true})
		c := &cargoRun{recorder: r}
		cmd := exec.Command("cargo", args...)
		cmd.Env = append(cmd.Environ(), "CARGO_TERM_QUIET=false")
		exit, err := eachLine(cmd, c.read)
		c.finishSuite()
		if exit != 0 && c.suite == nil {
			r.result(results.Test{Suite: results.WholeBuild, Status: results.Unbuilt, Message: c.buildOutput.String()})
		}
		return exit, err
	}
}

func (c *cargoRun) read(printed string) {
	fmt.Print(printed)
	line := strings.TrimRight(logs.WithoutColours(printed), "\n")
	s := c.suite
	// A failing test's output may quote anything, even another run of Cargo.
	quoting := s != nil && s.opened && s.explaining
	if binary := cargoBinary.FindStringSubmatch(line); binary != nil && !quoting {
		c.begin(binary[2]+" "+binary[1], binary[1])
		return
	}
	if docs := cargoDocs.FindStringSubmatch(line); docs != nil && !quoting {
		c.begin(docs[1]+" doc-tests", "")
		return
	}
	if s == nil {
		_, _ = c.buildOutput.Write([]byte(line + "\n"))
		return
	}
	_, _ = s.output.Write([]byte(line + "\n"))
	switch {
	case cargoOpening.MatchString(line) && !s.opened:
		s.opened = true
		s.explaining = false
		s.explained = ""
		s.statuses = map[string]results.Status{}
		s.messages = map[string]string{}
	case cargoBroken.MatchString(line) && !quoting:
		c.abandon()
		if !s.failed {
			c.report(results.Test{Name: s.ownName(), File: s.file, Status: results.Failed, Message: s.output.String()})
		}
	case !s.opened:
	case cargoCounts.MatchString(line):
		c.end(cargoCounts.FindStringSubmatch(line))
	case line == "failures:" || line == "successes:":
		s.explaining = true
		s.explained = ""
		s.listsFailures = line == "failures:"
	case s.explaining:
		s.explain(line)
	default:
		c.readProgress(line)
	}
}

// ownName is the name of a binary that has no harness, and so is one test. It is "" for any other.
func (s *cargoSuite) ownName() string {
	if s.statuses == nil {
		return s.file
	}
	return ""
}

func (c *cargoRun) finishSuite() {
	c.abandon()
	if s := c.suite; s != nil && s.ownName() != "" && !s.failed {
		c.report(results.Test{Name: s.ownName(), File: s.file, Status: results.Passed})
	}
}

func (c *cargoRun) begin(name, file string) {
	c.finishSuite()
	c.suite = &cargoSuite{name: name, file: file}
}

var cargoStatuses = map[string]results.Status{
	"ok":      results.Passed,
	"FAILED":  results.Failed,
	"ignored": results.Skipped,
}

func (c *cargoRun) readProgress(line string) {
	if slow := cargoSlow.FindStringSubmatch(line); slow != nil {
		c.suite.statuses[slow[1]] = ""
		return
	}
	for _, match := range cargoResult.FindAllStringSubmatch(line, -1) {
		c.suite.statuses[cargoMode.ReplaceAllString(match[1], "")] = cargoStatuses[match[2]]
	}
}

func (s *cargoSuite) explain(line string) {
	name := strings.TrimPrefix(line, "    ")
	_, isTest := s.statuses[name]
	switch heading := cargoOutput.FindStringSubmatch(line); {
	case heading != nil:
		s.explained = heading[1]
	case s.explained != "" && len(s.messages[s.explained]) < logs.TailBytes:
		s.messages[s.explained] += line + "\n"
	case s.explained == "" && s.listsFailures && isTest:
		s.statuses[name] = results.Failed
	}
}

// end reports a suite whose harness has printed its counts.
func (c *cargoRun) end(counts []string) {
	s := c.suite
	s.opened = false
	found := map[results.Status]int{}
	for name, status := range s.statuses {
		s.statuses[name] = cmp.Or(status, results.Passed)
		found[s.statuses[name]]++
	}
	c.reportTests()
	if fmt.Sprint(found[results.Passed], found[results.Failed], found[results.Skipped]) != strings.Join(counts[1:], " ") {
		c.report(results.Test{Status: results.Unfinished, Message: "the tests that it named do not add up to its " + counts[0]})
	}
}

// abandon reports a suite whose harness has ended without its counts.
func (c *cargoRun) abandon() {
	s := c.suite
	if s == nil || !s.opened {
		return
	}
	s.opened = false
	for name, status := range s.statuses {
		s.statuses[name] = cmp.Or(status, results.Unfinished)
	}
	c.reportTests()
	c.report(results.Test{Status: results.Unfinished, Message: s.output.String()})
}

// reportTests takes the line numbers out of the names of doc tests. Those of one item then keep their order in the file.
func (c *cargoRun) reportTests() {
	type numbered struct {
		results.Test
		line int
	}
	var tests []numbered
	for name, status := range c.suite.statuses {
		t := numbered{Test: results.Test{
			Name:    name,
			File:    c.suite.file,
			Status:  status,
			Message: c.suite.messages[name],
		}}
		if doc := docTest.FindStringSubmatch(name); doc != nil {
			t.Name = strings.TrimSuffix(doc[1]+" - "+doc[2], " - ")
			t.File = doc[1]
			t.line, _ = strconv.Atoi(doc[3])
			if strings.Contains(t.Message, "Couldn't compile the test.") {
				t.Status = results.Unbuilt
			}
		}
		tests = append(tests, t)
	}
	slices.SortFunc(tests, func(a, b numbered) int { return cmp.Or(cmp.Compare(a.Name, b.Name), a.line-b.line) })
	for _, t := range tests {
		c.report(t.Test)
	}
}

func (c *cargoRun) report(t results.Test) {
	t.Suite = c.suite.name
	c.suite.failed = c.suite.failed || t.Status.IsFailure()
	c.result(t)
}
