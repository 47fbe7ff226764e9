package runner

import (
	"fmt"
	"slices"

	"github.com/tau-run/tau-run/pkg/contract"
	"github.com/tau-run/tau-run/pkg/runner/attempt"
	"github.com/tau-run/tau-run/pkg/runner/engine"
	"github.com/tau-run/tau-run/pkg/runner/store"
)

// openParent reads the run that an expansion has grown from. If that cannot be trusted, all work is done afresh.
func (s *specs) openParent(runs store.Store) (notice string) {
	dir := s.site.Contract.ParentRun()
	if dir == "" {
		return ""
	}
	_, parent, err := runs.Verify(dir)
	if err != nil {
		return fmt.Sprintf("nothing is reused from %s: %v", dir, err)
	}
	if !contract.SameJSON(termsOf(parent.Contract), termsOf(s.folder.Run.Contract)) {
		return "nothing is reused from " + parent.ID + ": it had another goal, target or values"
	}
	s.parent = parent
	return ""
}

// termsOf is all that every node of a contract works from.
func termsOf(c *contract.Contract) map[string]any {
	return contract.Fields(map[string]any{
		"goal":    c.Goal,
		"target":  c.Target,
		"context": c.Context,
		"vars":    c.Bound.Vars,
		"files":   c.Bound.Files,
		"globs":   c.Bound.Globs,
		"dir":     c.Bound.Dir,
	})
}

// earlier finds the parent's accepted attempt of the same node, with the same inputs and on the same commit.
func (s *specs) earlier(a *engine.Attempt) *attempt.Earlier {
	n := a.Task.Node
	if s.parent == nil || n.Visits > 1 || a.Task.LastFailure != nil {
		return nil
	}
	t := s.parent.Task(a.Event(""))
	if t == nil || !t.Passed() || !contract.SameJSON(t.Value, a.Value) {
		return nil
	}
	was := t.Node
	if was.Result == nil || was.Result.Status != engine.Pass || was.Identity() != n.Identity() {
		return nil
	}
	// A node that chooses its edge must see a new one.
	hasNewEdge := n.Rule != contract.All && len(n.Out) != len(was.Out)
	if hasNewEdge || !s.stillHolds(n, t) || startOf(s.parent, t) != a.Tip {
		return nil
	}
	return &attempt.Earlier{
		RunID:  s.parent.ID,
		RunDir: s.site.Contract.ParentRun(),
		Dir:    t.Accepted.Dir(),
		Commit: t.Accepted.Commit(),
		Result: t.Accepted.Result,
	}
}

// stillHolds reports whether the parent's task worked on what the node is given now.
func (s *specs) stillHolds(n *engine.Node, parents *engine.Task) bool {
	// A dry run has done nothing, and what was posted is not posted again.
	if n.Traits.Governed {
		output, _ := parents.Accepted.Result.Output.(map[string]any)
		return output["applied"] == true
	}
	isFresh := func(a *engine.Attempt) bool { return a.Result.ReusedFrom == "" }
	return slices.EqualFunc(s.folder.Run.Inputs(n), s.parent.Inputs(parents.Node), func(now, then *engine.Input) bool {
		return now.Node.ID == then.Node.ID && !slices.ContainsFunc(now.Attempts, isFresh)
	})
}

// startOf returns the commit that a task's work started from. Its commits over the visits of a loop come as one, if no other lies between them.
func startOf(run *engine.Run, t *engine.Task) string {
	if t.Accepted.Commit() == "" {
		return t.Accepted.Tip
	}
	from := t.Accepted.Result.Change.Before
	for _, past := range slices.Backward(run.History) {
		if past.Task == t && past.Commit() == from {
			from = past.Result.Change.Before
		}
	}
	return from
}
