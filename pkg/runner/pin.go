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
	ref := cmp.Or(c.Target.Ref, "HEAD")
	if c.Target.Ref == "" && start.Branch != "" {
		ref = "refs/heads/" + start.Branch
	}
	onto := repo.BranchOf(ctx, ref)
	if start.From != nil {
		ref = start.From.Commit
		onto = start.From.Onto
	}
	commit, err := repo.Resolve(ctx, ref)
	if git.Refused(err) {
		const next = "make a first commit, or set target.ref to one"
		return nil, problem.New(problem.Invalid, "invalid_target", next, "%s is not a commit in %s: %v", ref, c.Target.Path, err)
	}
	pinned := &engine.Pin{Path: c.Target.Path, Commit: commit, Onto: onto}
	if err != nil || !c.MakesBranch() {
		return pinned, err
	}
	prefix := cmp.Or(c.Target.BranchPrefix, "tau")
	pinned.Branch = prefix + "/" + runID
	if repo.Tips()[prefix] != "" && c.ConfinesAll() {
		next := "git branch -m " + prefix + " another-name"
		return nil, problem.New(problem.Invalid, "invalid_target", next, "a branch named %s leaves no room for %s", prefix, pinned.Branch)
	}
	if start.From == nil {
		pinned.Dirty, err = leavesEditsOut(ctx, site, ref, commit, start.Batch)
	}
	return pinned, err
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
func leavesEditsOut(ctx context.Context, site *attempt.Site, ref, commit string, batch *Batch) (bool, error) {
	if ref != "HEAD" {
		if head, _ := site.Repo.Resolve(ctx, "HEAD"); head != commit {
			return false, nil
		}
	}
	dirty, err := batch.dirtyFiles(ctx, site.Repo, commit)
	return slices.ContainsFunc(dirty, func(path string) bool {
		path = filepath.Join(site.Repo.Top, path)
		return !site.IsOurs(path) && !contract.Within(site.Contract.Bound.Path, path)
	}), err
}
