// Command replay runs `tau-run prove` over a repository's last commits that change both code and tests.
//
// Each commit is also proved undone, and with only its tests, and neither of those may pass. To know which commits
// ought to pass, it runs their tests in a plain checkout, with and without their code, and goes by the exit codes.
// It works in a clone, and changes nothing in the repository.
package main

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"os"
	"strings"
)

// leastShare is the part of the real fixes that must pass, or ask about a changed expectation.
const leastShare = 0.95

type options struct {
	repo, from, program, test, setup string
	count                            int
}

func main() {
	var o options
	flag.IntVar(&o.count, "n", 10, "how many commits to replay")
	flag.StringVar(&o.from, "from", "HEAD", "the `commit` from which to go back")
	flag.StringVar(&o.program, "tau-run", "tau-run", "the `program` to try")
	flag.StringVar(&o.test, "test", "", "the test `command`, in place of the detected one")
	flag.StringVar(&o.setup, "setup", "", "the set-up `command`, in place of the detected one")
	flag.Usage = func() {
		fmt.Fprintln(os.Stderr, "usage: go run ./tools/replay [flags] REPOSITORY")
		flag.PrintDefaults()
	}
	flag.Parse()
	if flag.NArg() != 1 {
		flag.Usage()
		os.Exit(2)
	}
	o.repo = flag.Arg(0)
	if err := replay(o); err != nil {
		fmt.Fprintln(os.Stderr, "replay:", err)
		os.Exit(1)
	}
}

// tally counts the outcomes.
type tally struct {
	commits, fixes, passed, asked, wrongPasses int
}

func replay(o options) error {
	clone, err := cloneOf(o.repo)
	if err != nil {
		return err
	}
	defer clone.remove()
	commits, err := clone.lastChanges(o.from, o.count)
	if err != nil {
		return err
	}
	var t tally
	for _, c := range commits {
		if err := t.replay(o, clone, c); err != nil {
			return fmt.Errorf("%.10s: %w", c.id, err)
		}
	}
	fmt.Printf("%d commits; %d fail before and pass after, of which %d pass and %d ask; %d wrong passes\n", t.commits, t.fixes, t.passed, t.asked, t.wrongPasses)
	if t.wrongPasses > 0 || float64(t.passed+t.asked) < leastShare*float64(t.fixes) {
		return errors.New("that falls short")
	}
	return nil
}

func (t *tally) replay(o options, clone *clone, c change) error {
	onlyTests, undone, err := clone.variants(c)
	if err != nil {
		return err
	}
	truth, err := clone.truthOf(o, c, onlyTests)
	if err != nil {
		return err
	}
	fmt.Printf("%.10s %.70s\n  %-11s %s\n", c.id, c.subject, "plainly:", truth)
	outcome, err := clone.prove(o, c.id)
	if err != nil {
		return err
	}
	fmt.Printf("  %-11s %s\n", "as made:", outcome)
	t.count(truth, outcome)
	for _, variant := range []struct{ name, commit string }{{"undone:", undone}, {"tests only:", onlyTests}} {
		if outcome, err = clone.prove(o, variant.commit); err != nil {
			return err
		}
		fmt.Printf("  %-11s %s\n", variant.name, outcome)
		if outcome.OK {
			t.wrongPasses++
		}
	}
	return nil
}

func (t *tally) count(truth truth, o outcome) {
	t.commits++
	if truth != isFix {
		return
	}
	t.fixes++
	if o.OK {
		t.passed++
	} else if o.asksAboutExpectations() {
		t.asked++
	}
}

// outcome is the part of a receipt that matters here.
type outcome struct {
	OK     bool
	Status string
	RunID  string `json:"run_id"`
	Alerts []struct{ Code, Message string }
	Error  struct{ Message string }
	Tests  struct{ Gained []string }
}

func (o outcome) asksAboutExpectations() bool {
	return o.Status == "WAITING" && len(o.Alerts) == 1 && o.Alerts[0].Code == "expectations_changed"
}

func (o outcome) String() string {
	reason := cmp.Or(o.Error.Message, strings.Join(o.Tests.Gained, ", "))
	if len(o.Alerts) > 0 {
		reason = "[" + o.Alerts[0].Code + "] " + o.Alerts[0].Message
	}
	return fmt.Sprintf("%s %s %.240s", cmp.Or(o.Status, "ERROR"), o.RunID, reason)
}
