package runner

import (
	"errors"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"

	"github.com/tau-run/tau-run/internal/home"
	"github.com/tau-run/tau-run/internal/problem"
	"github.com/tau-run/tau-run/pkg/runner/engine"
	"github.com/tau-run/tau-run/pkg/runner/journal"
	"github.com/tau-run/tau-run/pkg/runner/receipt"
)

// Alive reports whether a process holds the lock of the run in dir.
func Alive(dir string) bool {
	lock := flock.New(filepath.Join(dir, home.LockName), flock.SetFlag(os.O_RDONLY))
	defer lock.Close()
	free, err := lock.TryRLock()
	return err == nil && !free
}

// Inspect reads a run from its journal, and changes nothing. The receipt is the signed one if that agrees.
func Inspect(dir string) (*receipt.Receipt, *engine.Run, error) {
	alive := Alive(dir)
	run, head, sealed, err := replay(dir)
	if errors.Is(err, journal.ErrEmpty) {
		err = problem.New(problem.Invalid, "run_not_found", "run the contract again", "the run in %s never started", dir)
	}
	if err != nil {
		return nil, nil, err
	}
	r := receipt.Of(run, head, dir, alive || Alive(dir))
	if sealed != nil && sealed.Differs(r) == "" {
		return sealed, run, nil
	}
	return r, run, nil
}

// Glance is Inspect for long lists: it takes an intact receipt at its word if the journal has not grown.
func Glance(dir string) (*receipt.Receipt, error) {
	if r, err := receipt.Read(dir); err == nil && r.Intact() {
		if info, err := os.Stat(filepath.Join(dir, journal.Name)); err == nil && info.Size() == r.Journal.Bytes {
			return r, nil
		}
	}
	r, _, err := Inspect(dir)
	return r, err
}
