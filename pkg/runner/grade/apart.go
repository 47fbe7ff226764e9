package grade

import (
	"slices"

	"github.com/tau-run/tau-run/internal/base/git"
	"github.com/tau-run/tau-run/pkg/runner/engine"
	"github.com/tau-run/tau-run/pkg/runner/grade/record"
	"github.com/tau-run/tau-run/pkg/runner/grade/results"
)

// oldTestsHoldApart spares a whole run of the old tests, where each suite has a process of its own.
// A suite whose files the change has left alone has then met the new code on "after" already, so only the others are run.
// It reports false if there is any doubt, which the whole run then settles.
func (t *trial) oldTestsHoldApart() (bool, error) {
	if !t.after.leftTreeAlone || len(t.sides.code) == 0 || !t.baseIsPlain() {
		return false, nil
	}
	touched, err := t.touchedSuites()
	if touched == nil {
		return false, err
	}
	passes := t.base.report.Passes()
	var toRun []*results.Test
	for _, test := range passes {
		if touched[test.Suite] {
			toRun = append(toRun, test)
		} else if now := t.after.report.Find(test); now == nil || now.Status != results.Passed || !now.IsApart {
			return false, nil
		}
	}
	if len(toRun) == 0 {
		return true, nil
	}
	if t.after.ended.Took < worthSelecting || len(toRun) > len(passes)/2 {
		return false, nil
	}
	return t.passAsTheyWere(toRun)
}

// baseIsPlain reports whether the base came to all of its tests, and has no failure that the change had to mend.
func (t *trial) baseIsPlain() bool {
	needsMending := func(test *results.Test) bool { return test.Name == "" || !t.isExcused(test) }
	return t.base.exitedZero() && !t.base.fellShort() && !slices.ContainsFunc(t.base.report.Failures(), needsMending)
}

// touchedSuites returns the suites of the test side's files. It returns nil if one of those files may act on other suites too.
func (t *trial) touchedSuites() (map[string]bool, error) {
	files, err := t.changedTestFiles()
	if err != nil || len(files) != len(t.sides.tests) {
		return nil, err
	}
	touched := map[string]bool{}
	for i, f := range files {
		isNew := t.sides.tests[i].OldMode == git.Absent
		mayActOnOthers := func(test *results.Test) bool {
			// The tests of a file that others load are reported again for each.
			isLoadedByOthers := test.Ordinal > 0
			// A test that a helper makes is reported under the helper's file, whichever file gave it its cases.
			mayHaveOldCases := test.File != "" && !isNew
			return !test.IsApart || isLoadedByOthers || mayHaveOldCases
		}
		tests := t.after.report.Where(f.owns)
		if len(tests) == 0 || slices.ContainsFunc(tests, mayActOnOthers) {
			return nil, nil
		}
		for _, test := range tests {
			touched[test.Suite] = true
		}
	}
	return touched, nil
}

// passAsTheyWere runs some of the old tests on the new code. If they all pass, it notes those that the change has removed.
func (t *trial) passAsTheyWere(tests []*results.Test) (bool, error) {
	commit, err := t.Workspaces.Variant(t.ctx, t.change.Base, t.sides.code)
	if err != nil {
		return false, err
	}
	old, err := t.run(order{phase: engine.OldTests, commit: commit, plan: record.Plan{ExcusesAll: true, Only: wanted(tests)}})
	if err != nil || !old.report.HasPassed(tests...) {
		return false, err
	}
	removed := slices.DeleteFunc(tests, func(test *results.Test) bool { return t.after.report.HasPassed(test) })
	t.removed = results.IDs(results.Leaves(removed))
	return true, nil
}
