package grade

import (
	"slices"

	"github.com/tau-run/tau-run/pkg/runner/engine"
)

// failuresExplainExit reports whether excused or flaky tests may be the only cause of a failing exit.
// Most runners have been told to exit 0 for those. Of the others, only the exit code that they gave on the base is known.
func (t *trial) failuresExplainExit() bool {
	after := t.after
	failures := after.report.Failures()
	if after.ExitCode == nil || after.report.Excuses || len(failures) == 0 {
		return false
	}
	if slices.ContainsFunc(failures, t.unstable.has) {
		return true
	}
	// Some runners exit with the number of failures.
	was := t.base.ExitCode
	return was != nil && (*was == *after.ExitCode || *was == len(t.base.report.Failures()) && *after.ExitCode == len(failures))
}

// askAboutExit leaves a failing exit to a person, unless it is known to be the test runner's own and to have skipped no step.
func (t *trial) askAboutExit() {
	// On the final tip, this was asked about the node's own commit.
	if t.after.exitedZero() || t.approved != nil || t.after.report.IsOwn && t.reach().IsOneStep() {
		return
	}
	t.ask(
		engine.ExitUnexplained,
		"the check %s exited %d with only excused or flaky tests failing, but another of its steps may have failed or been skipped: "+
			"give the tests a check of their own, or follow their command with `|| true`, as the report decides",
		t.check.Name,
		*t.after.ExitCode,
	)
}
