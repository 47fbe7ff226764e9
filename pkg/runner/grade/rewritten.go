package grade

import (
	"slices"

	"github.com/tau-run/tau-run/internal/base/git"
	"github.com/tau-run/tau-run/pkg/runner/workspace"
)

// watchExpectations returns a function that lists the old files of the test side which the command has rewritten.
func (t *trial) watchExpectations(w *workspace.Workspace, o order) (func() ([]string, error), error) {
	if !o.watchesExpectations || len(t.sides.code) == 0 || t.isHeldOut() {
		return func() ([]string, error) { return nil, nil }, nil
	}
	return w.WatchForRewrites(t.ctx, func(name string) bool {
		// A file that the change has written is not an old one there. A formatter may well rewrite it.
		isChanged := func(e git.Entry) bool { return e.Path == name }
		isOld := o.commit != t.change.Commit || !slices.ContainsFunc(t.sides.tests, isChanged)
		return isOld && t.isTestSide(git.Entry{Path: name, OldMode: git.Regular})
	})
}

// findRewritten counts a file of expectations as changed if the command brings it into line with the new code, as `jest -u` does.
// Its tests then pass whatever the code gives.
func (t *trial) findRewritten() error {
	var rewritten []string
	for _, r := range t.runs {
		rewritten = append(rewritten, r.rewritten...)
	}
	if len(rewritten) == 0 {
		return nil
	}
	// Some tests write a tracked file on every run.
	o := t.base.order
	o.withoutInputs = false
	o.watchesExpectations = true
	base, err := t.run(o)
	if err != nil {
		return err
	}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(rewritten))) {
		if !slices.Contains(base.rewritten, name) {
			t.changed = append(t.changed, t.Workspaces.Repo.Relative(name)+" (which the check rewrites)")
		}
	}
	return nil
}
