package inbox

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/tau-run/tau-run/internal/base/document"
	"github.com/tau-run/tau-run/internal/base/durable"
)

// Unfinished is an entry that has not been filed.
type Unfinished struct {
	Name  string
	Since time.Time
	// Taken is set while a watcher has it in hand, and Started once it has a run.
	Taken, Started bool
}

// Unfinished lists the entries that lie in the inbox or are claimed.
func (in Inbox) Unfinished() (all []Unfinished, err error) {
	if !durable.Exists(string(in)) {
		return nil, nil
	}
	// In this order, an entry that is claimed meanwhile is seen twice rather than never.
	names, err := (&Watcher{Inbox: in}).entries(".")
	for _, name := range names {
		if info, err := os.Lstat(in.path(name)); err == nil {
			all = append(all, Unfinished{Name: name, Since: info.ModTime()})
		}
	}
	todo, todoErr := os.ReadDir(in.state("todo"))
	for _, marker := range todo {
		var c claim
		text, _ := os.ReadFile(in.state("claims", marker.Name(), "claim.json"))
		info, err := marker.Info()
		if err != nil || document.UnmarshalJSON(text, &c) != nil {
			continue
		}
		lock := flock.New(filepath.Join(in.state("claims", marker.Name()), "lock"), flock.SetFlag(os.O_RDONLY))
		free, _ := lock.TryRLock()
		_ = lock.Close()
		if c.Filed == "" || !free {
			all = append(all, Unfinished{c.Name, info.ModTime(), !free, c.RunDir != ""})
		}
	}
	if errors.Is(todoErr, os.ErrNotExist) {
		todoErr = nil
	}
	return all, errors.Join(err, todoErr)
}

// Counts gives the number of entries that are queued, taken, and in each tray.
func (in Inbox) Counts() (map[string]int, error) {
	counts := map[string]int{"queued": 0, "taken": 0}
	unfinished, err := in.Unfinished()
	for _, entry := range unfinished {
		counts[map[bool]string{false: "queued", true: "taken"}[entry.Taken]]++
	}
	for _, tray := range trays {
		counts[tray] = 0
		_ = filepath.WalkDir(in.path(tray), func(path string, _ fs.DirEntry, _ error) error {
			if strings.HasSuffix(path, receiptSuffix) || strings.HasSuffix(path, diagnosticsSuffix) {
				counts[tray]++
			}
			return nil
		})
	}
	return counts, err
}
