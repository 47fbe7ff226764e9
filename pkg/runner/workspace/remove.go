package workspace

import (
	"errors"
	"io/fs"
	"os"
)

// removeIn removes what find lists in a folder under top, and follows no link out of that.
func removeIn(top, dir string, find func(fs.FS) []string) (found bool, err error) {
	outer, err := os.OpenRoot(top)
	if err != nil {
		return false, err
	}
	defer outer.Close()
	root, err := outer.OpenRoot(dir)
	if err != nil {
		return false, nil // There is no such folder of ours.
	}
	defer root.Close()
	names := find(root.FS())
	for _, name := range names {
		err = errors.Join(err, root.RemoveAll(name))
	}
	return len(names) > 0, err
}

func globs(files fs.FS, patterns ...string) (names []string) {
	for _, pattern := range patterns {
		matches, _ := fs.Glob(files, pattern)
		names = append(names, matches...)
	}
	return names
}
