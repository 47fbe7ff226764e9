// Command replay runs `tau-run prove` over a repository's last commits that change both code and tests.
//
// Each commit is also proved undone, and with only its tests, and neither of those may pass. To know whether a commit
// that was refused ought to have passed, it runs its tests in a plain checkout, with and without its code.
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
	commits, passed, asked, wrongRefusals, wrongPasses int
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
	proved := t.passed + t.asked
	fmt.Printf("%d commits: %d pass, %d ask, %d are no fix, and %d fixes are refused; %d variants pass\n",
		t.commits, t.passed, t.asked, t.commits-proved-t.wrongRefusals, t.wrongRefusals, t.wrongPasses)
	if t.wrongPasses > 0 || float64(proved) < leastShare*float64(proved+t.wrongRefusals) {
		return errors.New("that falls short")
	}
	return nil
}

func (t *tally) replay(o options, clone *clone, c change) error {
	onlyTests, undone, err := clone.variants(c)
	if err != nil {
		return err
	}
	outcome, err := clone.prove(o, c.id)
	if err != nil {
		return err
	}
	fmt.Printf("%.10s %.70s\n  %-11s %s\n", c.id, c.subject, "as made:", outcome)
	t.commits++
	isRefused := false
	switch {
	case outcome.OK:
		t.passed++
	case outcome.asksAboutExpectations():
		t.asked++
	default:
		isRefused = true
		truth, err := clone.truthOf(o, c, onlyTests)
		if err != nil {
			return err
		}
		fmt.Printf("  %-11s %s\n", "plainly:", truth)
		if truth == isFix {
			t.wrongRefusals++
		}
	}
	if outcome, err = clone.prove(o, onlyTests); err != nil {
		return err
	}
	fmt.Printf("  %-11s %s\n", "tests only:", outcome)
	if outcome.OK {
		t.wrongPasses++
	}
	return t.replayUndone(o, clone, change{id: undone, subject: c.subject, tests: c.tests}, isRefused)
}

func (t *tally) replayUndone(o options, clone *clone, undone change, wasRefused bool) error {
	outcome, err := clone.prove(o, undone.id)
	if err != nil {
		return err
	}
	fmt.Printf("  %-11s %s\n", "undone:", outcome)
	if !outcome.OK {
		return nil
	}
	// Undoing a commit that only removed a feature brings the feature back, with its tests.
	if wasRefused {
		onlyTests, _, err := clone.variants(undone)
		if err != nil {
			return err
		}
		truth, err := clone.truthOf(o, undone, onlyTests)
		fmt.Printf("  %-11s %s\n", "plainly:", truth)
		if err != nil || truth == isFix {
			return err
		}
	}
	t.wrongPasses++
	return nil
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
