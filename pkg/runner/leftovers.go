package runner

import (
	"errors"
	"os"
	"path/filepath"
	"time"

	"github.com/tau-run/tau-run/internal/base/durable"
	"github.com/tau-run/tau-run/internal/base/process"
	"github.com/tau-run/tau-run/pkg/runner/host"
)

// ownerName is the link, in a run's temporary folder, to the run.
const ownerName = "run"

// Leftover is what a runner that died has left: its temporary folder, and perhaps processes.
type Leftover struct {
	Dir, RunDir string
	Processes   []int
	// Resumable is set if its run is unfinished, so that going on with it will clear this away.
	Resumable bool
}

func (l Leftover) tag() string { return filepath.Base(l.Dir) + "/" }

// Leftovers lists the temporary folders that no live run owns.
func (r *Runner) Leftovers() (all []Leftover, err error) {
	entries, err := os.ReadDir(r.Home.Path("tmp"))
	if errors.Is(err, os.ErrNotExist) {
		return nil, nil
	}
	for _, entry := range entries {
		l := Leftover{Dir: r.Home.Path("tmp", entry.Name())}
		l.RunDir, _ = os.Readlink(filepath.Join(l.Dir, ownerName))
		// A folder has no owner for an instant when it is made, and while it is being removed.
		if info, err := entry.Info(); err != nil || l.RunDir == "" && time.Since(info.ModTime()) < time.Minute || l.RunDir != "" && Alive(l.RunDir) {
			continue
		}
		if l.Processes = process.Find(l.tag(), 0); l.RunDir != "" {
			_, run, err := Inspect(l.RunDir)
			l.Resumable = err == nil && !run.Stopped()
		}
		if _, err := os.Stat(l.Dir); err == nil && (l.RunDir == "" || !Alive(l.RunDir)) {
			all = append(all, l)
		}
	}
	return all, err
}

// Clear ends a leftover's processes, keeps the work in its workspaces and removes its folder, unless its run has come back to life.
func (r *Runner) Clear(l Leftover) error {
	if _, err := os.Stat(l.RunDir); err != nil {
		host.Sweep(l.tag())
		return durable.RemoveAll(l.Dir)
	}
	f, err := r.claim(l.RunDir, lockPatience)
	if err != nil {
		return err
	}
	defer f.close()
	host.Sweep(l.tag())
	// A worker's folder, or that of a run which never started, has no journal.
	if f.load() == nil {
		if err := f.salvage(f); err != nil {
			return err
		}
	}
	if err := durable.RemoveAll(l.Dir); err != nil {
		return err
	}
	return f.removeTemp()
}

// Remove deletes a finished run from the home.
func (r *Runner) Remove(dir string) error {
	f, err := r.open(dir, lockPatience)
	if err != nil {
		return err
	}
	defer f.close()
	if !f.run.Over() {
		return errors.New("the run is no longer finished")
	}
	// Moved first, so that a crash leaves no half of a run to be taken for tampering.
	tmp, err := r.Home.Make("tmp")
	if err != nil {
		return err
	}
	aside := filepath.Join(tmp, "pruned-"+f.key)
	if err := os.Rename(dir, aside); err != nil {
		return err
	}
	return durable.RemoveAll(aside)
}
