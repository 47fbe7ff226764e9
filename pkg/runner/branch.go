package runner

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"

	"github.com/tau-run/tau-run/internal/base/git"
	"github.com/tau-run/tau-run/internal/base/problem"
	"github.com/tau-run/tau-run/pkg/contract"
	"github.com/tau-run/tau-run/pkg/runner/attempt"
	"github.com/tau-run/tau-run/pkg/runner/engine"
	"github.com/tau-run/tau-run/pkg/runner/store"
)

// branch is the run's branch in the user's repository.
type branch struct {
	site   *attempt.Site
	folder *store.Folder
	// admitted has the attempts whose commits this session has added to the repository.
	admitted map[*engine.Attempt]bool
	// turn is held by a locked node from grading until its result is recorded.
	turn chan struct{}
	// tip is the run's, for attempts to read.
	tip atomic.Value
}

func newBranch(site *attempt.Site, f *store.Folder) *branch {
	return &branch{site: site, folder: f, admitted: map[*engine.Attempt]bool{}, turn: make(chan struct{}, 1)}
}

func (b *branch) currentTip() string { return b.tip.Load().(string) }

func (b *branch) takeTurn(ctx context.Context) error {
	select {
	case b.turn <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// endTurn follows each attempt, whose result may have moved the tip.
func (b *branch) endTurn(wasHeld bool) {
	b.tip.Store(b.folder.Run.Tip)
	if wasHeld {
		<-b.turn
	}
}

// move brings the branch up to the run's tip, which the journal already holds.
func (b *branch) move() error {
	run := b.folder.Run
	if run.Target == nil || run.Target.Branch == "" || run.OwnTip() == run.Target.Commit {
		return nil
	}
	ctx := context.Background()
	var ours []string
	for _, a := range run.History {
		if a.Commit() == "" {
			continue
		}
		ours = append(ours, a.Commit())
		release, err := b.admit(ctx, a)
		if err != nil {
			return b.cannotWrite(err)
		}
		defer release()
	}
	return b.cannotWrite(b.site.Repo.MoveBranch(ctx, run.Target.Branch, run.Tip, ours))
}

// admit adds an accepted commit to the user's repository. It is safe from gc until release, by when the branch has it.
func (b *branch) admit(ctx context.Context, a *engine.Attempt) (release func(), err error) {
	if b.admitted[a] {
		return func() {}, nil
	}
	b.admitted[a] = true
	pack, err := os.Open(filepath.Join(b.folder.Dir, a.Dir(), attempt.PackName))
	if errors.Is(err, os.ErrNotExist) {
		return func() {}, nil // A commit that was reused, or made by an earlier version, is there already.
	}
	if err != nil {
		return nil, err
	}
	defer pack.Close()
	return b.site.Repo.Admit(ctx, pack)
}

func (b *branch) cannotWrite(err error) error {
	if !git.Refused(err) {
		return err
	}
	return problem.New(problem.Broken, attempt.TargetUnavailable, "make it writable", "cannot write to %s: %v", b.site.Repo.Path, err)
}

func (b *branch) getsCommits() bool {
	c := b.site.Contract
	mutates := slices.ContainsFunc(c.Nodes, func(n *contract.Node) bool { return n.Mutates })
	return b.site.Repo != nil && mutates && c.MakesBranch()
}

// holdBase keeps the base from gc while the run may need it. It also finds out, before any attempt, if the target cannot be written to.
func (b *branch) holdBase(ctx context.Context) error {
	if !b.getsCommits() {
		return nil
	}
	return b.cannotWrite(b.site.Repo.KeepAlive(ctx, b.folder.Run.ID, b.site.Origin))
}

func (b *branch) releaseBase() {
	if b.getsCommits() && b.folder.Run.Finished() {
		_ = b.site.Repo.KeepAlive(context.Background(), b.folder.Run.ID, "") // A ref that stays only costs space.
	}
}
