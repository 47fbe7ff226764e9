package runner

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/tau-run/tau-run/internal/base/problem"
	"github.com/tau-run/tau-run/internal/base/shellword"
	"github.com/tau-run/tau-run/pkg/contract"
	"github.com/tau-run/tau-run/pkg/runner/engine"
	"github.com/tau-run/tau-run/pkg/runner/receipt"
	"github.com/tau-run/tau-run/pkg/runner/store"
)

// Start says where a run goes.
type Start struct {
	// Dir is the run's folder. By default it gets a new one in the home.
	Dir string
	// NoResume starts afresh although there is a run to continue.
	NoResume bool
	// Apply lets governed nodes act.
	Apply bool
	// Batch is set for one of several runs that a command starts.
	Batch *Batch
	// Row is the run's place in a stored batch, and Revision the work that it goes on from.
	Row      *engine.Row
	Revision *engine.Revision
	// Branch, if set, takes the place of HEAD for a target with no ref.
	Branch string
	// From, if set, takes the place of target.ref. Its Commit and Onto count.
	From *engine.Pin
	// Submitted, if set, is when the run was asked for. A deadline by the clock counts from then.
	Submitted time.Time
	// Until, if set, is a deadline beside the contract's own.
	Until time.Time
	// NotifyAt is a file to create whenever the run changes.
	NotifyAt string
	// BeforeGrading, if set, holds each claim back while nothing of it is in the target yet.
	BeforeGrading func(context.Context)
}

func (s Start) deadline(c *contract.Contract, now time.Time) time.Time {
	if c.Limits.Deadline.IsClock() && !s.Submitted.IsZero() {
		now = s.Submitted.Local()
	}
	own := c.Limits.Deadline.From(now)
	if own.IsZero() || !s.Until.IsZero() && s.Until.Before(own) {
		return s.Until
	}
	return own
}

// Run runs a contract, or continues its run, until it ends, has to wait, or ctx is done.
func (r *Runner) Run(ctx context.Context, c *contract.Contract, start Start) (*receipt.Receipt, error) {
	if err := r.machine.CanRun(c); err != nil {
		return nil, err
	}
	dir, err := r.folderFor(c, start)
	if err != nil {
		return nil, err
	}
	f, err := r.Store.Claim(dir, store.Patience)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	if err := r.makeRoom(f, c, start.NoResume); err != nil {
		return nil, err
	}
	if start.NotifyAt != "" {
		if err := f.NotifyAt(start.NotifyAt); err != nil {
			return nil, err
		}
	}
	s := r.newSession(f, c)
	s.beforeGrading = start.BeforeGrading
	defer s.site.Plugins.Close()
	if f.Run == nil {
		if first := c.Nodes[0]; first.Queue == "" {
			s.site.Plugins.Prepare(first.Executor)
		}
		err = s.begin(ctx, start)
	} else {
		err = s.again(ctx, start.Apply)
	}
	if err != nil {
		return nil, err
	}
	return s.drive(ctx)
}

func (r *Runner) folderFor(c *contract.Contract, start Start) (string, error) {
	dir := cmp.Or(start.Dir, c.Bound.RunDir)
	if dir == "" && c.Limits.Resume && !start.NoResume {
		dir = r.Store.Unfinished(c)
	}
	if dir == "" {
		return r.Store.Reserve(c, start.Row)
	}
	dir, err := filepath.Abs(dir)
	if err != nil {
		return "", err
	}
	return dir, os.MkdirAll(dir, 0o700)
}

// makeRoom loads the run in the folder if the contract continues it, and otherwise moves it aside.
func (r *Runner) makeRoom(f *store.Folder, c *contract.Contract, noResume bool) error {
	err := f.Load()
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil && noResume:
		return f.Retire()
	case err != nil:
		return err
	}
	was := f.Run.Contract
	isSameSpec := c.Generic() && was.Generic() && was.ID == c.ID
	switch {
	case noResume:
	case isSameSpec && was.Goal.Hash != c.Goal.Hash:
		next := shellword.Join("tau-run", "run", c.Bound.Path, "--no-resume")
		return problem.New(problem.Blocked, "goal_hash_mismatch", next, "the run in %s has another goal, and a run's goal never changes", f.Dir)
	case isSameSpec, c.Limits.Resume && !f.Run.Over() && c.AsksTheSameAs(was):
		return nil
	}
	if _, err := r.recover(f); err != nil {
		return err
	}
	if store.IsUnsealed(f.Dir) {
		if _, err := f.Seal(); err != nil {
			return err
		}
	}
	return f.Retire()
}

// begin writes the run's first event.
func (s *session) begin(ctx context.Context, start Start) (err error) {
	c := s.site.Contract
	now := time.Now()
	first := engine.Event{
		Type:       engine.RunStarted,
		Time:       now,
		Format:     engine.Format,
		RunID:      s.folder.NewID(c, start.Row),
		Contract:   c,
		Apply:      start.Apply,
		Deadline:   start.deadline(c, now).UTC(),
		Row:        start.Row,
		Revision:   start.Revision,
		Unconfined: s.runner.machine.SandboxIsOff(),
		Searches:   s.runner.searcher() != "",
	}
	first.Target, err = pin(ctx, s.site, first.RunID, start)
	if err == nil {
		first.Snapshot, err = checkout{s.site}.snapshot(ctx)
	}
	if err != nil {
		s.folder.Abandon()
		return err
	}
	return s.folder.Begin(first)
}

// again continues a run because its file is run again. That may be cron's doing, so it is no person's go-ahead.
func (s *session) again(ctx context.Context, apply bool) error {
	if _, err := s.runner.recover(s.folder); err != nil {
		return err
	}
	if c := s.site.Contract; c.Generic() {
		amended := engine.Event{
			Type:     engine.ContractAmended,
			Contract: c,
			Deadline: c.Limits.Deadline.From(time.Now()).UTC(),
		}
		if err := s.folder.Admit(s.folder.Run.ID, amended); err != nil {
			return err
		}
	}
	return s.resume(ctx, Resume{Apply: apply})
}
