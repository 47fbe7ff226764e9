package store

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"github.com/tau-run/tau-run/internal/base/digest"
	"github.com/tau-run/tau-run/internal/base/durable"
	"github.com/tau-run/tau-run/internal/base/parallel"
	"github.com/tau-run/tau-run/internal/base/problem"
	"github.com/tau-run/tau-run/internal/base/shellword"
	"github.com/tau-run/tau-run/pkg/runner/engine"
	"github.com/tau-run/tau-run/pkg/runner/journal"
	"github.com/tau-run/tau-run/pkg/runner/receipt"
	"github.com/tau-run/tau-run/pkg/runner/scratch"
)

// Folder is a run's folder, locked for writing.
type Folder struct {
	Dir string
	// Run is nil until the first event.
	Run *engine.Run
	// Temp is the temporary space that goes with the folder.
	Temp *scratch.Space

	store   Store
	lock    *flock.Flock
	journal *journal.Writer
	// unsealed is set once this process has added an event.
	unsealed bool
}

// Claim locks a folder, and reads nothing.
func (s Store) Claim(dir string, patience time.Duration) (*Folder, error) {
	real, err := filepath.EvalSymlinks(dir)
	if err != nil {
		return nil, err
	}
	lock := flock.New(filepath.Join(dir, lockName))
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	_, err = lock.TryLockContext(ctx, lockPoll)
	if errors.Is(err, context.DeadlineExceeded) {
		return nil, problem.New(problem.NotReady, Active, shellword.Join("tau-run", "status", dir), "another process is running the run in %s", dir)
	}
	if err != nil {
		return nil, err
	}
	temp := scratch.New(s.Home, digest.Of([]byte(real)).Short(12))
	return &Folder{Dir: dir, Temp: temp, store: s, lock: lock}, nil
}

// Open locks a run and reads it.
func (s Store) Open(dir string, patience time.Duration) (*Folder, error) {
	f, err := s.Claim(dir, patience)
	if err != nil {
		return nil, err
	}
	if err := f.Load(); err != nil {
		f.Close()
		return nil, err
	}
	return f, nil
}

// Load reads the run. Its error is fs.ErrNotExist if there is none.
func (f *Folder) Load() error {
	run, head, _, err := replay(f.Dir)
	if errors.Is(err, journal.ErrEmpty) {
		return fmt.Errorf("%w: %w", err, fs.ErrNotExist)
	}
	if err != nil {
		return err
	}
	f.Run = run
	f.journal, err = journal.Open(filepath.Join(f.Dir, journal.Name), head)
	return err
}

// Begin starts a run with its first event.
func (f *Folder) Begin(first engine.Event) (err error) {
	f.journal, err = journal.Open(filepath.Join(f.Dir, journal.Name), journal.Head{})
	if err != nil {
		return err
	}
	return f.Admit(first.RunID, first)
}

// Admit stores the contract of an event as it was read, and then records the event.
func (f *Folder) Admit(runID string, e engine.Event) error {
	c := e.Contract
	if link := c.Bound.EventsLink; link != "" && os.MkdirAll(filepath.Dir(link), 0o700) == nil {
		_ = os.Symlink(filepath.Join(f.Dir, journal.Name), link) // A file that is there stays.
	}
	if err := receipt.WriteInitialChart(c, f.Dir); err != nil {
		return err
	}
	if err := parallel.All(
		func() error { return durable.WriteFile(filepath.Join(f.Dir, c.AdmittedName()), c.Bound.Raw) },
		f.syncOwnName,
	); err != nil {
		return err
	}
	if err := f.store.link(runID, f.Dir); err != nil {
		return err
	}
	return f.Note(e)
}

// syncOwnName makes a new folder's entry durable. A folder of the user's choice may lie in one that cannot be read.
func (f *Folder) syncOwnName() error {
	if err := durable.Sync(filepath.Dir(f.Dir)); !errors.Is(err, fs.ErrPermission) {
		return err
	}
	return nil
}

// Abandon removes a folder in which no run could begin, unless it holds something else.
func (f *Folder) Abandon() {
	_ = os.Remove(f.lock.Path())
	_ = os.Remove(f.Dir)
}

// Record applies an event and appends it. Its effects must wait for Sync.
func (f *Folder) Record(e engine.Event) (effects []engine.Effect, err error) {
	if e.Time.IsZero() {
		e.Time = time.Now()
	}
	e.Time = e.Time.UTC()
	err = f.journal.Append(e, func(stored engine.Event) (err error) {
		if f.Run == nil {
			f.Run, err = engine.New(stored)
			return err
		}
		effects, err = f.Run.Apply(stored)
		return err
	})
	if err != nil || f.unsealed {
		return effects, err
	}
	return effects, f.unseal()
}

// Note is Record for an event that has no effect.
func (f *Folder) Note(e engine.Event) error {
	_, err := f.Record(e)
	return err
}

// Sync makes the recorded events durable.
func (f *Folder) Sync() error { return f.journal.Sync() }

// Length counts the recorded events.
func (f *Folder) Length() int { return f.journal.Head().Length }

// Touch makes the run the one that "last" names.
func (f *Folder) Touch() {
	now := time.Now()
	_ = os.Chtimes(f.lock.Path(), now, now) // Nothing else depends on it.
}

// Close gives the lock up.
func (f *Folder) Close() {
	if f.journal != nil {
		_ = f.journal.Close() // Whatever mattered has been synced.
	}
	_ = f.lock.Close()
}

// NotifyAt has a file created whenever the run changes, also by a later process.
func (f *Folder) NotifyAt(path string) error {
	link := filepath.Join(f.Dir, inboxLinkName)
	_ = os.Remove(link)
	return os.Symlink(path, link)
}

// notify comes before the run changes, so that a crash cannot lose the news.
func (f *Folder) notify() {
	path, err := os.Readlink(filepath.Join(f.Dir, inboxLinkName))
	if err != nil {
		return
	}
	// If it is there already, or its inbox is gone, there is nobody to tell.
	if made, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600); err == nil {
		_ = made.Close()
		_ = durable.Sync(filepath.Dir(path))
	}
}
