package attempt

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/tau-run/tau-run/internal/base/git"
	"github.com/tau-run/tau-run/internal/base/logs"
	"github.com/tau-run/tau-run/internal/base/secret"
	"github.com/tau-run/tau-run/pkg/contract"
	"github.com/tau-run/tau-run/pkg/executor"
	"github.com/tau-run/tau-run/pkg/runner/confine"
	"github.com/tau-run/tau-run/pkg/runner/engine"
	"github.com/tau-run/tau-run/pkg/runner/guard"
	"github.com/tau-run/tau-run/pkg/runner/workspace"
)

const (
	mostPathsListed = 100
	// Reading a workspace gets the node's own time limit, and at least this.
	leastMeasuringTime = 5 * time.Second
)

// change is what a node does to its workspace, and what becomes of that.
type change struct {
	*frame
	// workspace is the node's own. It is nil for an unconfined node without a target, and once its change is being graded.
	workspace *workspace.Workspace
	// found is nil if nothing has changed, and paths names its files.
	found    *workspace.Change
	paths    []string
	measured bool
	// onto is the commit that the change is put on, and graded the one that the checks run on.
	onto, graded string
}

// openWorkspace gives the node a workspace, if it needs one. A worker does the set-up for an attempt that it makes.
func (c *change) openWorkspace(ctx context.Context) (err error) {
	runsHereConfined := c.Away == nil && sandbox{c.frame}.isolation(workspace.Work) != confine.None
	if c.NoWorkspace || c.site.Repo == nil && !runsHereConfined {
		return nil
	}
	if c.Away != nil {
		c.workspace, err = c.workspaces.OpenBare(ctx, c.Tip, workspace.Work)
	} else {
		log := &logs.File{Path: c.path(SetupName)}
		c.workspace, err = c.workspaces.Open(ctx, c.Tip, workspace.Work, log)
		err = errors.Join(err, log.Close())
	}
	if err != nil || c.site.Repo == nil {
		return err
	}
	c.Order.Paths.Work = c.workspace.Work
	c.Order.Worktree = &executor.Worktree{Base: c.site.Origin, Tip: c.Tip, Branch: c.site.Branch}
	c.files.SeenWork = c.workspace.Seen(c.workspace.Work)
	if err := c.furnish(ctx); err != nil {
		return err
	}
	return c.noteWhereabouts()
}

func (c *change) closeWorkspace() {
	if c.workspace != nil {
		c.workspace.Close()
		c.workspace = nil
	}
}

// measure computes the node's change from the files in its workspace.
func (c *change) measure(ctx context.Context, result *engine.Result) (err error) {
	c.measured = true
	c.found, err = c.workspace.Measure(ctx, max(contract.Seconds(c.Node.TimeoutSeconds), leastMeasuringTime))
	if err != nil {
		return err
	}
	if err := c.noteWhereabouts(); err != nil {
		return err
	}
	return c.describe(ctx, result)
}

func (c *change) describe(ctx context.Context, result *engine.Result) (err error) {
	if c.found == nil {
		return nil
	}
	c.paths = c.workspaces.Paths(c.found.Entries)
	result.Change = &engine.Change{Before: c.Tip, Paths: firstPaths(c.paths)}
	result.Change.Diffstat, err = c.diffstat(ctx, c.Tip, c.found.Tree)
	return err
}

func firstPaths(paths []string) []string {
	return slices.Clone(paths[:min(len(paths), mostPathsListed)])
}

func (c *change) diffstat(ctx context.Context, from, to string) (stat engine.Diffstat, err error) {
	stat.Files, stat.Insertions, stat.Deletions, err = c.site.Repo.Stat(ctx, from, to)
	return stat, err
}

// takeCommit takes the commit that the node names for its change.
func (c *change) takeCommit(ctx context.Context, result *engine.Result) error {
	c.graded = c.Node.Commit
	entries, err := c.site.Repo.Diff(ctx, c.Tip, c.graded)
	switch {
	case git.Refused(err):
		return guard.RefuseFinally("invalid_target", "the target has no commit %s", c.graded)
	case err != nil:
		return err
	case len(entries) == 0:
		return guard.RefuseFinally("no_change", "the commit has the same files as its base")
	}
	c.found = &workspace.Change{Entries: entries, Tree: c.graded}
	if err := c.describe(ctx, result); err != nil {
		return err
	}
	if refusal := guard.AllowedPaths(c.site.Contract.Target, c.paths); refusal != nil {
		return refusal
	}
	result.Change.Commit = c.graded
	result.Total = new(result.Change.Diffstat)
	return nil
}

// accept tests the change against the contract, and leaves in graded the commit that may be kept.
func (c *change) accept(ctx context.Context, result *engine.Result) error {
	if !c.makesChange() || result.Status != engine.Pass {
		return nil
	}
	if err := c.measure(ctx, result); err != nil {
		return err
	}
	if err := c.permit(ctx); err != nil {
		if result.Change != nil {
			result.Change.Forbidden = true
		}
		return err
	}
	kept, restored, err := c.withoutPinned(ctx)
	if err != nil {
		return err
	}
	if err := c.awaitTurn(ctx); err != nil {
		return err
	}
	if len(restored) > 0 {
		result.Change.Restored = firstPaths(restored)
	}
	switch {
	case len(kept) > 0:
		return c.commit(ctx, result, kept)
	case c.Node.MayBeEmpty:
		return nil
	case len(restored) > 0:
		return guard.Refuse("no_change", "it changed only pinned files, which were put back: %s", guard.Some(restored))
	}
	return guard.Refuse("no_change", "it claimed success and changed nothing")
}

// awaitTurn waits for a locked node's turn. Its change goes on top of what the others have added, and is graded there.
func (c *change) awaitTurn(ctx context.Context) error {
	if c.Node.Lock == nil {
		if c.Away != nil && c.Tip != c.loop.Tip() {
			return guard.Refuse("change_outdated", "another node changed the branch while its worker could not be reached")
		}
		return nil
	}
	if err := c.loop.HoldTip(ctx); err != nil {
		return err
	}
	c.onto = c.loop.Tip()
	c.graded = c.onto
	// A check that another node's change has mended must not count as proof of this one.
	if c.FirstChange {
		c.Base = c.onto
	}
	return nil
}

func (c *change) permit(ctx context.Context) error {
	if err := c.workspace.Intact(ctx); err != nil || c.found == nil {
		return err
	}
	if refusal := guard.AllowedPaths(c.site.Contract.Target, c.paths); refusal != nil {
		return refusal
	}
	if lock := c.Node.Lock; lock != nil {
		if refusal := guard.AllowedPaths(contract.Target{AllowedPaths: lock.Paths}, c.paths); refusal != nil {
			refusal.Message += " of the lock " + lock.ID
			return refusal
		}
	}
	if err := c.refuseSecrets(ctx, c.site.certain); err != nil {
		return err
	}
	return c.workspaces.StaysInside(ctx, c.found)
}

// refuseSecrets keeps a secret off the branch, where no mask could follow it.
func (c *change) refuseSecrets(ctx context.Context, secrets secret.Masker) error {
	if secrets.IsEmpty() || c.found == nil {
		return nil
	}
	added, err := c.site.Repo.Added(ctx, c.Tip, c.found.Tree)
	if err == nil && (secrets.Finds(added) || slices.ContainsFunc(c.paths, secrets.Finds)) {
		return guard.Refuse("secret_in_change", "the change holds the value of a secret; the patch shows %s where", secret.Mask)
	}
	return err
}

func (c *change) withoutPinned(ctx context.Context) (kept []git.Entry, restored []string, err error) {
	if c.found == nil {
		return nil, nil, nil
	}
	// A file that the node added on an earlier visit is still a new one.
	added := map[string]bool{}
	if c.Base != c.Tip {
		since, err := c.site.Repo.Diff(ctx, c.Base, c.Tip)
		if err != nil {
			return nil, nil, err
		}
		for _, e := range since {
			added[e.Path] = e.OldMode == git.Absent
		}
	}
	kept, pinned := c.found.Split(func(e git.Entry) bool {
		return guard.Pins(c.Node.Checks, c.site.Repo.Relative(e.Path), e.OldMode == git.Absent || added[e.Path])
	})
	return kept, c.workspaces.Paths(pinned), nil
}
