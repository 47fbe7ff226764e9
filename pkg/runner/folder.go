package runner

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"github.com/tau-run/tau-run/internal/base/digest"
	"github.com/tau-run/tau-run/internal/base/durable"
	"github.com/tau-run/tau-run/internal/base/home"
	"github.com/tau-run/tau-run/internal/base/problem"
	"github.com/tau-run/tau-run/internal/base/shellword"
	"github.com/tau-run/tau-run/pkg/runner/engine"
	"github.com/tau-run/tau-run/pkg/runner/host"
	"github.com/tau-run/tau-run/pkg/runner/journal"
	"github.com/tau-run/tau-run/pkg/runner/receipt"
)

// lockPatience outlasts a reader that holds the lock for an instant to see if the run is alive.
const lockPatience = 500 * time.Millisecond

// DoorbellName is a link, in the folder of a run from an inbox, to a file that is created whenever the run changes.
const DoorbellName = "doorbell"

// RunActive is the code of a run whose lock another process holds.
const RunActive = "run_active"

// folder is a run's folder, locked for writing.
type folder struct {
	home    home.Home
	dir     string
	lock    *flock.Flock
	journal *journal.Writer
	// run is nil until the first event.
	run *engine.Run
	// key tells this folder's processes and temporary files from those of every other run.
	key      string
	unsealed bool
	// salvage keeps the work in the workspaces that a dead runner has left.
	salvage func(*folder) error
}

func (r *Runner) claim(dir string, patience time.Duration) (*folder, error) {
	real, err := filepath.EvalSymlinks(dir)
	if err != nil {
		return nil, err
	}
	f := &folder{home: r.Home, dir: dir, lock: flock.New(filepath.Join(dir, home.LockName)), key: digest.Of([]byte(real))[:12]}
	f.salvage = r.salvage
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	if _, err := f.lock.TryLockContext(ctx, 5*time.Millisecond); errors.Is(err, context.DeadlineExceeded) {
		return nil, problem.New(problem.NotReady, RunActive, shellword.Join("tau-run", "status", dir), "another process is running the run in %s", dir)
	} else if err != nil {
		return nil, err
	}
	return f, nil
}

// open locks a run and reads it.
func (r *Runner) open(dir string, patience time.Duration) (*folder, error) {
	f, err := r.claim(dir, patience)
	if err != nil {
		return nil, err
	}
	if err := f.load(); err != nil {
		f.close()
		return nil, err
	}
	return f, nil
}

func (f *folder) load() error {
	run, head, _, err := replay(f.dir)
	if err == nil {
		f.run = run
		f.journal, err = journal.Open(filepath.Join(f.dir, journal.Name), head)
	}
	return err
}

// replay reads a run, and the receipt that seals it if that is up to date.
func replay(dir string) (*engine.Run, journal.Head, *receipt.Receipt, error) {
	sealed, err := receipt.Read(dir)
	if err != nil || !sealed.Intact() {
		sealed = nil
	}
	passed := sealed == nil
	run, head, err := journal.Replay(dir, func(h journal.Head) { passed = passed || h == sealed.Journal })
	_, damaged := errors.AsType[*journal.DamageError](err)
	if !passed && (err == nil || errors.Is(err, journal.ErrEmpty)) {
		damaged, err = true, fmt.Errorf("it no longer holds the %d events that the receipt seals", sealed.Journal.Length)
	}
	if damaged {
		return nil, head, nil, problem.New(problem.Broken, "journal_damaged",
			"restore the run's folder from a copy, or run the contract again with --no-resume", "the journal in %s is damaged: %v", dir, err)
	}
	if sealed != nil && sealed.Journal != head {
		sealed = nil
	}
	return run, head, sealed, err
}

// record applies an event and appends it. Its effects must wait for sync.
func (f *folder) record(e engine.Event) (effects []engine.Effect, err error) {
	if e.Time.IsZero() {
		e.Time = time.Now()
	}
	e.Time = e.Time.UTC()
	err = f.journal.Append(e, func(e engine.Event) (err error) {
		if f.run == nil {
			f.run, err = engine.New(e)
		} else {
			effects, err = f.run.Apply(e)
		}
		return err
	})
	if err == nil && !f.unsealed {
		f.unsealed = true
		f.ring()
		// A receipt must never say PASS of a run that has moved on.
		if err = os.Remove(filepath.Join(f.dir, receipt.Name)); errors.Is(err, os.ErrNotExist) {
			err = nil
		}
	}
	return effects, err
}

func (f *folder) note(e engine.Event) error {
	_, err := f.record(e)
	return err
}

func (f *folder) temp(parts ...string) string {
	return f.home.Path(append([]string{"tmp", f.key}, parts...)...)
}

// ownTemp lets whoever finds the temporary folder tell whose it is.
func (f *folder) ownTemp() error {
	_ = os.Remove(f.temp(ownerName))
	return os.Symlink(f.dir, f.temp(ownerName))
}

// recover clears away what a runner that died has left, and reports whether one did.
func (f *folder) recover() (bool, error) {
	if f.run.Stopped() {
		return false, nil
	}
	host.Sweep(f.key + "/")
	if err := f.salvage(f); err != nil {
		return true, err
	}
	return true, errors.Join(f.removeTemp(), f.note(engine.Event{Type: engine.RunInterrupted}))
}

// seal signs off: the journal first, then all that derives from it, and the receipt last.
func (f *folder) seal() (*receipt.Receipt, error) {
	if !f.run.Stopped() {
		if err := f.note(engine.Event{Type: engine.RunStopped}); err != nil {
			return nil, err
		}
	}
	if err := f.journal.Sync(); err != nil {
		return nil, err
	}
	key, err := receipt.SigningKey(f.home.Path("keys"))
	if err != nil {
		return nil, err
	}
	r := receipt.Of(f.run, f.journal.Head(), f.dir, false)
	r.Sign(key)
	errs := []error{
		receipt.WriteResults(f.run, f.dir),
		os.WriteFile(filepath.Join(f.dir, receipt.InitialChartName), []byte(receipt.Chart(f.run.Contract, nil)), 0o600),
		os.WriteFile(filepath.Join(f.dir, receipt.FinalChartName), []byte(receipt.Chart(f.run.Contract, r)), 0o600),
	}
	for _, a := range f.run.History {
		if info, err := os.Stat(filepath.Join(f.dir, a.Dir(), receipt.NodeReceiptName)); a.Result != nil && (err != nil || info.Size() == 0) {
			errs = append(errs, receipt.NodeReceiptWriter(f.run, f.dir, a)())
		}
	}
	for _, a := range f.run.History {
		if n := f.run.Node(a.Task.Node.ID); n == a.Task.Node && a == a.Task.Latest {
			errs = append(errs, receipt.WriteSkillFiles(f.run, f.dir, a))
		}
	}
	for _, t := range f.run.Owing() {
		errs = append(errs, receipt.WriteCourseCorrection(f.run, f.dir, t))
	}
	if err := errors.Join(errs...); err != nil {
		return nil, err
	}
	return r, durable.WriteFile(filepath.Join(f.dir, receipt.Name), r.Text())
}

func (f *folder) close() {
	if f.journal != nil {
		_ = f.journal.Close() // whatever mattered has been synced
	}
	_ = f.lock.Close()
}

// ring tells the inbox before the run changes, so that a crash cannot lose the news.
func (f *folder) ring() {
	if bell, err := os.Readlink(filepath.Join(f.dir, DoorbellName)); err == nil {
		if rung, err := os.OpenFile(bell, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600); err == nil {
			_ = rung.Close()
			_ = durable.Sync(filepath.Dir(bell))
		}
	}
}
