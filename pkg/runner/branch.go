package runner

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"

	"github.com/tau-run/tau-run/internal/base/git"
	"github.com/tau-run/tau-run/internal/base/problem"
	"github.com/tau-run/tau-run/pkg/contract"
	"github.com/tau-run/tau-run/pkg/runner/engine"
)

// moveBranch brings the run's branch up to its tip, which the journal already holds.
func (s *session) moveBranch() error {
	if s.run.Target == nil || s.run.Target.Branch == "" || s.run.Tip == s.run.Target.Commit {
		return nil
	}
	ctx := context.Background()
	var ours []string
	for _, a := range s.run.History {
		if a.Commit() == "" {
			continue
		}
		ours = append(ours, a.Commit())
		release, err := s.admitCommit(ctx, a)
		if err != nil {
			return s.cannotWrite(err)
		}
		defer release()
	}
	return s.cannotWrite(s.repo.MoveBranch(ctx, s.run.Target.Branch, s.run.Tip, ours))
}

// admitCommit adds an accepted commit to the user's repository. It is safe from gc until release, by when the branch has it.
func (s *session) admitCommit(ctx context.Context, a *engine.Attempt) (release func(), err error) {
	if s.admitted[a] {
		return func() {}, nil
	}
	s.admitted[a] = true
	pack, err := os.Open(filepath.Join(s.dir, a.Dir(), packName))
	if errors.Is(err, os.ErrNotExist) {
		return func() {}, nil // A commit that was reused, or made by an earlier version, is there already.
	} else if err != nil {
		return nil, err
	}
	defer pack.Close()
	return s.repo.Admit(ctx, pack)
}

func (s *session) cannotWrite(err error) error {
	if !git.Refused(err) {
		return err
	}
	return problem.New(problem.Broken, targetUnavailable, "make it writable", "cannot write to %s: %v", s.repo.Path, err)
}

func (s *session) keepsCommits() bool {
	mutates := slices.ContainsFunc(s.contract.Nodes, func(n *contract.Node) bool { return n.Mutates })
	return s.repo != nil && mutates && s.contract.MakesBranch()
}

// holdBase keeps the base from gc while the run may need it. It also finds out, before any attempt, if the target cannot be written to.
func (s *session) holdBase(ctx context.Context) error {
	if !s.keepsCommits() {
		return nil
	}
	return s.cannotWrite(s.repo.KeepAlive(ctx, s.run.ID, s.origin))
}

func (s *session) releaseBase() {
	if s.keepsCommits() && s.run.Finished() {
		_ = s.repo.KeepAlive(context.Background(), s.run.ID, "") // A ref that stays only costs space.
	}
}
