package store

import (
	"errors"
	"os"
	"path/filepath"

	"github.com/tau-run/tau-run/internal/base/durable"
	"github.com/tau-run/tau-run/pkg/runner/engine"
	"github.com/tau-run/tau-run/pkg/runner/receipt"
)

// unseal comes before the first new event is written. A receipt must never say PASS of a run that has moved on.
func (f *Folder) unseal() error {
	f.unsealed = true
	f.notify()
	if err := os.WriteFile(filepath.Join(f.Dir, unsealedName), nil, 0o600); err != nil {
		return err
	}
	return removeIfThere(filepath.Join(f.Dir, receipt.Name))
}

func removeIfThere(path string) error {
	if err := os.Remove(path); !errors.Is(err, os.ErrNotExist) {
		return err
	}
	return nil
}

// Seal signs off: the journal first, then all that derives from it, and the receipt last.
func (f *Folder) Seal() (*receipt.Receipt, error) {
	if !f.Run.Stopped() {
		if err := f.Note(engine.Event{Type: engine.RunStopped}); err != nil {
			return nil, err
		}
	}
	if err := f.Sync(); err != nil {
		return nil, err
	}
	key, err := f.store.SigningKey()
	if err != nil {
		return nil, err
	}
	r := receipt.Of(f.Run, f.journal.Head(), f.Dir, false)
	text, err := r.Sign(key)
	if err != nil {
		return nil, err
	}
	if err := receipt.WriteDerived(f.Run, f.Dir, r); err != nil {
		return nil, err
	}
	if err := durable.WriteFile(filepath.Join(f.Dir, receipt.Name), text); err != nil {
		return nil, err
	}
	f.unsealed = false
	return r, removeIfThere(filepath.Join(f.Dir, unsealedName))
}
