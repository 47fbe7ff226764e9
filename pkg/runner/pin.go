package runner

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"slices"

	"github.com/tau-run/tau-run/internal/base/git"
	"github.com/tau-run/tau-run/internal/base/problem"
	"github.com/tau-run/tau-run/pkg/contract"
	"github.com/tau-run/tau-run/pkg/runner/attempt"
	"github.com/tau-run/tau-run/pkg/runner/engine"
)

// pin fixes the commit that a run starts from. It returns nil without a target.
func pin(ctx context.Context, site *attempt.Site, runID string, start Start) (*engine.Pin, error) {
	if err := site.OpenRepo(ctx); err != nil || site.Repo == nil {
		return nil, err
	}
	c := site.Contract
	repo := site.Repo
	if err := fetch(ctx, site); err != nil {
		return nil, err
	}
	commit, onto, err := startingPoint(ctx, site, start)
	if err != nil {
		return nil, err
	}
	pinned := &engine.Pin{Path: c.Target.Path, Commit: commit, Onto: onto}
	if !c.MakesBranch() {
		return pinned, nil
	}
	prefix := cmp.Or(c.Target.BranchPrefix, "tau")
	pinned.Branch = prefix + "/" + runID
	if repo.Tips()[prefix] != "" && c.ConfinesAll() {
		next := "git branch -m " + prefix + " another-name"
		return nil, problem.New(problem.Invalid, "invalid_target", next, "a branch named %s leaves no room for %s", prefix, pinned.Branch)
	}
	if start.From == nil {
		pinned.Dirty, err = leavesEditsOut(ctx, site, commit, start.Batch)
	}
	return pinned, err
}

// startingPoint returns the commit that a run starts from, and the branch on which its work would land.
func startingPoint(ctx context.Context, site *attempt.Site, start Start) (commit, onto string, err error) {
	target := site.Contract.Target
	ref := cmp.Or(target.Ref, "HEAD")
	switch {
	case start.From != nil:
		ref = start.From.Commit
		onto = start.From.Onto
	case target.Ref == "" && start.Branch != "":
		if tip := site.Repo.Tips()[start.Branch]; tip != "" {
			return tip, start.Branch, nil
		}
		ref = "refs/heads/" + start.Branch
	default:
		onto = site.Repo.BranchOf(ctx, ref)
	}
	commit, err = site.Repo.Resolve(ctx, ref)
	if git.Refused(err) {
		const next = "make a first commit, or set target.ref to one"
		return "", "", problem.New(problem.Invalid, "invalid_target", next, "%s is not a commit in %s: %v", ref, target.Path, err)
	}
	return commit, onto, err
}

func fetch(ctx context.Context, site *attempt.Site) error {
	target := site.Contract.Target
	if !target.Fetch {
		return nil
	}
	if err := os.MkdirAll(site.Cache(), 0o700); err != nil {
		return err
	}
	if err := site.Repo.Fetch(ctx, filepath.Join(site.Cache(), "fetch.lock")); err != nil {
		return problem.New(problem.Broken, "fetch_failed", "check that `git fetch` works in "+target.Path+" without a prompt", "%v", err)
	}
	return nil
}

// leavesEditsOut reports whether the user has the commit checked out, with edits that the run will not see.
func leavesEditsOut(ctx context.Context, site *attempt.Site, commit string, batch *Batch) (bool, error) {
	dirty, err := batch.dirtyFiles(ctx, site.Repo, commit)
	return slices.ContainsFunc(dirty, func(path string) bool {
		path = filepath.Join(site.Repo.Top, path)
		return !site.IsOurs(path) && !contract.Within(site.Contract.Bound.Path, path)
	}), err
}
