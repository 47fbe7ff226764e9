package grade

import (
	"maps"
	"slices"

	"github.com/tau-run/tau-run/pkg/contract"
	"github.com/tau-run/tau-run/pkg/runner/engine"
	"github.com/tau-run/tau-run/pkg/runner/grade/record"
	"github.com/tau-run/tau-run/pkg/runner/grade/results"
)

const (
	// reruns is how often a result is tried again before it is believed.
	reruns = 2
	// baseReruns is how often a test gets to show that it comes and goes without the change too.
	baseReruns = 4
)

// runAfter grades the change itself: no test may fail, whatever the exit code says, and the exit code may not fail either.
func (t *trial) runAfter() error {
	excused := t.excusable()
	var suspects []*results.Test
	for round := 0; ; round++ {
		if err := t.runAfterOnce(excused); err != nil {
			return err
		}
		for _, test := range suspects {
			if t.after.report.StatusOf(test) == results.Passed {
				t.unstable.add(test)
			}
		}
		failing := t.after.report.Where(func(test *results.Test) bool {
			return test.Status.IsFailure() && !t.isExcused(test) && !t.unstable.has(test)
		})
		if len(failing) == 0 {
			break
		}
		if round == reruns || t.after.timedOut() || slices.ContainsFunc(failing, t.cannotBeFlaky) {
			failing = results.Leaves(failing)
			return t.refuse(Failed, t.after, failing, "the check %s %s", t.check.Name, t.describeFailures(failing))
		}
		suspects = append(suspects, failing...)
		excused = append(excused, failing...)
	}
	if err := t.endedWell(); err != nil {
		return err
	}
	t.askAboutExit()
	return t.sortUnstable()
}

func (t *trial) runAfterOnce(excused []*results.Test) (err error) {
	o := order{phase: t.phase, commit: t.change.Commit, plan: record.Plan{KeepsExit: len(excused) == 0}, watchesExpectations: true}
	for _, test := range excused {
		o.plan.Excused = append(o.plan.Excused, test.Key())
	}
	if t.after == nil && t.baseStandsFor(o) && t.base.exitedZero() && len(t.base.report.Failures()) == 0 {
		readsAttempt, err := t.readsAttempt()
		if err != nil {
			return err
		}
		if !readsAttempt {
			t.after = t.borrow(t.base, t.phase)
			return nil
		}
	}
	if t.after, err = t.run(o); err != nil {
		return err
	}
	if t.after.notSetUp != nil {
		return t.after.notSetUp
	}
	return nil
}

// baseStandsFor reports whether the run on the base was a whole one of the order's commit, and tells all that the order asks.
func (t *trial) baseStandsFor(o order) bool {
	if t.base == nil || t.base.hidesExit && o.plan.KeepsExit {
		return false
	}
	return t.change.Base == o.commit && !t.base.order.withoutInputs && t.base.notSetUp == nil
}

// excusable returns the failures of the base that may go on. No held-out test may.
func (t *trial) excusable() []*results.Test {
	if t.base == nil {
		return nil
	}
	return t.base.report.Where(t.isExcused)
}

func (t *trial) isExcused(test *results.Test) bool {
	if t.base == nil || t.check.AlreadyFailing != contract.Excuse || t.isHeldOut() {
		return false
	}
	// A suite that fails in another way now has another fault.
	was := t.base.report.StatusOf(test)
	return was.IsFailure() && (test.Name != "" || was == test.Status)
}

// cannotBeFlaky reports whether the failure is the change's own doing: that of a new test, or of a build.
func (t *trial) cannotBeFlaky(test *results.Test) bool {
	return t.base == nil || test.Name == "" || t.base.report.Find(test) == nil
}

func (t *trial) describeFailures(failing []*results.Test) string {
	switch {
	case t.after.timedOut():
		return "timed out, in " + t.some(results.IDs(failing))
	case !slices.ContainsFunc(failing, func(test *results.Test) bool { return test.Status != results.Unbuilt }):
		return "failed, as this does not build: " + t.some(results.IDs(failing))
	}
	return "failed: " + t.some(results.IDs(failing))
}

// endedWell refuses a run in which no test is to blame, but whose report or exit code is wrong.
func (t *trial) endedWell() error {
	after := t.after
	name := t.check.Name
	switch {
	case !after.exitedZero() && !t.failuresExplainExit():
		return t.refuse(Failed, after, nil, "the check %s %s", name, after.ending())
	case after.report.Cut != "":
		return t.refuse(Failed, after, nil, "the check %s exited %d, but %s", name, *after.ExitCode, after.report.Cut)
	case after.report.IsEmpty() && t.base != nil && t.base.report.Count() > 0:
		code := TestsLost
		if t.isHeldOut() {
			code = Failed
		}
		return t.refuse(code, after, nil, "the check %s ran %d tests on the base, and none with the change", name, t.base.report.Count())
	case len(after.report.Passes()) == 0 && slices.ContainsFunc(after.report.Failures(), t.isExcused):
		// Excusing these would pass any change at all.
		failing := results.Leaves(after.report.Failures())
		return t.refuse(Failed, after, failing, "the check %s passes no test, so it shows nothing: mend what fails on the base too: %s",
			name, t.some(results.IDs(failing)))
	}
	return nil
}

// sortUnstable runs the base again, to tell the tests that come and go there too from those that the change has made so.
func (t *trial) sortUnstable() error {
	open := slices.DeleteFunc(slices.Collect(maps.Values(t.unstable)), t.flaky.has)
	for round := 0; round < baseReruns && len(open) > 0; round++ {
		again, err := t.runAgain(t.base, nil)
		if err != nil {
			return err
		}
		for _, test := range open {
			was := t.base.report.StatusOf(test)
			now := again.report.StatusOf(test)
			if was == results.Passed && now.IsFailure() || was.IsFailure() && now == results.Passed {
				t.flaky.add(test)
			}
		}
		open = slices.DeleteFunc(open, t.flaky.has)
	}
	return nil
}

// askAboutUnstable leaves the tests that come and go only with the change to a person.
func (t *trial) askAboutUnstable() {
	shaky := slices.DeleteFunc(slices.Collect(maps.Values(t.unstable)), t.flaky.has)
	if len(shaky) > 0 {
		t.ask(engine.FlakyWithChange, "in the check %s, tests pass and fail by turns with the change, and were steady without it: %s",
			t.check.Name, t.some(slices.Sorted(slices.Values(results.IDs(results.Leaves(shaky))))))
	}
}
