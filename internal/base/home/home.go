// Package home is the layout of $TAU_HOME.
package home

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/tau-run/tau-run/internal/base/problem"
	"github.com/tau-run/tau-run/pkg/runner/journal"
)

// LockName is the file in a run's folder whose lock says that the run is alive.
// Its time is that of the last start or resume.
const LockName = "lock"

// Home is the folder that holds tau-run's state.
type Home string

// Locate returns the home that the environment names. It creates nothing.
func Locate() (Home, error) {
	dir := os.Getenv("TAU_HOME")
	if dir == "" {
		user, err := os.UserHomeDir()
		if err != nil && os.Getenv("XDG_STATE_HOME") == "" {
			return "", problem.New(problem.Broken, "no_home", "set TAU_HOME", "there is nowhere to keep runs: %v", err)
		}
		dir = filepath.Join(cmp.Or(os.Getenv("XDG_STATE_HOME"), filepath.Join(user, ".local", "state")), "tau-run")
	}
	dir, err := filepath.Abs(dir)
	return Home(dir), err
}

// Path is a place in the home.
func (h Home) Path(parts ...string) string { return filepath.Join(string(h), filepath.Join(parts...)) }

// Make creates a private folder in the home, and returns its path.
func (h Home) Make(parts ...string) (string, error) {
	return h.Path(parts...), os.MkdirAll(h.Path(parts...), 0o700)
}

// Run is an entry of runs/.
type Run struct {
	Name, Dir string
	Started   time.Time
	// Changed is when its journal last grew.
	Changed time.Time
}

var (
	firstRunID  = regexp.MustCompile(`"run_id":"([^"]+)"`)
	finalStatus = regexp.MustCompile(`\n  "status": "(PASS|BLOCKED|CANCELLED)"`)
)

func startOf(path string) []byte {
	start := make([]byte, 400)
	if f, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0); err == nil {
		defer f.Close()
		_, _ = f.Read(start)
	}
	return start
}

// RunDir follows an entry of runs/. current is false for a link to a folder that another run has since taken.
func (h Home) RunDir(name string) (dir string, current bool) {
	dir, err := os.Readlink(h.Path("runs", name))
	if err != nil {
		return h.Path("runs", name), true
	}
	id := firstRunID.FindSubmatch(startOf(filepath.Join(dir, journal.Name)))
	return dir, id == nil || strings.HasPrefix(name+"-", string(id[1])+"-")
}

// SeemsOver reports whether a run's receipt says that it has ended. It is a quick way to leave runs out of a list, and no check.
func (r Run) SeemsOver() bool {
	return finalStatus.Match(startOf(filepath.Join(r.Dir, "dag-receipt.json")))
}

// Runs lists the runs whose names start with prefix, the latest first.
func (h Home) Runs(prefix string) ([]Run, error) {
	entries, err := os.ReadDir(h.Path("runs"))
	if err != nil && !errors.Is(err, os.ErrNotExist) {
		return nil, err
	}
	var runs []Run
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), prefix) {
			continue
		}
		dir, current := h.RunDir(entry.Name())
		events, err := os.Stat(filepath.Join(dir, journal.Name))
		if err != nil || !current {
			continue
		}
		run := Run{entry.Name(), dir, events.ModTime(), events.ModTime()}
		if lock, err := os.Stat(filepath.Join(dir, LockName)); err == nil {
			run.Started = lock.ModTime()
		}
		runs = append(runs, run)
	}
	slices.SortFunc(runs, func(a, b Run) int { return cmp.Or(b.Started.Compare(a.Started), cmp.Compare(b.Name, a.Name)) })
	return runs, nil
}

// FindRun returns the folder of a run id, a unique prefix or last part of one, "last" or a run's folder.
func (h Home) FindRun(ref string) (string, error) {
	if _, err := os.Stat(filepath.Join(ref, journal.Name)); err == nil && ref != "" {
		return filepath.Abs(ref)
	}
	prefix := ref
	if ref == "last" {
		prefix = ""
	}
	runs, err := h.Runs(prefix)
	if err != nil {
		return "", err
	}
	if len(runs) == 0 { // the runs of a batch differ only in their last part
		runs, _ = h.Runs("")
		runs = slices.DeleteFunc(runs, func(run Run) bool { return !strings.HasSuffix(run.Name, "-"+ref) })
	}
	if i := slices.IndexFunc(runs, func(run Run) bool { return run.Name == ref }); i >= 0 {
		return runs[i].Dir, nil
	}
	switch {
	case len(runs) == 0 || ref == "":
		return "", problem.New(problem.Invalid, "run_not_found", "tau-run status", "there is no run %q", ref)
	case len(runs) > 1 && ref != "last":
		return "", problem.New(problem.Invalid, "run_ambiguous", "tau-run status "+runs[0].Name,
			"%d runs match %q, such as %s and %s", len(runs), ref, runs[0].Name, runs[1].Name)
	}
	return runs[0].Dir, nil
}
