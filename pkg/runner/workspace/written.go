package workspace

import (
	"io/fs"
	"path/filepath"
)

// WatchForWrites returns a function that reports whether anything in the tree, ignored or not, may have been written since.
// That includes a file that has been put back, or made and removed again.
func (w *Workspace) WatchForWrites() (func() bool, error) {
	last, err := w.slot.awaitTick()
	wasWritten := func() bool {
		// A file system that counts whole seconds cannot tell.
		found := last.Nsec == 0
		_ = filepath.WalkDir(w.Tree, func(path string, _ fs.DirEntry, walkErr error) error {
			stat, err := placeOf(path).stat()
			found = found || walkErr != nil || err != nil || stat.Ctim.Nano() > last.Nano()
			if found {
				return fs.SkipAll
			}
			return nil
		})
		return found
	}
	return wasWritten, err
}
