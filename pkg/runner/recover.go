package runner

import (
	"context"
	"os"

	"github.com/tau-run/tau-run/internal/base/durable"
	"github.com/tau-run/tau-run/pkg/runner/attempt"
	"github.com/tau-run/tau-run/pkg/runner/engine"
	"github.com/tau-run/tau-run/pkg/runner/host"
	"github.com/tau-run/tau-run/pkg/runner/store"
)

// recover clears away what a runner that died has left, and reports whether one did.
func (r *Runner) recover(f *store.Folder) (died bool, err error) {
	if f.Run.Stopped() {
		return false, nil
	}
	if err := r.clearAway(f); err != nil {
		return true, err
	}
	return true, f.Note(engine.Event{Type: engine.RunInterrupted})
}

// clearAway ends the processes of a run whose runner has died, keeps what its attempts had written, and removes the rest.
func (r *Runner) clearAway(f *store.Folder) error {
	host.Sweep(r.Environ, f.Temp.Tag())
	if f.Run != nil {
		var unfinished []attempt.Unfinished
		for _, a := range f.Run.History {
			if a.Ended.IsZero() {
				unfinished = append(unfinished, attempt.Unfinished{Node: a.Task.Node.Node, Dir: a.Dir()})
			}
		}
		site := attempt.NewSite(r.machine, f.Run.Contract, f.Dir, f.Temp)
		if f.Run.Target != nil {
			site.Origin = f.Run.Target.Commit
		}
		if err := site.Salvage(context.Background(), unfinished); err != nil {
			return err
		}
	}
	return f.Temp.Remove()
}

// Clear ends a leftover's processes, keeps the work in its workspaces and removes its folder, unless its run has come back to life.
func (r *Runner) Clear(l store.Leftover) error {
	if _, err := os.Stat(l.RunDir); err == nil {
		f, err := r.Store.Claim(l.RunDir, store.Patience)
		if err != nil {
			return err
		}
		defer f.Close()
		_ = f.Load() // A worker's folder, or that of a run which never started, has no journal.
		if err := r.clearAway(f); err != nil {
			return err
		}
	}
	host.Sweep(r.Environ, l.Tag)
	return durable.RemoveAll(l.Dir)
}
