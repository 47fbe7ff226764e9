package attempt

import (
	"bytes"
	"context"
	"io"

	"github.com/tau-run/tau-run/internal/base/durable"
	"github.com/tau-run/tau-run/internal/base/git"
	"github.com/tau-run/tau-run/pkg/runner/engine"
	"github.com/tau-run/tau-run/pkg/runner/guard"
)

// keep stores what the node wrote as a patch, whatever has become of the attempt, and its commit if that may be accepted.
func (c *change) keep(ctx context.Context, result *engine.Result) error {
	if c.workspace != nil && c.site.Repo != nil && !c.measured {
		// A refusal comes too late to matter.
		if err := guard.Apply(&engine.Result{}, c.measure(ctx, result)); err != nil {
			return err
		}
	}
	described := result.Change
	if described == nil || c.found == nil {
		return nil
	}
	for _, paths := range [][]string{described.Paths, described.Restored} {
		for i, path := range paths {
			paths[i] = c.mask(path)
		}
	}
	if result.Status != engine.Pass {
		described.Commit = ""
		result.Total = nil
	}
	if described.Commit != "" && c.Node.Commit == "" {
		if err := c.keepCommit(ctx, described); err != nil {
			return err
		}
	}
	// Routing may yet refuse a commit, so there is always a patch.
	patch, err := keepPatch(ctx, c.site.Repo, c.files, c.Tip, c.found.Tree)
	described.Patch = &patch
	return err
}

// keepUnfinished keeps the patch of an attempt that was stopped, or that the machine failed under.
func (c *change) keepUnfinished(ctx context.Context, result *engine.Result) {
	result.Status = engine.Cancelled
	result.Questions = nil
	c.measured = c.measured && result.Change != nil
	// The error that stopped the attempt is the one to report.
	if c.keep(ctx, result) != nil {
		result.Change = nil
	}
}

// keepCommit stores the objects of a commit. The quarantine does not outlive the runner.
func (c *change) keepCommit(ctx context.Context, described *engine.Change) error {
	var pack bytes.Buffer
	if err := c.site.Repo.Pack(ctx, described.Commit, described.Before, &pack); err != nil {
		return err
	}
	return durable.WriteFile(c.path(PackName), pack.Bytes())
}

// keepPatch stores a masked patch. Git compresses a binary file, where no mask can reach, so one that holds a secret is only named.
func keepPatch(ctx context.Context, repo *git.Repo, files *guard.Files, from, to string) (engine.Evidence, error) {
	var withheld []string
	if !files.Mask.IsEmpty() {
		var err error
		withheld, err = repo.BinaryFilesWhere(ctx, from, to, files.Mask.Touches)
		if err != nil {
			return engine.Evidence{}, err
		}
	}
	return files.Keep(PatchName, func(w io.Writer) error { return repo.PatchWithholding(ctx, from, to, withheld, w) })
}
