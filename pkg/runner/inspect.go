package runner

import (
	"errors"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"github.com/tau-run/tau-run/internal/base/home"
	"github.com/tau-run/tau-run/internal/base/problem"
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

// AwaitIdle outwaits a process that only records a decision, and reports whether the run is then free.
func AwaitIdle(dir string) bool {
	for giveUp := time.Now().Add(lockPatience); Alive(dir); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(giveUp) {
			return false
		}
	}
	return true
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

// Verified returns a run only if it verifies with this home's key.
func (r *Runner) Verified(dir string) (*receipt.Receipt, *engine.Run, error) {
	key, _ := receipt.ReadPublicKey(r.Home.Path("keys", receipt.PublicKeyName))
	sealed, err := receipt.Verify(dir, key)
	if err != nil {
		return nil, nil, err
	}
	run, head, err := journal.Replay(dir, nil)
	if err == nil && head != sealed.Journal {
		err = problem.New(problem.NotReady, RunActive, "try again", "the run in %s is changing", dir)
	}
	return sealed, run, err
}
