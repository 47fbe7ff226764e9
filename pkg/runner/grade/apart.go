package grade

import (
	"path"
	"slices"
	"strings"

	"golang.org/x/mod/modfile"

	"github.com/tau-run/tau-run/internal/base/git"
	"github.com/tau-run/tau-run/pkg/runner/engine"
	"github.com/tau-run/tau-run/pkg/runner/grade/record"
	"github.com/tau-run/tau-run/pkg/runner/grade/results"
)

// oldTestsHoldApart spares a whole run of the old tests, where each suite has a process of its own.
// A suite whose files the change has left alone has then met the new code on "after" already, so only the others are run.
// It reports false if there is any doubt, which the whole run then settles.
func (t *trial) oldTestsHoldApart() (bool, error) {
	if !t.after.leftNothing || len(t.sides.code) == 0 || !t.baseIsPlain() {
		return false, nil
	}
	touched := t.touchedSuites()
	if touched == nil {
		return false, nil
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
func (t *trial) touchedSuites() map[string]bool {
	touched := map[string]bool{}
	for _, e := range t.sides.tests {
		suite := t.suiteOf(e)
		if !touched[suite] && !t.ranApart(suite) {
			return nil
		}
		touched[suite] = true
	}
	return touched
}

// suiteOf names the only suite that a file of the test side can be a part of, or returns "".
func (t *trial) suiteOf(e git.Entry) string {
	if strings.HasSuffix(e.Path, "_test.go") {
		return t.goPackageOf(path.Dir(e.Path))
	}
	// Node reports a test that a helper makes under the helper's file, so an edited file may hold the cases of any suite.
	if e.OldMode == git.Absent {
		return t.Workspaces.Repo.Relative(e.Path)
	}
	return ""
}

// goPackageOf returns the import path of a folder, or "" if it is in no module.
func (t *trial) goPackageOf(dir string) string {
	if text, err := t.Workspaces.Repo.Blob(t.ctx, t.change.Commit+":"+path.Join(dir, "go.mod")); err == nil {
		return modfile.ModulePath([]byte(text))
	}
	if dir == "." {
		return ""
	}
	above := t.goPackageOf(path.Dir(dir))
	if above == "" {
		return ""
	}
	return path.Join(above, path.Base(dir))
}

// ranApart reports whether a suite had tests on "after", and ran in no process but its own.
func (t *trial) ranApart(suite string) bool {
	tests := t.after.report.Where(func(test *results.Test) bool { return test.Suite == suite })
	return len(tests) > 0 && !slices.ContainsFunc(tests, func(test *results.Test) bool {
		// Node reports a file without tests under its own name, and repeats the tests of one that others load.
		isHelper := test.Name == test.Suite || test.Ordinal > 0
		return !test.IsApart || isHelper
	})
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
