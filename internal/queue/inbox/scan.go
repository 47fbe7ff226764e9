package inbox

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/tau-run/tau-run/internal/base/digest"
	"github.com/tau-run/tau-run/internal/base/document"
	"github.com/tau-run/tau-run/internal/base/lazy"
)

// graceFactor is how many times longer an empty or unparsable file gets to settle: it may be half written.
const graceFactor = 5

var temporaryName = lazy.Regexp(`(?i)^[.#~]|~$|\.(tmp|temp|part|partial|filepart|crdownload|download|swp)(\.|$)`)

// sighting is an entry in the inbox, and how long it has looked as it does.
type sighting struct {
	signature string
	// since is when it was first seen so, and changed when it became so.
	since, changed time.Time
	peeked         bool
	// What a look inside found.
	unparsable, decision bool
	submitted            *submission
}

// compare orders entries by when they were submitted, or else first seen, and the rows of a batch by their number.
func (s *sighting) compare(other *sighting) int {
	when := func(s *sighting) (time.Time, int) {
		if s.submitted == nil || s.submitted.At.IsZero() {
			return s.since, 0
		}
		return s.submitted.At, s.submitted.Row.Number
	}
	at, row := when(s)
	otherAt, otherRow := when(other)
	return cmp.Or(at.Compare(otherAt), cmp.Compare(row, otherRow))
}

// contractFiles lists the contract.hcl, .json, .yaml and .yml in a folder.
func contractFiles(dir string) (names []string) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		name := entry.Name()
		if entry.Type().IsRegular() && document.Known(name) && strings.EqualFold(strings.TrimSuffix(name, filepath.Ext(name)), "contract") {
			names = append(names, name)
		}
	}
	return names
}

func (w *Watcher) matches(name string) bool {
	lowered := strings.TrimSuffix(name, filepath.Ext(name)) + strings.ToLower(filepath.Ext(name))
	return len(w.Patterns) == 0 || slices.ContainsFunc(w.Patterns, func(pattern string) bool {
		return doublestar.MatchUnvalidated(pattern, name) || doublestar.MatchUnvalidated(pattern, lowered)
	})
}

// entries lists the files and folders under dir that are contracts, by their paths from the inbox.
func (w *Watcher) entries(dir string) (names []string, err error) {
	listed, err := os.ReadDir(w.Inbox.path(dir))
	for _, entry := range listed {
		name := filepath.Join(dir, entry.Name())
		switch {
		case temporaryName.MatchString(entry.Name()) || slices.Contains(trays, name):
		case entry.Type().IsRegular():
			if document.Known(name) && w.matches(name) {
				names = append(names, name)
			}
		case !entry.IsDir():
		case len(contractFiles(w.Inbox.path(name))) > 0:
			if w.matches(name) || w.matches(filepath.Join(name, contractFiles(w.Inbox.path(name))[0])) {
				names = append(names, name)
			}
		case slices.ContainsFunc(w.Patterns, func(pattern string) bool { return strings.Contains(pattern, "/") }):
			deeper, _ := w.entries(name)
			names = append(names, deeper...)
		}
	}
	return names, err
}

func walk(path string, visit func(string, fs.FileInfo)) {
	_ = filepath.Walk(path, func(name string, info fs.FileInfo, err error) error {
		if err == nil {
			visit(name, info)
		}
		return nil
	})
}

// signature changes when anything in an entry does.
func signature(path string) string {
	var state []byte
	walk(path, func(name string, info fs.FileInfo) {
		state = fmt.Appendln(state, name, info.Size(), info.ModTime().UnixNano(), inode(info))
	})
	return digest.Of(state).String()
}

func inode(info fs.FileInfo) uint64 { return info.Sys().(*syscall.Stat_t).Ino }

func hasWriter(path string) (found bool) {
	walk(path, func(name string, info fs.FileInfo) { found = found || info.Mode().IsRegular() && openForWriting(name) })
	return found
}

// look updates what is known of each entry, and returns those that have
// settled, decisions and then the oldest first, and whether others are still on their way.
func (w *Watcher) look(now time.Time) (settled []string, arriving bool, err error) {
	names, err := w.entries(".")
	seen := make(map[string]*sighting, len(names))
	diskTime := sync.OnceValue(w.Inbox.diskTime)
	for _, name := range names {
		path := w.Inbox.path(name)
		s := w.seen[name]
		if current := signature(path); s == nil || s.signature != current {
			s = &sighting{
				signature: current,
				since:     now,
				changed:   now.Add(-age(path, diskTime())),
				submitted: w.Inbox.submission(name),
			}
		}
		seen[name] = s
		still := now.Sub(s.changed)
		if !s.peeked && still >= w.Settle && s.submitted == nil {
			s.peek(path)
		}
		if s.submitted != nil || s.peeked && (!s.unparsable || still >= graceFactor*w.Settle) {
			settled = append(settled, name)
		} else {
			arriving = true
		}
	}
	w.seen = seen
	slices.SortStableFunc(settled, func(a, b string) int {
		if seen[a].decision == seen[b].decision {
			return seen[a].compare(seen[b])
		} else if seen[a].decision {
			return -1
		}
		return 1
	})
	return settled, arriving, err
}

// peek reads only the syntax, which is guarded against every file that could crash a parser.
func (s *sighting) peek(path string) {
	if names := contractFiles(path); len(names) > 0 {
		path = filepath.Join(path, names[0])
	}
	d := document.Read(path)
	s.peeked = true
	s.decision = isDecision(d)
	s.unparsable = d.Root == nil && d.Diagnostics[0].Code != "file_too_large" || d.Root != nil && !s.decision && d.Root.Get("nodes") == nil
}
