package grade

import (
	"path"
	"slices"
	"strings"

	"github.com/tau-run/tau-run/pkg/runner/engine"
	"github.com/tau-run/tau-run/pkg/runner/grade/record"
	"github.com/tau-run/tau-run/pkg/runner/grade/source"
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

func (t *trial) askAboutExit() {
	// On the final tip, this was asked about the node's own commit.
	if t.approved != nil {
		return
	}
	if module := t.after.report.Unheard; module != "" {
		t.ask(
			engine.ExitUnexplained,
			"the check %s had Maven go on past excused or flaky tests, and so past any failure in %s, whose results cannot be read: "+
				"give that module a check of its own",
			t.check.Name,
			t.Mask(module),
		)
		return
	}
	if t.after.exitedZero() || t.after.report.IsOwn && t.runsOnlyTests() {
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

// runsOnlyTests reports whether the command is one step, and ends with the tests in whichever script it runs too.
func (t *trial) runsOnlyTests() bool {
	reach := t.reach()
	steps := source.Steps{Read: t.readFile, NamesReport: t.namesReport}
	return reach.IsOneStep() && !steps.MayFollowTests(reach.Commands(), reach.Says(t.namesReport))
}

func (t *trial) namesReport(text string) bool {
	plain, _, _ := strings.Cut(t.check.Report, "*")
	return strings.Contains(text, record.ReportVariable) || plain != "" && strings.Contains(text, strings.TrimSuffix(plain, "/"))
}

// readFile returns a file of the change, by its path from the check's folder, or "".
func (t *trial) readFile(name string) string {
	repo := t.Workspaces.Repo
	if repo == nil {
		return ""
	}
	text, _ := repo.Blob(t.ctx, t.change.Commit+":"+path.Join(repo.Prefix, name))
	return text
}
