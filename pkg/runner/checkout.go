package runner

import (
	"context"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tau-run/tau-run/internal/base/git"
	"github.com/tau-run/tau-run/pkg/runner/attempt"
	"github.com/tau-run/tau-run/pkg/runner/engine"
	"github.com/tau-run/tau-run/pkg/runner/guard"
)

// checkout is the git work tree that the nodes of a contract without a target run in.
type checkout struct{ site *attempt.Site }

// open returns nil if there is none.
func (c checkout) open(ctx context.Context) (*git.Repo, error) {
	bound := c.site.Contract.Bound
	if bound.Loose {
		return nil, nil
	}
	repo, err := git.Open(ctx, bound.Dir)
	if git.Refused(err) || err == nil && (repo.Top == "" || strings.Contains(repo.Prefix, ".tau/claims/")) {
		return nil, nil
	}
	return repo, err
}

func (c checkout) isClean(ctx context.Context) bool {
	// Every workspace starts clean.
	if c.site.Repo != nil {
		return true
	}
	repo, _ := c.open(ctx)
	if repo == nil {
		return false
	}
	dirty, err := repo.Dirty(ctx)
	return err == nil && len(c.notOurs(repo.Top, dirty)) == 0
}

func (c checkout) notOurs(top string, paths []string) []string {
	return slices.DeleteFunc(paths, func(path string) bool { return c.site.IsOurs(filepath.Join(top, path)) })
}

// snapshot is how allowed_paths is checked without workspaces. It returns nil if there is nothing to check.
func (c checkout) snapshot(ctx context.Context) (*engine.Snapshot, error) {
	if c.site.Repo != nil || c.site.Contract.Target.AllowedPaths == nil {
		return nil, nil
	}
	repo, err := c.open(ctx)
	if repo == nil {
		return nil, err
	}
	head, dirty, err := repo.Snapshot(ctx)
	return &engine.Snapshot{Root: repo.Top, Head: head, Dirty: dirty}, err
}

// breach reports a change since a snapshot, which may be nil, that allowed_paths does not cover.
func (c checkout) breach(ctx context.Context, since *engine.Snapshot) (*engine.Alert, error) {
	if since == nil {
		return nil, nil
	}
	var changed []string
	repo, err := git.Open(ctx, since.Root)
	if err == nil {
		changed, err = repo.ChangedSince(ctx, since.Head, since.Dirty)
	}
	if git.Refused(err) {
		return &engine.Alert{Code: guard.PathViolation, Message: "the work tree can no longer be compared: " + err.Error()}, nil
	}
	if err != nil {
		return nil, err
	}
	if refusal := guard.AllowedPaths(c.site.Contract.Target, c.notOurs(since.Root, changed)); refusal != nil {
		return &engine.Alert{Code: refusal.Code, Message: refusal.Message}, nil //nolint:nilerr // The refusal is the answer.
	}
	return nil, nil
}
