package workspace

import (
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/gofrs/flock"

	"github.com/tau-run/tau-run/internal/base/durable"
)

// mostSnapshots is how many a repository keeps, whatever the retention settings say.
const mostSnapshots = 4

// Cached is something that only saves time.
type Cached struct {
	Dir string
	// Used is when it last did. It is zero for one that never can again.
	Used time.Time
}

// ListCached lists what is kept in the folder that holds each repository's cache, the longest unused first.
func ListCached(caches string) (all []Cached) {
	repositories, _ := namesIn(caches)
	for _, repository := range repositories {
		all = append(all, snapshotsIn(filepath.Join(caches, repository, snapshotsName))...)
		// The caches that commands once shared are no longer read.
		for _, name := range []string{"agents", "checks"} {
			if dir := filepath.Join(caches, repository, name); durable.Exists(dir) {
				all = append(all, Cached{Dir: dir})
			}
		}
	}
	slices.SortFunc(all, func(a, b Cached) int { return a.Used.Compare(b.Used) })
	return all
}

func snapshotsIn(dir string) (all []Cached) {
	names, _ := namesIn(dir)
	for _, name := range names {
		c := Cached{Dir: filepath.Join(dir, name)}
		info, err := os.Stat(filepath.Join(c.Dir, useName))
		if snap := readSnapshot(c.Dir); err == nil && snap != nil && snap.isFresh() {
			c.Used = info.ModTime()
		}
		all = append(all, c)
	}
	slices.SortFunc(all, func(a, b Cached) int { return a.Used.Compare(b.Used) })
	return all
}

// Remove deletes it, unless a workspace is using it.
func (c Cached) Remove() (removed bool, err error) {
	use := flock.New(filepath.Join(c.Dir, useName))
	defer use.Close()
	if locked, err := use.TryLock(); err != nil || !locked {
		return false, err
	}
	// Without these, what a crash leaves of it is no snapshot.
	for _, name := range []string{factsName, useName} {
		_ = os.Remove(filepath.Join(c.Dir, name))
	}
	return true, durable.RemoveAll(c.Dir)
}

// evict makes room for one more snapshot.
func evict(dir string) {
	all := snapshotsIn(dir)
	for i, c := range all {
		if c.Used.IsZero() || len(all)-i >= mostSnapshots {
			_, _ = c.Remove() // Prune reports what cannot be removed.
		}
	}
}
