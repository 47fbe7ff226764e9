package store

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/tau-run/tau-run/internal/base/lazy"
	"github.com/tau-run/tau-run/internal/base/parallel"
	"github.com/tau-run/tau-run/internal/base/problem"
	"github.com/tau-run/tau-run/pkg/contract"
	"github.com/tau-run/tau-run/pkg/runner/journal"
	"github.com/tau-run/tau-run/pkg/runner/receipt"
)

// Entry is one of runs/.
type Entry struct {
	Name, Dir string
	Started   time.Time
	// Changed is when its journal last grew.
	Changed time.Time

	journal FileStamp
}

// FileStamp changes with any write to a file, as no program can set a ctime.
type FileStamp struct {
	Inode         uint64
	Size, Changed int64
}

func stampOf(stat *unix.Stat_t) FileStamp { return FileStamp{stat.Ino, stat.Size, stat.Ctim.Nano()} }

// Stamp is that of a run's journal and receipt.
type Stamp [2]FileStamp

// Stamp returns the zero value if there is no receipt, or if a coarse clock might not tell the next write from the last.
func (r Entry) Stamp() Stamp {
	const coarsestTick = 2 * time.Second
	var sealed unix.Stat_t
	if unix.Stat(filepath.Join(r.Dir, receipt.Name), &sealed) != nil {
		return Stamp{}
	}
	if time.Since(time.Unix(0, max(r.journal.Changed, sealed.Ctim.Nano()))) < coarsestTick {
		return Stamp{}
	}
	return Stamp{r.journal, stampOf(&sealed)}
}

var (
	firstRunID  = lazy.Regexp(`"run_id":"([^"]+)"`)
	finalStatus = lazy.Regexp(`\n  "status": "(PASS|BLOCKED|CANCELLED)"`)
)

func startOf(path string) []byte {
	start := make([]byte, 400)
	if f, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0); err == nil {
		defer f.Close()
		_, _ = f.Read(start)
	}
	return start
}

// Dir follows an entry of runs/. current is false for a link to a folder that another run has since taken.
func (s Store) Dir(name string) (dir string, current bool) {
	dir, err := os.Readlink(s.Home.Path("runs", name))
	if err != nil {
		return s.Home.Path("runs", name), true
	}
	id := firstRunID.FindSubmatch(startOf(filepath.Join(dir, journal.Name)))
	return dir, id == nil || strings.HasPrefix(name+"-", string(id[1])+"-")
}

// SeemsOver reports whether a run's receipt says that it has ended. It is a quick way to leave runs out of a list, and no check.
func (r Entry) SeemsOver() bool {
	return finalStatus.Match(startOf(filepath.Join(r.Dir, receipt.Name)))
}

// List lists the runs whose names start with prefix, the latest first.
func (s Store) List(prefix string) ([]Entry, error) {
	return s.listWhere(func(name string) bool { return strings.HasPrefix(name, prefix) })
}

func (s Store) listWhere(matches func(name string) bool) ([]Entry, error) {
	entries, err := os.ReadDir(s.Home.Path("runs"))
	if err != nil && !errors.Is(err, os.ErrNotExist) {
		return nil, err
	}
	entries = slices.DeleteFunc(entries, func(entry os.DirEntry) bool { return !matches(entry.Name()) })
	runs := make([]Entry, len(entries))
	parallel.Each(len(entries), runtime.NumCPU(), func(i int) { runs[i] = s.entryOf(entries[i]) })
	runs = slices.DeleteFunc(runs, func(run Entry) bool { return run.Name == "" })
	slices.SortFunc(runs, func(a, b Entry) int { return cmp.Or(b.Started.Compare(a.Started), cmp.Compare(b.Name, a.Name)) })
	return runs, nil
}

// entryOf returns the zero value for what is no run.
func (s Store) entryOf(listed os.DirEntry) Entry {
	dir := s.Home.Path("runs", listed.Name())
	current := true
	if !listed.IsDir() {
		dir, current = s.Dir(listed.Name())
	}
	var events, lock unix.Stat_t
	if !current || unix.Stat(filepath.Join(dir, journal.Name), &events) != nil {
		return Entry{}
	}
	run := Entry{Name: listed.Name(), Dir: dir, Changed: time.Unix(events.Mtim.Unix()), journal: stampOf(&events)}
	run.Started = run.Changed
	if unix.Stat(filepath.Join(dir, lockName), &lock) == nil {
		run.Started = time.Unix(lock.Mtim.Unix())
	}
	return run
}

// Find returns the folder of a run id, a unique prefix or last part of one, "last" or a run's folder.
func (s Store) Find(ref string) (string, error) {
	if _, err := os.Stat(filepath.Join(ref, journal.Name)); err == nil && ref != "" {
		return filepath.Abs(ref)
	}
	// A whole last part, such as a row's id, says more than the start of another run's id.
	runs, err := s.listWhere(func(name string) bool { return ref == "last" || name == ref || strings.HasSuffix(name, "-"+ref) })
	if err == nil && len(runs) == 0 {
		runs, err = s.List(ref)
	}
	if err != nil {
		return "", err
	}
	if i := slices.IndexFunc(runs, func(run Entry) bool { return run.Name == ref }); i >= 0 {
		return runs[i].Dir, nil
	}
	switch {
	case len(runs) == 0 || ref == "":
		return "", problem.New(problem.Invalid, NotFound, "tau-run status", "there is no run %q", ref)
	case len(runs) > 1 && ref != "last":
		return "", problem.New(problem.Invalid, Ambiguous, "tau-run status "+runs[0].Name,
			"%d runs match %q, such as %s and %s", len(runs), ref, runs[0].Name, runs[1].Name)
	}
	return runs[0].Dir, nil
}

// Unfinished returns the folder of the run that the same file, unchanged, has left waiting or interrupted, or "".
func (s Store) Unfinished(c *contract.Contract) string {
	runs, _ := s.List(idPrefix(c))
	for _, listed := range runs {
		if listed.SeemsOver() {
			continue
		}
		if _, run, err := Read(listed.Dir); err == nil && !run.Over() && c.AsksTheSameAs(run.Contract) {
			return listed.Dir
		}
	}
	return ""
}

// Stillborn lists the folders in runs/ in which no run has started, and none is about to.
func (s Store) Stillborn() (found []Entry) {
	entries, _ := os.ReadDir(s.Home.Path("runs"))
	for _, entry := range entries {
		dir := s.Home.Path("runs", entry.Name())
		info, err := entry.Info()
		if err == nil && info.IsDir() && NeverStarted(dir) && !Alive(dir) {
			found = append(found, Entry{Name: entry.Name(), Dir: dir, Started: info.ModTime(), Changed: info.ModTime()})
		}
	}
	return found
}
