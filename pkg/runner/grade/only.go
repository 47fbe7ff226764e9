package grade

import (
	"github.com/tau-run/tau-run/pkg/runner/grade/results"
	"github.com/tau-run/tau-run/pkg/runner/grade/source"
)

// refuseFocusMarks refuses a change that switches tests off with a forgotten `.only`. They would otherwise pass for removed.
func (t *trial) refuseFocusMarks() error {
	lost := t.base.report.Where(func(test *results.Test) bool {
		now := t.after.report.StatusOf(test)
		return test.Status == results.Passed && (now == "" || now == results.Skipped)
	})
	lost = append(lost, t.after.report.Where(func(test *results.Test) bool {
		return test.Status == results.Skipped && t.base.report.Find(test) == nil
	})...)
	if len(lost) == 0 {
		return nil
	}
	for _, e := range t.sides.tests {
		was, now, err := t.sourcesOf(e)
		if err != nil {
			return err
		}
		if source.IsTestFile(e.Path) && source.FocusMarks(e.Path, now) > source.FocusMarks(e.Path, was) {
			return t.refuse(TestsLost, nil, nil, "in the check %s, %s has a new mark such as .only, so take that out: these tests do not run: %s",
				t.check.Name, t.Mask(t.Workspaces.Repo.Relative(e.Path)), t.some(results.IDs(results.Leaves(lost))))
		}
	}
	return nil
}
