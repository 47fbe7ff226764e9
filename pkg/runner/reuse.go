package runner

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tau-run/tau-run/internal/base/document"
	"github.com/tau-run/tau-run/pkg/contract"
	"github.com/tau-run/tau-run/pkg/runner/engine"
	"github.com/tau-run/tau-run/pkg/runner/guard"
)

// openParent reads the run that an expansion has grown from. If that cannot be trusted, all work is done afresh.
func (s *session) openParent() (notice string) {
	dir := s.contract.ParentRun()
	if dir == "" {
		return ""
	}
	_, parent, err := s.Verified(dir)
	if err != nil {
		return fmt.Sprintf("nothing is reused from %s: %v", dir, err)
	}
	terms := func(c *contract.Contract) map[string]any {
		return contract.Fields(map[string]any{"goal": c.Goal, "target": c.Target, "context": c.Context, "vars": c.Bound.Vars, "files": c.Bound.Files, "globs": c.Bound.Globs, "dir": c.Bound.Dir})
	}
	if !contract.SameJSON(terms(parent.Contract), terms(s.run.Contract)) {
		return "nothing is reused from " + parent.ID + ": it had another goal, target or values"
	}
	s.parent = parent
	return ""
}

func workedOn(run *engine.Run, n *engine.Node) (ids []string, allReused bool) {
	allReused = true
	for _, in := range run.Inputs(n) {
		ids = append(ids, in.Node.ID)
		allReused = allReused && !slices.ContainsFunc(in.Attempts, func(a *engine.Attempt) bool { return a.Result.ReusedFrom == "" })
	}
	return ids, allReused
}

// reusable finds the parent's accepted attempt of the same node, with the same inputs and on the same commit.
func (s *session) reusable(a *engine.Attempt) *engine.Attempt {
	n := a.Task.Node
	if s.parent == nil || n.Visits > 1 || a.Task.LastFailure != nil {
		return nil
	}
	was, t := s.parent.Node(n.ID), s.parent.Task(a.Event(""))
	if t == nil || !t.Passed() || was.Result == nil || was.Result.Status != engine.Pass || was.Identity() != n.Identity() || !contract.SameJSON(t.Value, a.Value) {
		return nil
	}
	inputs, allReused := workedOn(s.run, n)
	earlier, _ := workedOn(s.parent, was)
	output, _ := t.Accepted.Result.Output.(map[string]any)
	untouched := allReused && slices.Equal(inputs, earlier)
	if n.Traits.Governed { // a dry run has done nothing, and what was posted is not posted again
		untouched = output["applied"] == true
	}
	// A node that chooses its edge must see a new one.
	if !untouched || n.Rule != contract.All && len(n.Out) != len(was.Out) {
		return nil
	}
	// Its commits over the visits of a loop come as one, if no other lies between them.
	from := t.Accepted.Tip
	if change := t.Accepted.Result.Change; t.Accepted.Commit() != "" {
		from = change.Before
		for _, past := range slices.Backward(s.parent.History) {
			if past.Task == t && past.Commit() == from {
				from = past.Result.Change.Before
			}
		}
	}
	if from != a.Tip {
		return nil
	}
	return t.Accepted
}

// adopt makes the parent's result this attempt's, with copies of its files, if its checks still pass.
func (j *job) adopt(result *engine.Result) (err error) {
	var taken engine.Result
	if err := cmp.Or(j.awaitRecord(), document.UnmarshalJSON(contract.JSON(j.earlier.Result), &taken)); err != nil {
		return err
	}
	items := []*engine.Evidence{}
	for i := range taken.Evidence {
		items = append(items, &taken.Evidence[i])
	}
	taken.Checks, taken.Supporting, taken.Questions = nil, nil, nil
	j.graded = cmp.Or(j.earlier.Commit(), j.attempt.Tip)
	if taken.Change != nil {
		taken.Change.Before, items = j.attempt.Tip, append(items, taken.Change.Patch)
	}
	for _, item := range items {
		if item == nil || item.State != engine.Verified {
			continue
		}
		kept, err := j.files.Keep(strings.TrimPrefix(item.Path, j.earlier.Dir()+"/"), func(w io.Writer) error {
			f, err := os.Open(filepath.Join(j.contract.ParentRun(), item.Path))
			if err == nil {
				defer f.Close()
				_, err = io.Copy(w, f)
			}
			return err
		})
		if err != nil || kept.SHA256 != item.SHA256 {
			return guard.Refuse("evidence_changed", "%s of the parent run cannot be reused as it was: repair this node", item.Path)
		}
		if info, err := os.Stat(filepath.Join(j.contract.ParentRun(), item.Path)); err == nil {
			_ = os.Chmod(filepath.Join(j.dir, kept.Path), info.Mode())
		}
		item.Path = kept.Path
	}
	taken.ReusedFrom = j.parent.ID
	*result = taken
	if err := errors.Join(os.MkdirAll(j.order.Paths.Artifacts, 0o700), j.deps.lay(j)); err != nil {
		return err
	}
	return j.Checks(result)
}
