package workspace

import (
	"bufio"
	"encoding/gob"
	"errors"
	"io"
	"os"
	"path/filepath"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/sys/unix"

	"github.com/tau-run/tau-run/internal/base/durable"
	"github.com/tau-run/tau-run/internal/base/git"
)

// manifest describes a slot as it was when it last matched its snapshot.
type manifest struct {
	// Root has the tree and, where there are no overlays, the home.
	Root *node
	// Builds counts the snapshot's builds that the slot has.
	Builds int
}

// knowledge is what a process knows of a slot.
type knowledge struct {
	manifest manifest
	// index is git's index of the snapshot's commit, for the files that the manifest describes.
	index *git.Index
	// watch lasts only while the slot stays with one process.
	watch       *watch
	watchFailed bool
}

// parked has what is known of the slots that this process has given back, by their folders.
// A slot is parked under a new name each time, so one that another process has used meanwhile is not found here.
var parked, _ = lru.New[string, knowledge](mostIdleSlots)

// load reads the manifest of a slot that was parked at a path.
func (s *slot) load(parkedAt string) (err error) {
	known, remembered := parked.Peek(parkedAt)
	parked.Remove(parkedAt)
	if !remembered {
		if known, err = s.read(s.dir); err != nil {
			return err
		}
	}
	s.knowledge = known
	// Another process may have added a build since this one read the snapshot.
	s.snapshot.readBuilds()
	if s.manifest.Root == nil || s.manifest.Builds > len(s.snapshot.builds) {
		return errors.New("the manifest is not of this snapshot")
	}
	return nil
}

// read returns what the folder of a slot, or of its snapshot, says.
func (s *slot) read(dir string) (known knowledge, err error) {
	if known.manifest, err = readManifest(filepath.Join(dir, manifestName)); err != nil {
		return known, err
	}
	known.index, err = s.repo.ReadIndex(filepath.Join(dir, indexName))
	return known, err
}

func readManifest(name string) (m manifest, err error) {
	f, err := os.Open(name)
	if err != nil {
		return m, err
	}
	defer f.Close()
	err = gob.NewDecoder(bufio.NewReader(f)).Decode(&m)
	return m, err
}

// save is for other processes. If it is left out after a few files were put back, they only put those back again.
func (s *slot) save() error {
	if err := s.index.Save(filepath.Join(s.dir, indexName)); err != nil {
		return err
	}
	return durable.ReplaceUnsynced(filepath.Join(s.dir, manifestName), func(w io.Writer) error {
		return gob.NewEncoder(w).Encode(s.manifest)
	})
}

// awaitTick returns once the clock by which files are stamped has moved on from first.
// A change made within the same tick as a copy would keep the ctime that has been noted.
func (s *slot) awaitTick() (first unix.Timespec, err error) {
	first, err = s.stamp()
	// A file system that counts whole seconds matches no manifest anyway.
	for now := first; err == nil && now == first && first.Nsec != 0; {
		time.Sleep(time.Millisecond / 2)
		now, err = s.stamp()
	}
	return first, err
}

// stamp touches the slot's folder, and returns the time that it was given.
func (s *slot) stamp() (unix.Timespec, error) {
	var stat unix.Stat_t
	if err := os.Chmod(s.dir, 0o700); err != nil {
		return stat.Ctim, err
	}
	err := unix.Stat(s.dir, &stat)
	return stat.Ctim, err
}
