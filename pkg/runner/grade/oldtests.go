package grade

import (
	"bytes"
	"path"
	"slices"
	"strings"

	"github.com/tau-run/tau-run/internal/base/git"
	"github.com/tau-run/tau-run/pkg/contract"
	"github.com/tau-run/tau-run/pkg/runner/engine"
	"github.com/tau-run/tau-run/pkg/runner/grade/record"
	"github.com/tau-run/tau-run/pkg/runner/grade/results"
	"github.com/tau-run/tau-run/pkg/runner/grade/source"
	"github.com/tau-run/tau-run/pkg/runner/guard"
)

// wholeCheck stands in a list of tests for a check that names none.
const wholeCheck = "(the check as a whole)"

// runOldTests finds what the change breaks, whatever it did to the tests.
func (t *trial) runOldTests() error {
	if err := t.findEditedInline(); err != nil {
		return err
	}
	if !t.hasOldTestsToRun() {
		return nil
	}
	if hold, err := t.oldTestsHoldApart(); hold || err != nil {
		return err
	}
	old, err := t.oldTestsRun()
	if err != nil {
		return err
	}
	if t.byExitCode() {
		if !old.exitedZero() {
			t.changed = append(t.changed, wholeCheck)
		}
		return nil
	}
	var lost, failed, changed, removed []*results.Test
	missed := old.missed()
	inChangedCode := t.inChangedCode()
	for _, test := range t.base.report.Passes() {
		status := old.report.StatusOf(test)
		switch {
		case t.unstable.has(test) || t.sides.editedInline.has(test):
		case status == results.Passed && t.after.report.StatusOf(test) != results.Passed:
			removed = append(removed, test)
		case status == results.Passed:
		case status.IsFailure():
			failed = append(failed, test)
		// Only a difference in the tests can keep a run from a test that "after" would have reached.
		case missed(test) && old != t.after || status == "" && inChangedCode(test):
			changed = append(changed, test)
		default:
			lost = append(lost, test)
		}
	}
	if err := t.refuseLost(lost); err != nil {
		return err
	}
	silenced, err := t.silenced(old)
	if err != nil {
		return err
	}
	failed = slices.Concat(failed, silenced, t.failedUnseen(old))
	if failed, err = t.failsSteadily(old, failed); err != nil {
		return err
	}
	if changed, err = t.narrowToEdited(changed); err != nil {
		return err
	}
	t.changed = append(t.changed, results.IDs(results.Leaves(append(failed, changed...)))...)
	if len(t.changed) == 0 {
		t.changed = t.stillBroken(old)
	}
	if len(t.changed) == 0 && t.oldStepFails(old) {
		t.changed = []string{wholeCheck}
	}
	t.removed = results.IDs(results.Leaves(removed))
	return nil
}

// oldStepFails reports whether a step that names no test fails on the new code as it was written, and the change has edited such a step.
// The exit code alone says too little, as old tests also leave new code short of a coverage threshold.
func (t *trial) oldStepFails(old *run) bool {
	isEditedStep := func(e git.Entry) bool {
		isScript := e.OldMode == git.Executable || source.HoldsSteps(e.Path)
		return e.OldMode != git.Absent && (isScript || strings.Contains(string(t.check.Run), t.Workspaces.Repo.Relative(e.Path)))
	}
	steps := slices.DeleteFunc(slices.Clone(t.sides.tests), func(e git.Entry) bool { return !isEditedStep(e) || t.hasReportedTests(e) })
	return len(steps) > 0 && t.base.exitedZero() && t.after.exitedZero() && !old.exitedZero()
}

func (t *trial) hasReportedTests(e git.Entry) bool {
	return slices.ContainsFunc(t.base.report.Passes(), func(test *results.Test) bool { return test.File != "" && endsWith(e.Path, test.File) })
}

// hasOldTestsToRun reports whether any passed on the base, or the change may have got rid of a failure by editing its test.
func (t *trial) hasOldTestsToRun() bool {
	editsTests := slices.ContainsFunc(t.sides.tests, func(e git.Entry) bool { return e.OldMode != git.Absent })
	if t.byExitCode() {
		return t.base.exitedZero() || editsTests
	}
	return len(t.base.report.Passes()) > 0 || editsTests && (len(t.base.report.Failures()) > 0 || t.base.fellShort())
}

// failedUnseen returns the old tests that fail on the new code, and that the base never came to. They may have passed there.
func (t *trial) failedUnseen(old *run) []*results.Test {
	missed := t.base.missed()
	// A failing test may have kept the command from its next step.
	isUnseen := func(test *results.Test) bool {
		return missed(test) || !t.base.exitedZero() && t.base.report.Find(test) == nil
	}
	return results.Leaves(old.report.Where(func(test *results.Test) bool {
		return test.Name != "" && test.Status.IsFailure() && isUnseen(test) && !t.unstable.has(test)
	}))
}

// stillBroken names what did not build or end on the base, and still does not as it was written, if the change has edited or removed tests.
func (t *trial) stillBroken(old *run) []string {
	isEditedTest := func(e git.Entry) bool { return e.OldMode != git.Absent && source.IsTestFile(e.Path) }
	if t.check.AlreadyFailing == contract.Excuse || !slices.ContainsFunc(t.sides.tests, isEditedTest) {
		return nil
	}
	suites := t.base.report.Where(func(test *results.Test) bool {
		return test.Name == "" && test.Status.IsFailure() && old.report.StatusOf(test).IsFailure() && !t.unstable.has(test)
	})
	if len(suites) == 0 && t.base.gaveNoResults() && old.gaveNoResults() {
		return []string{wholeCheck}
	}
	return results.IDs(suites)
}

// silenced returns the tests that had to be mended, and that still fail as they were written. The change has edited or removed them.
func (t *trial) silenced(old *run) ([]*results.Test, error) {
	tests := t.base.report.Where(func(test *results.Test) bool {
		return test.Name != "" && test.Status.IsFailure() && !t.isExcused(test) && !t.unstable.has(test) && old.report.StatusOf(test).IsFailure()
	})
	if len(tests) == 0 {
		return nil, nil
	}
	files, err := t.changedTestFiles()
	isOwned := ownedBy(files)
	return slices.DeleteFunc(tests, func(test *results.Test) bool {
		return t.after.report.StatusOf(test) == results.Passed && !isOwned(test)
	}), err
}

func (t *trial) oldTestsRun() (*run, error) {
	if len(t.sides.tests) == 0 {
		return t.after, nil
	}
	if len(t.sides.code) == 0 {
		return t.base, nil
	}
	commit, err := t.Workspaces.Variant(t.ctx, t.change.Base, t.sides.code)
	if err != nil {
		return nil, err
	}
	plan := record.Plan{ExcusesAll: true, KeepsExit: t.byExitCode()}
	return t.run(order{phase: engine.OldTests, commit: commit, plan: plan, watchesExpectations: true})
}

// inChangedCode returns a function that reports whether a test, such as a doc test, is written in a code file that has changed.
func (t *trial) inChangedCode() func(*results.Test) bool {
	paths := t.Workspaces.Paths(t.sides.code)
	return func(test *results.Test) bool {
		isExample := strings.Contains(test.Suite, "doc-tests") || path.Ext(test.File) == ".py"
		return isExample && slices.ContainsFunc(paths, func(name string) bool { return endsWith(name, test.File) })
	}
}

// refuseLost runs the base once more first, because some tests have a time or a port in their names.
func (t *trial) refuseLost(lost []*results.Test) error {
	if len(lost) == 0 {
		return nil
	}
	again, err := t.runAgain(t.base, nil)
	if err != nil {
		return err
	}
	missed := again.missed()
	lost = slices.DeleteFunc(lost, func(test *results.Test) bool {
		status := again.report.StatusOf(test)
		return status != results.Passed && !status.IsFailure() && !missed(test)
	})
	if len(lost) == 0 {
		return nil
	}
	return t.refuse(TestsLost, nil, nil, "in the check %s, tests that passed on the base are skipped or no longer run with the new code: %s",
		t.check.Name, t.some(results.IDs(results.Leaves(lost))))
}

// failsSteadily returns the tests that fail when the run is made again. The others are unstable.
func (t *trial) failsSteadily(r *run, failed []*results.Test) ([]*results.Test, error) {
	if len(failed) == 0 {
		return nil, nil
	}
	again, err := t.runAgain(r, nil)
	if err != nil {
		return nil, err
	}
	steady := slices.DeleteFunc(slices.Clone(failed), func(test *results.Test) bool {
		return again.report.StatusOf(test) == results.Passed
	})
	if len(steady) == len(failed) {
		return steady, nil
	}
	t.unstable.add(slices.DeleteFunc(failed, setOf(steady).has)...)
	return steady, t.sortUnstable()
}

// narrowToEdited picks, of all the tests that one broken build took with it, those that the change has edited or removed.
func (t *trial) narrowToEdited(tests []*results.Test) ([]*results.Test, error) {
	if len(tests) == 0 {
		return nil, nil
	}
	files, err := t.changedTestFiles()
	isOwned := ownedBy(files)
	edited := slices.DeleteFunc(slices.Clone(tests), func(test *results.Test) bool {
		return t.after.report.StatusOf(test) == results.Passed && !isOwned(test)
	})
	if len(edited) == 0 {
		return tests, err
	}
	return edited, err
}

// findEditedInline counts an edited test inside a code file as changed, since no tree can have the old test with the new code.
func (t *trial) findEditedInline() error {
	t.sides.editedInline = set{}
	for _, e := range t.sides.code {
		if !source.MayHaveInlineTests(e.Path) || e.OldMode == git.Absent {
			continue
		}
		was, now, err := t.sourcesOf(e)
		if err != nil {
			return err
		}
		for _, piece := range source.EditedInline(e.Path, was, now) {
			if tests := t.testsOfPiece(e.Path, was, piece); len(tests) > 0 {
				t.sides.editedInline.add(tests...)
				t.sides.inlineFiles = append(t.sides.inlineFiles, e)
			}
		}
	}
	for test := range t.base.report.All() {
		if t.sides.editedInline.has(test) {
			t.changed = append(t.changed, test.ID())
		}
	}
	return nil
}

// testsOfPiece returns the tests that passed on the base, and that a piece of a code file is or supports.
func (t *trial) testsOfPiece(name, content string, piece source.Inline) []*results.Test {
	functions := []string{piece.Name}
	if piece.Kind == source.Support {
		functions = nil
		for _, other := range source.InlineTests(name, content) {
			if other.Kind == source.Function {
				functions = append(functions, other.Name)
			}
		}
	}
	inFile := t.base.report.Where(func(test *results.Test) bool {
		if test.Status != results.Passed {
			return false
		}
		if piece.Kind == source.Example {
			return test.File != "" && endsWith(name, test.File)
		}
		// Rust's unit tests are reported under the root file of their crate.
		return path.Ext(test.File) == ".rs" && !source.IsTestSide(test.File) && !strings.Contains(test.Suite, "doc-tests")
	})
	named := slices.DeleteFunc(slices.Clone(inFile), func(test *results.Test) bool {
		parts := strings.FieldsFunc(test.Name, func(r rune) bool { return strings.ContainsRune(":. ", r) })
		return !slices.ContainsFunc(parts, func(part string) bool { return slices.Contains(functions, part) })
	})
	// A macro's tests, and a module's own examples, have names that the source does not show.
	if len(named) == 0 && piece.Kind != source.Function {
		return inFile
	}
	return named
}

// settleExpectations does what the check says about changed expectations, once no other rule has refused the change.
func (t *trial) settleExpectations() error {
	if t.approved != nil {
		t.changed = slices.DeleteFunc(t.changed, t.approved)
	} else {
		t.askAboutUnstable()
	}
	unsettled := t.withoutMayChange(t.changed)
	if len(unsettled) == 0 || t.check.ChangedExpectations == contract.Allow {
		return nil
	}
	message := "in the check " + t.check.Name + ", old tests no longer hold as they were written: " + t.some(unsettled)
	if t.check.ChangedExpectations == contract.Refuse || t.approved != nil {
		return guard.Refuse(engine.ExpectationsChanged, "%s", message)
	}
	diff, err := t.keepDiffOfTests()
	t.questions = slices.Insert(t.questions, 0, engine.Question{
		Code:    engine.ExpectationsChanged,
		Message: message,
		Diff:    diff,
	})
	return err
}

// keepDiffOfTests stores what the change did to the tests that were there.
func (t *trial) keepDiffOfTests() (*engine.Evidence, error) {
	entries := slices.DeleteFunc(slices.Concat(t.sides.tests, t.sides.inlineFiles), func(e git.Entry) bool {
		return e.OldMode == git.Absent
	})
	if len(entries) == 0 {
		entries = t.sides.tests
	}
	commit, err := t.Workspaces.Variant(t.ctx, t.change.Base, entries)
	if err != nil {
		return nil, err
	}
	var patch bytes.Buffer
	if err := t.Workspaces.Repo.Patch(t.ctx, t.change.Base, commit, &patch); err != nil {
		return nil, err
	}
	kept, err := t.Keep(path.Join("checks", t.check.Name+".expectations.patch"), patch.Bytes())
	return &kept, err
}
