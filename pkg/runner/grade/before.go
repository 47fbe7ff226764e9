package grade

import (
	"path"
	"slices"
	"strings"
	"time"

	"github.com/tau-run/tau-run/internal/base/git"
	"github.com/tau-run/tau-run/pkg/contract"
	"github.com/tau-run/tau-run/pkg/runner/engine"
	"github.com/tau-run/tau-run/pkg/runner/grade/record"
	"github.com/tau-run/tau-run/pkg/runner/grade/results"
	"github.com/tau-run/tau-run/pkg/runner/guard"
)

const (
	// A test has hung if it has not ended in hangFactor times the time of "after", and in leastHangTime.
	hangFactor    = 10
	leastHangTime = 10 * time.Second
	// Tests that take less than this are all run, as choosing some costs a run too.
	worthSelecting = 3 * time.Second
)

func (t *trial) hangTime() time.Duration { return max(hangFactor*t.after.ended.Took, leastHangTime) }

// runBefore looks for a test that fails without the change, and passes with it.
func (t *trial) runBefore() error {
	if !t.check.FailsBefore {
		if !t.base.report.IsEmpty() {
			t.gained = results.IDs(results.Leaves(t.steadyPasses(func(test *results.Test) bool { return !t.passedOnBase(test) })))
		}
		return nil
	}
	if len(t.sides.code) == 0 {
		return t.passedBefore("the change is only to tests, so the check %s is the same without it", t.check.Name)
	}
	commit, err := t.Workspaces.Variant(t.ctx, t.change.Base, t.sides.tests)
	if err != nil {
		return err
	}
	if t.byExitCode() {
		return t.beforeByExitCode(commit)
	}
	if err := t.findFocus(); err != nil {
		return err
	}
	o := order{phase: engine.Before, commit: commit, timeout: t.hangTime()}
	if t.changedOnlyTestFiles() {
		o.plan.Only = t.focus.wanted
	}
	if err := t.runBeforeOnce(o); err != nil {
		return err
	}
	// An edited test file may also hold a helper, which a test in another file uses.
	if t.before.order.plan.Only != nil && !t.before.timedOut() && len(t.before.report.Failures()) == 0 {
		o.plan.Only = nil
		if err := t.runBeforeOnce(o); err != nil {
			return err
		}
	}
	return t.findProof()
}

func (t *trial) runBeforeOnce(o order) (err error) {
	same := t.baseStandsFor(o) && (!t.base.timedOut() || t.base.ended.Took >= o.timeout)
	if same {
		// The base was run before the node had made any output.
		readsAttempt, err := t.readsAttempt()
		if err != nil {
			return err
		}
		same = !readsAttempt
	}
	if same {
		t.before = t.borrow(t.base, engine.Before)
		t.before.order = o
		t.before.order.plan = t.base.order.plan
		return nil
	}
	if t.before, err = t.run(o); err != nil {
		return err
	}
	if refusal := t.before.notSetUp; refusal != nil {
		return &guard.Refusal{
			Code:    Inconclusive,
			Message: "without the change, " + refusal.Message,
			Detail:  refusal.Detail,
		}
	}
	return nil
}

func (t *trial) passedBefore(format string, args ...any) error {
	refusal := guard.Refuse(PassedBefore, format, args...)
	// No other attempt could bring a test either.
	refusal.Final = len(t.check.Pinned) > 0 && len(t.check.NewTests) == 0
	return refusal
}

// steadyPasses returns the tests that pass with the change every time, and for which keep holds.
func (t *trial) steadyPasses(keep func(*results.Test) bool) []*results.Test {
	return t.after.report.Where(func(test *results.Test) bool {
		return test.Status == results.Passed && !t.unstable.has(test) && keep(test)
	})
}

func (t *trial) findProof() error {
	proof, err := t.confirm(t.failedThenPassed())
	if err != nil {
		return err
	}
	t.gained = results.IDs(slices.DeleteFunc(slices.Clone(proof), t.unstable.has))
	if len(proof) > 0 {
		t.askAboutUnnamedHang()
		return nil
	}
	if t.candidates, err = t.findCandidates(); err != nil || len(t.candidates) > 0 {
		return err
	}
	name := t.check.Name
	switch {
	case len(t.flaky) > 0:
		return t.passedBefore("in the check %s, only flaky tests fail without the change: %s", name, t.some(sortedIDs(t.flaky)))
	case t.before.fellShort() && len(t.before.report.Failures()) == 0 && !t.isHeldOut():
		return t.passedBefore("the check %s names no test that fails without the change: it only %s", name, t.before.ending())
	}
	return t.passedBefore("in the check %s, no test fails without the change and passes with it: add one that does", name)
}

// askAboutUnnamedHang is for a hang on the base that no report has put down to a test. Leaving that test out would end it too.
func (t *trial) askAboutUnnamedHang() {
	if t.base.timedOut() && t.base.gaveNoResults() && t.before.timedOut() {
		const message = "the check %s hung on the base before it reported any test, so there is no telling whether the test that hung still runs"
		t.ask(engine.ExitUnexplained, message, t.check.Name)
	}
}

// failedThenPassed returns the tests that ran and failed, or hung, without the change, and that pass with it.
func (t *trial) failedThenPassed() (proof []*results.Test) {
	before := t.before.report
	after := t.after.report
	failed := results.Leaves(before.Where(func(test *results.Test) bool { return test.Name != "" && test.Status.IsFailure() }))
	hangsAreNamed := slices.ContainsFunc(failed, func(test *results.Test) bool { return test.Status == results.Unfinished })
	if t.before.timedOut() && !hangsAreNamed && (!t.base.timedOut() || len(t.sides.tests) == 0) {
		failed = append(failed, after.Where(func(test *results.Test) bool {
			return before.Find(test) == nil && t.base.report.Find(test) == nil
		})...)
	}
	seen := set{}
	for _, test := range failed {
		if test.Status == results.Unbuilt || test.LacksName() && !test.InCode {
			continue
		}
		// A subtest may be named after the wrong value that it found.
		for after.Find(test) == nil && test.Parent != "" && before.FindID(test.ParentID()) != nil {
			test = before.FindID(test.ParentID())
		}
		passes := after.StatusOf(test) == results.Passed || t.unstable.has(test)
		if passes && !t.flaky.has(test) && !seen.has(test) {
			seen.add(test)
			proof = append(proof, test)
		}
	}
	return proof
}

// confirm runs the proof again on both sides, unless a new test is part of it. An old test may simply come and go.
func (t *trial) confirm(proof []*results.Test) ([]*results.Test, error) {
	isNew := func(test *results.Test) bool { return t.base.report.Find(test) == nil && len(t.sides.tests) > 0 }
	if slices.ContainsFunc(proof, isNew) {
		return proof, nil
	}
	for round := 0; round < reruns && len(proof) > 0; round++ {
		// Waiting for a hang once more is enough.
		if round == 0 || !t.before.timedOut() {
			before, err := t.runAgain(t.before, proof)
			if err != nil {
				return nil, err
			}
			for _, test := range proof {
				if before.report.StatusOf(test) == results.Passed {
					t.unstable.add(test)
					t.flaky.add(test)
				}
			}
			proof = slices.DeleteFunc(proof, t.flaky.has)
		}
		if len(proof) == 0 {
			break
		}
		after, err := t.runAgain(t.after, proof)
		if err != nil {
			return nil, err
		}
		for _, test := range proof {
			if after.report.StatusOf(test) != results.Passed {
				t.unstable.add(test)
			}
		}
	}
	err := t.sortUnstable()
	return slices.DeleteFunc(proof, t.flaky.has), err
}

// findCandidates returns the new and edited tests that pass with the change, and that could not be run without it.
func (t *trial) findCandidates() ([]*results.Test, error) {
	files, err := t.changedTestFiles()
	isOwned := ownedBy(files)
	return t.steadyPasses(func(test *results.Test) bool {
		if t.sides.editedInline.has(test) {
			return true
		}
		leftOut := t.before.order.plan.Only != nil && !t.focus.tests.has(test)
		return !leftOut && t.before.report.StatusOf(test) != results.Passed && (!t.passedOnBase(test) || isOwned(test))
	}), err
}

// The shell's 126 and 127 mean that a program could not be started. The others are signals from outside.
var provesNothing = []int{126, 127, 129, 130, 137, 143}

func (t *trial) beforeByExitCode(commit string) error {
	name := t.check.Name
	if script := t.newScript(); script != "" {
		return guard.Refuse(Inconclusive, "the check %s runs %s, which is not there before the change: list it in tests", name, script)
	}
	if err := t.runBeforeOnce(order{phase: engine.Before, commit: commit, plan: record.Plan{KeepsExit: true}}); err != nil {
		return err
	}
	switch before := t.before; {
	case before.ExitCode == nil || slices.Contains(provesNothing, *before.ExitCode):
		if t.isHeldOut() {
			return guard.Refuse(Inconclusive, "without the change the held-out check %s did not run to its end", name)
		}
		return guard.Refuse(Inconclusive, "without the change the check %s proves nothing: it %s", name, before.ending())
	case len(before.report.Failures()) > 0:
		return t.refuse(ProveNothing, nil, nil, "the tests of the check %s fail without the change, and with it none is run", name)
	case before.exitedZero():
		return t.passedBefore("the check %s passes without the change, so it does not test it", name)
	}
	return nil
}

// newScript returns a file of the code side that the change adds and that the command gives to an interpreter, or "".
// The interpreter's complaint about a missing script would look like a failing test.
func (t *trial) newScript() string {
	for _, argv := range t.reach().Commands() {
		words := slices.DeleteFunc(argv, func(word string) bool { return strings.HasPrefix(word, "-") })
		for i := 1; i < len(words); i++ {
			isIt := func(e git.Entry) bool { return e.OldMode == git.Absent && endsWith(e.Path, path.Clean(words[i])) }
			if at := slices.IndexFunc(t.sides.code, isIt); at >= 0 && contract.IsInterpreter(words[i-1]) {
				return t.Workspaces.Repo.Relative(t.sides.code[at].Path)
			}
		}
	}
	return ""
}
