package store

import (
	"errors"
	"os"
	"path/filepath"
	"time"

	"github.com/tau-run/tau-run/internal/base/durable"
	"github.com/tau-run/tau-run/pkg/runner/engine"
	"github.com/tau-run/tau-run/pkg/runner/journal"
	"github.com/tau-run/tau-run/pkg/runner/receipt"
)

// Retire moves the run that is in the folder to previous/, to make room for a new one.
func (f *Folder) Retire() error {
	previous := filepath.Join(f.Dir, PreviousDir)
	if err := os.MkdirAll(previous, 0o700); err != nil {
		return err
	}
	aside, err := os.MkdirTemp(previous, time.Now().UTC().Format(stampFormat)+"-")
	if err != nil {
		return err
	}
	run, _, _ := journal.Replay(f.Dir, nil) // What can be read of a damaged one is moved too.
	for _, name := range filesOf(run) {
		if err := moveIfThere(filepath.Join(f.Dir, name), filepath.Join(aside, name)); err != nil {
			return err
		}
	}
	if f.journal != nil {
		_ = f.journal.Close()
	}
	f.Run = nil
	f.journal = nil
	f.unsealed = false
	// The name of a generic spec's run goes to the new one.
	if run == nil || run.Contract.Generic() {
		return nil
	}
	link := f.store.Home.Path("runs", run.ID)
	if target, _ := os.Readlink(link); target == f.Dir {
		_ = os.Remove(link)
	}
	return f.store.link(run.ID, aside)
}

// filesOf ends with the journal, so that a crash on the way leaves the move to be made again.
func filesOf(run *engine.Run) []string {
	names := []string{receipt.Name, receipt.InitialChartName, receipt.FinalChartName, receipt.CorrectionsDir, AuditDir, inboxLinkName, unsealedName}
	if run != nil {
		names = append(names, run.Contract.AdmittedName())
		names = append(names, receipt.Exported(run)...)
		for _, a := range run.History {
			names = append(names, a.Dir())
		}
	}
	return append(names, journal.Name)
}

func moveIfThere(from, to string) error {
	if !durable.Exists(from) {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(to), 0o700); err != nil {
		return err
	}
	return os.Rename(from, to)
}

// Remove deletes a run that is over, or a folder in which none ever started.
func (s Store) Remove(dir string) error {
	f, err := s.Claim(dir, Patience)
	if err != nil {
		return err
	}
	defer f.Close()
	if !NeverStarted(dir) {
		if err := f.Load(); err != nil {
			return err
		}
		if !f.Run.Over() {
			return errors.New("the run is no longer finished")
		}
	}
	// It is moved first, so that a crash leaves no half of a run to be taken for tampering.
	tmp, err := s.Home.Make("tmp")
	if err != nil {
		return err
	}
	aside := filepath.Join(tmp, "pruned-"+filepath.Base(f.Temp.Path()))
	if err := os.Rename(dir, aside); err != nil {
		return err
	}
	return durable.RemoveAll(aside)
}
