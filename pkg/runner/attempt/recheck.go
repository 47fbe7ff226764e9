package attempt

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"

	"github.com/tau-run/tau-run/internal/base/git"
	"github.com/tau-run/tau-run/pkg/contract"
	"github.com/tau-run/tau-run/pkg/runner/engine"
	"github.com/tau-run/tau-run/pkg/runner/grade"
	"github.com/tau-run/tau-run/pkg/runner/guard"
)

// Recheck asks whether the checks of an accepted attempt still hold on a later commit.
type Recheck struct {
	// Accepted is the commit that they held on, and Tip the later one.
	Accepted, Tip string
	// Output is the accepted attempt's.
	Output any
	// Approved reports whether a change since then was accepted as altering what a test expects.
	Approved func(id string) bool
}

// Recheck runs the node's checks, and no executor. The result is refused if one no longer holds.
func (a *Attempt) Recheck(ctx context.Context, r Recheck) (*engine.Result, error) {
	result := &engine.Result{Output: r.Output}
	err := guard.Apply(result, a.recheck(ctx, r, result))
	result.Summary = a.mask(result.Summary)
	return result, errors.Join(err, a.files.Sync())
}

// KeepLogsIn has the checks' logs stored in another folder than the attempt's.
func (a *Attempt) KeepLogsIn(dir string) { a.files.Dir = dir }

func (a *Attempt) recheck(ctx context.Context, r Recheck, result *engine.Result) error {
	if err := a.enter(); err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Join(a.site.Dir, a.files.Dir), 0o700); err != nil {
		return err
	}
	if err := a.Dependencies.addTo(a.frame); err != nil {
		return err
	}
	for _, check := range a.Node.Checks {
		if err := a.checks.holdsOn(ctx, check, r, result); err != nil {
			return err
		}
	}
	return nil
}

// holdsOn grades the tip. If a later node has touched the check's pinned files, it first grades the tip with them put back.
func (c *checks) holdsOn(ctx context.Context, check *contract.Check, r Recheck, result *engine.Result) error {
	grader := c.graderFor(result)
	entries, err := c.site.Repo.Diff(ctx, r.Tip, r.Accepted)
	if err != nil {
		return err
	}
	entries = slices.DeleteFunc(entries, func(e git.Entry) bool {
		name := c.site.Repo.Relative(e.Path)
		return !check.Pinned.Covers(name) && (!check.NewTests.Match(name) || e.NewMode == git.Absent)
	})
	if len(entries) > 0 {
		restored, err := c.workspaces.Variant(ctx, r.Tip, entries)
		if err != nil {
			return err
		}
		if err := grader.Final(ctx, check, grade.Change{Base: r.Accepted, Commit: restored}, r.Approved, result); err != nil {
			return sayRestored(err, &engine.Change{Restored: c.workspaces.Paths(entries)})
		}
	}
	return grader.Final(ctx, check, grade.Change{Base: r.Accepted, Commit: r.Tip}, r.Approved, result)
}
