package runner

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"time"

	"github.com/tau-run/tau-run/internal/base/durable"
	"github.com/tau-run/tau-run/internal/base/problem"
	"github.com/tau-run/tau-run/internal/base/shellword"
	"github.com/tau-run/tau-run/pkg/contract"
	"github.com/tau-run/tau-run/pkg/runner/engine"
	"github.com/tau-run/tau-run/pkg/runner/journal"
	"github.com/tau-run/tau-run/pkg/runner/receipt"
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
	// Doorbell is a file to create whenever the run changes.
	Doorbell string
	// BeforeGrading, if set, holds each claim back while nothing of it is in the target yet.
	BeforeGrading func(context.Context)
}

// Run runs a contract, or continues its run, until it ends, has to wait, or ctx is done.
func (r *Runner) Run(ctx context.Context, c *contract.Contract, start Start) (*receipt.Receipt, error) {
	dir := cmp.Or(start.Dir, c.Bound.RunDir)
	if dir == "" && c.Limits.Resume && !start.NoResume {
		dir = r.unfinished(c)
	}
	if err := r.canRun(c); err != nil {
		return nil, err
	}
	var err error
	if dir == "" {
		dir, err = r.Reserve(c)
	}
	if err == nil {
		dir, err = filepath.Abs(dir)
	}
	if err == nil {
		err = os.MkdirAll(dir, 0o700)
	}
	if err != nil {
		return nil, err
	}
	f, err := r.claim(dir, lockPatience)
	if err != nil {
		return nil, err
	}
	defer f.close()
	if err := f.makeRoom(c, start.NoResume); err != nil {
		return nil, err
	}
	if start.Doorbell != "" {
		_ = os.Remove(filepath.Join(dir, DoorbellName))
		if err := os.Symlink(start.Doorbell, filepath.Join(dir, DoorbellName)); err != nil {
			return nil, err
		}
	}
	s := r.newSession(f, c)
	s.beforeGrading = start.BeforeGrading
	s.batch = start.Batch
	if f.run == nil {
		err = s.begin(ctx, start.Apply)
	} else {
		err = s.again(ctx, start.Apply)
	}
	if err != nil {
		return nil, err
	}
	return s.drive(ctx)
}

// unfinished finds the folder of the run that the same file, unchanged, has left waiting or interrupted.
func (r *Runner) unfinished(c *contract.Contract) string {
	runs, _ := r.Home.Runs(idPrefix(c))
	for _, listed := range runs {
		if sealed, err := receipt.Read(listed.Dir); err == nil && sealed.Status != engine.Waiting && sealed.Status != engine.Interrupted {
			continue
		}
		if _, run, err := Inspect(listed.Dir); err == nil && !run.Over() && sameContract(run.Contract, c) {
			return listed.Dir
		}
	}
	return ""
}

// sameContract compares two readings. What is only derived from the file follows from its digest, and is left out.
func sameContract(a, b *contract.Contract) bool {
	other := *b
	other.Limits.SearchByDefault = a.Limits.SearchByDefault
	return bytes.Equal(contract.JSON(a), contract.JSON(&other))
}

// makeRoom loads the run in the folder if the contract continues it, and otherwise moves it aside.
func (f *folder) makeRoom(c *contract.Contract, noResume bool) error {
	err := f.load()
	switch {
	case errors.Is(err, os.ErrNotExist) || errors.Is(err, journal.ErrEmpty):
		return nil
	case err != nil && noResume:
		return f.retire()
	case err != nil:
		return err
	}
	was := f.run.Contract
	continues := c.Limits.Resume && !f.run.Over() && sameContract(was, c)
	if c.Generic() && was.Generic() && was.ID == c.ID && !noResume {
		if continues = true; was.Goal.Hash != c.Goal.Hash {
			return problem.New(problem.Blocked, "goal_hash_mismatch", shellword.Join("tau-run", "run", c.Bound.Path, "--no-resume"),
				"the run in %s has another goal, and a run's goal never changes", f.dir)
		}
	}
	if continues && !noResume {
		return nil
	}
	if died, err := f.recover(); err != nil {
		return err
	} else if died {
		if _, err := f.seal(); err != nil {
			return err
		}
	}
	return f.retire()
}

// begin writes the run's first event.
func (s *session) begin(ctx context.Context, apply bool) (err error) {
	c, now := s.contract, time.Now()
	first := engine.Event{
		Type: engine.RunStarted, Time: now, Format: engine.Format, RunID: newID(c), Contract: c, Apply: apply,
		Deadline: c.Limits.DeadlineFrom(now).UTC(), Unconfined: s.Settings.Sandbox == "off", Searches: s.hasSearch(),
	}
	if inHome := filepath.Dir(s.dir) == s.home.Path("runs"); c.Generic() {
		first.RunID = c.ID
	} else if _, err := os.Stat(filepath.Join(s.dir, "previous")); inHome && err != nil {
		first.RunID = filepath.Base(s.dir)
	}
	if first.Target, err = s.pin(ctx, first.RunID); err == nil {
		first.Snapshot, err = s.takeSnapshot(ctx)
	}
	if err != nil {
		_ = os.Remove(s.lock.Path())
		_ = os.Remove(s.dir) // only if it is empty
		return err
	}
	if s.journal, err = journal.Open(filepath.Join(s.dir, journal.Name), journal.Head{}); err != nil {
		return err
	}
	if err := errors.Join(s.admit(), s.list(first.RunID, s.dir)); err != nil {
		return err
	}
	return s.note(first)
}

// admit stores the contract as it was read.
func (s *session) admit() error {
	c := s.contract
	if link := c.Bound.EventsLink; link != "" && os.MkdirAll(filepath.Dir(link), 0o700) == nil {
		_ = os.Symlink(filepath.Join(s.dir, journal.Name), link) // a file that is there stays
	}
	return errors.Join(
		os.WriteFile(filepath.Join(s.dir, receipt.InitialChartName), []byte(receipt.Chart(c, nil)), 0o600),
		durable.WriteFile(filepath.Join(s.dir, receipt.AdmittedName(c)), c.Bound.Raw),
	)
}

// again continues a run because its file is run again. That may be cron's doing, so it is no person's go-ahead.
func (s *session) again(ctx context.Context, apply bool) error {
	if _, err := s.recover(); err != nil {
		return err
	}
	if c := s.contract; c.Generic() {
		amended := engine.Event{Type: engine.ContractAmended, Contract: c, Deadline: c.Limits.DeadlineFrom(time.Now()).UTC()}
		if err := errors.Join(s.admit(), s.list(s.run.ID, s.dir), s.note(amended)); err != nil {
			return err
		}
	}
	return s.resume(ctx, Resume{Apply: apply})
}

// Resume is what comes with the wish to go on.
type Resume struct {
	// GoAhead is a person's word that interrupted attempts may start again.
	GoAhead    bool
	Apply      bool
	Correction *engine.Correction
}

// Resume continues the run in dir. On a finished run it only writes the receipt and charts again.
func (r *Runner) Resume(ctx context.Context, dir string, how Resume) (*receipt.Receipt, error) {
	f, err := r.open(dir, lockPatience)
	if err != nil {
		return nil, err
	}
	defer f.close()
	if err := refuseOwnRun(f.run); err != nil {
		return nil, err
	}
	s := r.newSession(f, f.run.Contract)
	if how.Correction, err = s.checkCorrection(how.Correction); err != nil {
		return nil, err
	}
	if f.run.Over() && how.Correction == nil && (!how.GoAhead || len(f.run.LostToPlugins()) == 0) {
		return f.seal()
	}
	if _, err := f.recover(); err != nil {
		return nil, err
	}
	if err := r.canRun(s.contract); err != nil {
		return nil, err
	}
	if err := s.resume(ctx, how); err != nil {
		return nil, err
	}
	return s.drive(ctx)
}

func (s *session) resume(ctx context.Context, how Resume) (err error) {
	if err := s.openTarget(ctx); err != nil {
		return err
	}
	e := engine.Event{Type: engine.RunResumed, GoAhead: how.GoAhead, Apply: how.Apply, Correction: how.Correction, Unconfined: s.Settings.Sandbox == "off"}
	e.Searches = s.hasSearch()
	// What the run's own nodes changed must be judged, and put right, before the work tree is taken as it is now.
	if s.snapshot = s.run.Snapshot; !s.run.LeftClean {
		if alert, err := s.breach(ctx); err != nil {
			return err
		} else if alert != nil {
			alert.Message += ": put that back, then repair the node"
			return errors.Join(s.note(e), s.apply(engine.Event{Type: engine.RunHalted, Alert: alert}))
		}
	}
	if e.Snapshot, err = s.takeSnapshot(ctx); err != nil {
		return err
	}
	return s.note(e)
}
