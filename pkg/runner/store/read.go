package store

import (
	"crypto/ed25519"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/tau-run/tau-run/internal/base/durable"
	"github.com/tau-run/tau-run/internal/base/problem"
	"github.com/tau-run/tau-run/internal/base/shellword"
	"github.com/tau-run/tau-run/pkg/runner/engine"
	"github.com/tau-run/tau-run/pkg/runner/journal"
	"github.com/tau-run/tau-run/pkg/runner/receipt"
)

const (
	// Patience outlasts a process that holds a run's lock only to look, or to record a decision.
	Patience = 500 * time.Millisecond
	lockPoll = 5 * time.Millisecond
	// sealPatience is how long a reader waits for the receipt of a run that has stopped, and is still in its writer's hands.
	sealPatience = 10 * time.Second
)

// Alive reports whether a process holds the lock of the run in dir.
func Alive(dir string) bool {
	lock := flock.New(filepath.Join(dir, lockName), flock.SetFlag(os.O_RDONLY))
	defer lock.Close()
	free, err := lock.TryRLock()
	return err == nil && !free
}

// AwaitIdle outwaits a process that only records a decision, and reports whether the run is then free.
func AwaitIdle(dir string) bool { return awaitIdle(dir, Patience) }

func awaitIdle(dir string, patience time.Duration) bool {
	giveUp := time.Now().Add(patience)
	for Alive(dir) {
		if time.Now().After(giveUp) {
			return false
		}
		time.Sleep(lockPoll)
	}
	return true
}

// Read returns a run as its journal gives it, and changes nothing. The receipt is the signed one if that agrees.
func Read(dir string) (*receipt.Receipt, *engine.Run, error) {
	alive := Alive(dir)
	run, head, sealed, err := replay(dir)
	if errors.Is(err, journal.ErrEmpty) {
		err = problem.New(problem.Invalid, NotFound, "run the contract again", "the run in %s never started", dir)
	}
	if err != nil {
		return nil, nil, err
	}
	derived := receipt.Of(run, head, dir, alive || Alive(dir))
	if sealed != nil && sealed.Differs(derived) == "" {
		return sealed, run, nil
	}
	return derived, run, nil
}

// Moment is a run as it was just after one of its events.
type Moment struct {
	Event   engine.Event
	Run     *engine.Run
	Receipt *receipt.Receipt
}

// ReadAt returns a run as it was after so many events.
func ReadAt(dir string, length int) (m Moment, err error) {
	_, err = journal.Read(filepath.Join(dir, journal.Name), func(e engine.Event, head journal.Head) (err error) {
		if head.Length > length {
			return nil
		}
		m.Run, err = journal.Fold(m.Run, e)
		if err == nil && head.Length == length {
			m.Event = e
			m.Receipt = receipt.Of(m.Run, head, dir, true)
		}
		return err
	})
	return m, err
}

// replay reads a run, and the receipt that seals it if that is up to date.
func replay(dir string) (*engine.Run, journal.Head, *receipt.Receipt, error) {
	sealed, err := receipt.Read(dir)
	if err != nil || !sealed.Intact() {
		sealed = nil
	}
	reachedSeal := sealed == nil
	run, head, err := journal.Replay(dir, func(h journal.Head) { reachedSeal = reachedSeal || h == sealed.Journal })
	_, damaged := errors.AsType[*journal.DamageError](err)
	if !reachedSeal && (err == nil || errors.Is(err, journal.ErrEmpty)) {
		damaged = true
		err = fmt.Errorf("it no longer holds the %d events that the receipt seals", sealed.Journal.Length)
	}
	if damaged {
		const next = "restore the run's folder from a copy, or run the contract again with --no-resume"
		return nil, head, nil, problem.New(problem.Broken, Damaged, next, "the journal in %s is damaged: %v", dir, err)
	}
	if sealed != nil && sealed.Journal != head {
		sealed = nil
	}
	return run, head, sealed, err
}

// Verify is Read for a run that verifies with this home's key.
func (s Store) Verify(dir string) (*receipt.Receipt, *engine.Run, error) {
	return VerifyWith(dir, s.PublicKey())
}

// VerifyWith is Read for a run that verifies with a key. A run that another process is changing is not taken for one that was tampered with.
func VerifyWith(dir string, key ed25519.PublicKey) (*receipt.Receipt, *engine.Run, error) {
	for giveUp := time.Now().Add(sealPatience); ; {
		before := Version(dir)
		sealed, run, err := receipt.Verify(dir, key)
		if err == nil {
			return sealed, run, nil
		}
		if !Alive(dir) && Version(dir) == before {
			return nil, nil, err
		}
		state, _, unread := Read(dir)
		if unread != nil {
			return nil, nil, err
		}
		if state.Status == engine.Running || time.Now().After(giveUp) {
			next := shellword.Join("tau-run", "status", dir)
			return nil, nil, problem.New(problem.Blocked, receipt.Missing, next, "the run has no receipt yet: it is running")
		}
		time.Sleep(lockPoll)
	}
}

// Version changes whenever what Read gives can.
func Version(dir string) string {
	var version strings.Builder
	for _, name := range []string{journal.Name, receipt.Name} {
		if info, err := os.Stat(filepath.Join(dir, name)); err == nil {
			fmt.Fprint(&version, info.Size(), info.ModTime().UnixNano(), " ")
		}
	}
	return fmt.Sprint(version.String(), Alive(dir))
}

// Head identifies the journal in dir. It is "" if no run has started there.
func Head(dir string) string {
	last, err := journal.Read(filepath.Join(dir, journal.Name), func(engine.Event, journal.Head) error { return nil })
	if _, damaged := errors.AsType[*journal.DamageError](err); damaged {
		return "damaged"
	}
	return last.Hash.String()
}

// HasMovedOn reports whether the run in dir is, or may be about to be, past a receipt.
func HasMovedOn(dir string, r *receipt.Receipt) bool {
	if Alive(dir) {
		return true
	}
	info, err := os.Stat(filepath.Join(dir, journal.Name))
	return err == nil && info.Size() != r.Journal.Bytes
}

// IsUnsealed reports whether a writer has added to the run and has not come to its receipt, as opposed to a receipt that was taken away.
func IsUnsealed(dir string) bool {
	return durable.Exists(filepath.Join(dir, unsealedName)) && !durable.Exists(filepath.Join(dir, receipt.Name))
}

// NeverStarted reports whether a folder has no event, and nothing that only comes after one.
func NeverStarted(dir string) bool {
	for _, name := range []string{receipt.Name, "nodes", PreviousDir} {
		if durable.Exists(filepath.Join(dir, name)) {
			return false
		}
	}
	return Head(dir) == ""
}

// IsFromInbox reports whether an inbox started the run in dir.
func IsFromInbox(dir string) bool { return durable.Exists(filepath.Join(dir, inboxLinkName)) }
