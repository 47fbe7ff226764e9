package grade

import (
	"slices"
	"strings"

	"github.com/tau-run/tau-run/internal/base/lazy"
	"github.com/tau-run/tau-run/pkg/runner/engine"
	"github.com/tau-run/tau-run/pkg/runner/grade/results"
)

// stopOption matches the long options with which test runners stop at a failure.
var stopOption = lazy.Regexp(`^--?(bail|fail-?fast|exitfirst|maxfail|stop-on-(failure|error|defect))(=[1-9]\d*|=true)?$`)

// askIfRunnerStopped is for a runner that writes its own report, and so cannot be told to go on after an excused failure.
// If it stops there, the tests that would follow run on no tree, and the change may have broken them.
func (t *trial) askIfRunnerStopped() {
	isAsked := slices.ContainsFunc(t.questions, func(q engine.Question) bool { return q.Code == engine.ExitUnexplained })
	if t.after == nil || !t.after.report.IsOwn || t.approved != nil || isAsked {
		return
	}
	failures := results.Leaves(t.after.report.Failures())
	if len(failures) == 0 {
		return
	}
	wentOn := func(r *run) bool { return r.report != nil && t.ranMoreAfter(r.report, len(failures)) }
	if slices.ContainsFunc(t.runs, wentOn) && !slices.ContainsFunc(slices.Concat(t.reach().Commands()...), stopOption.MatchString) {
		return
	}
	t.ask(
		engine.ExitUnexplained,
		"the runner of the check %s may have stopped at an excused or flaky failure, %s, and left tests out: "+
			"approve if its report has them all, or else take away what stops the runner",
		t.check.Name,
		t.some(results.IDs(failures[len(failures)-1:])),
	)
}

// ranMoreAfter reports whether the runner went on once a number of tests had failed. One that stops may list the rest as skipped.
func (t *trial) ranMoreAfter(report *results.Report, failures int) bool {
	ran := results.Leaves(report.Where(func(test *results.Test) bool { return test.Status != results.Skipped }))
	for i, test := range ran {
		if test.Status.IsFailure() {
			failures--
		}
		if failures > 0 {
			continue
		}
		last := ran[len(ran)-1]
		// A runner that reports file by file may finish the file with the failure before it stops.
		if hasGroups := ran[0].Group != last.Group || strings.Contains(t.check.Report, "*"); hasGroups {
			return last.Group != test.Group
		}
		return i < len(ran)-1
	}
	return false
}
