package runner

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tau-run/tau-run/internal/base/digest"
	"github.com/tau-run/tau-run/internal/base/git"
	"github.com/tau-run/tau-run/internal/base/problem"
	"github.com/tau-run/tau-run/pkg/contract"
	"github.com/tau-run/tau-run/pkg/runner/engine"
	"github.com/tau-run/tau-run/pkg/runner/guard"
)

const targetUnavailable = "target_unavailable"

func badTarget(err error, next, format string, args ...any) error {
	if !git.Refused(err) {
		return err
	}
	return problem.New(problem.Invalid, "invalid_target", next, format+": %v", append(args, err)...)
}

func (s *session) openTarget(ctx context.Context) (err error) {
	path := s.contract.Target.Path
	if path == "" {
		return nil
	}
	if _, err := os.Stat(path); err != nil {
		return problem.New(problem.Broken, targetUnavailable, "put the repository back", "the target is gone: %v", err)
	}
	s.repo, err = git.Open(ctx, path)
	return badTarget(err, "set target.path to a git repository", "cannot use %s", path)
}

// cache is a lasting folder for the target's repository.
func (s *session) cache(name string) string {
	return s.home.Path("cache", digest.Of([]byte(s.repo.Dir))[:16], name)
}

// pin fixes the commit that the run starts from.
func (s *session) pin(ctx context.Context, runID string) (*engine.Pin, error) {
	if err := s.openTarget(ctx); err != nil || s.repo == nil {
		return nil, err
	}
	target := s.contract.Target
	if target.Fetch {
		if err := os.MkdirAll(s.cache(""), 0o700); err != nil {
			return nil, err
		}
		if err := s.repo.Fetch(ctx, s.cache("fetch.lock")); err != nil {
			return nil, problem.New(problem.Broken, "fetch_failed", "check that `git fetch` works in "+target.Path+" without a prompt", "%v", err)
		}
	}
	ref := cmp.Or(target.Ref, "HEAD")
	commit, err := s.repo.Resolve(ctx, ref)
	if err != nil {
		return nil, badTarget(err, "make a first commit, or set target.ref to one", "%s is not a commit in %s", ref, target.Path)
	}
	prefix := cmp.Or(target.BranchPrefix, "tau")
	if at, _ := s.repo.Branch(ctx, prefix); at != "" && s.contract.ConfinesAll() && s.contract.MakesBranch() {
		return nil, problem.New(problem.Invalid, "invalid_target", "git branch -m "+prefix+" another-name", "a branch named %s leaves no room for %[1]s/%s", prefix, runID)
	}
	pin := &engine.Pin{Path: target.Path, Commit: commit, Branch: prefix + "/" + runID}
	if !s.contract.MakesBranch() {
		pin.Branch = ""
		return pin, nil
	}
	if head, _ := s.repo.Resolve(ctx, "HEAD"); head != commit {
		return pin, nil
	}
	dirty, err := s.batch.dirtyFiles(ctx, s.repo, commit)
	dirty = slices.DeleteFunc(dirty, func(path string) bool {
		path = filepath.Join(s.repo.Top, path)
		return s.isOurs(path) || contract.Within(s.contract.Bound.Path, path)
	})
	pin.Dirty = len(dirty) > 0
	return pin, err
}

// isOurs reports whether the runner itself writes the file.
func (s *session) isOurs(path string) bool {
	info, err := os.Stat(path)
	return contract.Within(s.dir, path) || contract.Within(string(s.home), path) ||
		err == nil && slices.ContainsFunc([]*os.File{os.Stdout, os.Stderr}, func(stream *os.File) bool {
			redirected, err := stream.Stat()
			return err == nil && os.SameFile(info, redirected)
		})
}

// around opens the git work tree that the contract's nodes run in, or returns nil.
func (s *session) around(ctx context.Context) (*git.Repo, error) {
	if s.contract.Bound.Loose {
		return nil, nil
	}
	repo, err := git.Open(ctx, s.contract.Bound.Dir)
	if git.Refused(err) || err == nil && (repo.Top == "" || strings.Contains(repo.Prefix, ".tau/claims/")) {
		return nil, nil
	}
	return repo, err
}

func (s *session) isClean(ctx context.Context) bool {
	if s.repo != nil {
		return true // every worktree starts clean
	}
	repo, _ := s.around(ctx)
	if repo == nil {
		return false
	}
	dirty, err := repo.Dirty(ctx)
	return err == nil && !slices.ContainsFunc(dirty, func(path string) bool { return !s.isOurs(filepath.Join(repo.Top, path)) })
}

// takeSnapshot is how allowed_paths is checked without worktrees.
func (s *session) takeSnapshot(ctx context.Context) (*engine.Snapshot, error) {
	if s.repo != nil || s.contract.Target.AllowedPaths == nil {
		return nil, nil
	}
	repo, err := s.around(ctx)
	if repo == nil {
		return nil, err
	}
	head, dirty, err := repo.Snapshot(ctx)
	return &engine.Snapshot{Root: repo.Top, Head: head, Dirty: dirty}, err
}

// breach reports a change since the snapshot that allowed_paths does not cover.
func (s *session) breach(ctx context.Context) (*engine.Alert, error) {
	if s.snapshot == nil {
		return nil, nil
	}
	var changed []string
	repo, err := git.Open(ctx, s.snapshot.Root)
	if err == nil {
		changed, err = repo.ChangedSince(ctx, s.snapshot.Head, s.snapshot.Dirty)
	}
	if git.Refused(err) {
		return &engine.Alert{Code: guard.PathViolation, Message: "the work tree can no longer be compared: " + err.Error()}, nil
	}
	if err != nil {
		return nil, err
	}
	changed = slices.DeleteFunc(changed, func(path string) bool { return s.isOurs(filepath.Join(s.snapshot.Root, path)) })
	if refusal := guard.AllowedPaths(s.contract.Target, changed); refusal != nil {
		return &engine.Alert{Code: refusal.Code, Message: refusal.Message}, nil //nolint:nilerr // The refusal is the answer.
	}
	return nil, nil
}
