package attempt

import (
	"context"
	"os"
	"path/filepath"
	"strings"

	"github.com/tau-run/tau-run/internal/base/git"
	"github.com/tau-run/tau-run/internal/base/secret"
	"github.com/tau-run/tau-run/pkg/runner/guard"
)

const diffName = "change.diff"

// furnish gives a writer the files of its last attempt, and a reader the run's change. A worker does that for its own attempts.
func (c *change) furnish(ctx context.Context) error {
	switch {
	case c.Away != nil:
		return c.refuseLFS(ctx)
	case c.Node.Mutates:
		return c.restore(ctx)
	case c.Node.Traits.Model && c.site.Origin != c.Tip:
		return c.writeDiff(ctx)
	}
	return nil
}

// restore says in the order whether it has worked. The branch may have moved since the patch was made.
func (c *change) restore(ctx context.Context) error {
	earlier := c.Order.Unfinished
	if earlier == nil || !earlier.Restored {
		return nil
	}
	earlier.Restored = false
	patch, err := os.ReadFile(earlier.Patch)
	if err != nil || addsMask(string(patch)) {
		return err
	}
	err = c.workspace.Take(ctx, string(patch))
	if git.Refused(err) {
		return nil
	}
	earlier.Restored = err == nil
	return err
}

// addsMask reports whether a patch would write the mask of a secret into a file.
func addsMask(patch string) bool {
	for line := range strings.Lines(patch) {
		if strings.HasPrefix(line, "+") && strings.Contains(line, secret.Mask) {
			return true
		}
	}
	return false
}

func (c *change) writeDiff(ctx context.Context) error {
	diff, err := c.site.Repo.ForReview(ctx, c.site.Origin, c.Tip)
	if err != nil {
		return err
	}
	c.Order.Worktree.Diff = filepath.Join(c.Order.Paths.Scratch, diffName)
	return os.WriteFile(c.Order.Worktree.Diff, []byte(diff), 0o600)
}

// refuseLFS keeps a worker from taking the pointers of Git LFS, which are all that it gets, for the files.
func (c *change) refuseLFS(ctx context.Context) error {
	found, err := c.site.Repo.LFSAttributes(ctx, c.Tip)
	if found == "" || err != nil {
		return err
	}
	refusal := guard.RefuseFinally(
		"lfs_not_carried",
		"%s puts files in Git LFS, whose objects do not travel to workers: remove the node's queue",
		found,
	)
	refusal.Unspent = true
	return refusal
}
