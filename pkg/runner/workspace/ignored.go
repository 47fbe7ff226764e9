package workspace

import (
	"context"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tau-run/tau-run/internal/base/durable"
	"github.com/tau-run/tau-run/internal/base/git"
	"github.com/tau-run/tau-run/internal/base/patchtext"
)

// ignoredOutput is what a set-up has left where git does not look. A node that loosens .gitignore has not made it.
type ignoredOutput struct {
	// Paths are of files and of whole folders.
	Paths []string
	// Until is the latest ctime, in nanoseconds, that any of those files had when the node got them.
	Until int64
}

// noteIgnored follows the set-up. ranHere is set if that was not only the snapshot's.
func (w *Workspace) noteIgnored(ctx context.Context, ranHere bool) (err error) {
	w.ignored.Paths = w.snapshot.Ignored
	if ranHere {
		w.ignored.Paths, err = w.worktree.Ignored(ctx)
	}
	if err != nil || len(w.ignored.Paths) == 0 {
		return err
	}
	last, err := w.slot.awaitTick()
	w.ignored.Until = last.Nano()
	return err
}

// withoutIgnored drops the entries that only add the set-up's ignored output as it was left, or one of the user's included files.
func (w *Workspace) withoutIgnored(entries []git.Entry) []git.Entry {
	output := setOf(w.ignored.Paths)
	// A node stops ignoring a lock file in order to commit it.
	maps.DeleteFunc(output, func(name string, _ bool) bool { return patchtext.IsLockFile(name) })
	// A file keeps its ctime when its folder is moved.
	type file struct{ name, id string }
	removed := map[file]bool{}
	for _, e := range entries {
		if e.NewMode == git.Absent {
			removed[file{path.Base(e.Path), e.OldID}] = true
		}
	}
	isAsLeft := func(e git.Entry) bool {
		stat, err := placeOf(filepath.Join(w.Tree, e.Path)).stat()
		return err == nil && stat.Ctim.Nano() <= w.ignored.Until && !removed[file{path.Base(e.Path), e.NewID}]
	}
	isIncluded := w.findIncluded()
	return slices.DeleteFunc(slices.Clone(entries), func(e git.Entry) bool {
		return e.OldMode == git.Absent && (isIncluded(e.Path) || covers(output, e.Path) && isAsLeft(e))
	})
}

// findIncluded returns a function that reports whether a path is one of the user's included files, in its place or in a folder that has moved.
func (w *Workspace) findIncluded() func(name string) bool {
	included := setOf(w.source.included)
	moved := slices.DeleteFunc(slices.Clone(w.source.included), func(name string) bool { return durable.Exists(filepath.Join(w.Tree, name)) })
	return func(name string) bool {
		if covers(included, name) {
			return durable.Exists(filepath.Join(w.source.Checkout, name))
		}
		return slices.ContainsFunc(moved, func(was string) bool {
			_, rest, found := strings.Cut("/"+name+"/", "/"+path.Base(was)+"/")
			return found && isCopy(filepath.Join(w.Tree, name), filepath.Join(w.source.includedSource(was), rest))
		})
	}
}

// isCopy goes by the size and the time, which our copies keep.
func isCopy(name, original string) bool {
	copied, copyErr := os.Lstat(name)
	info, err := os.Lstat(original)
	return copyErr == nil && err == nil && copied.Size() == info.Size() && copied.ModTime().Equal(info.ModTime())
}

func setOf(paths []string) map[string]bool {
	set := make(map[string]bool, len(paths))
	for _, name := range paths {
		set[name] = true
	}
	return set
}

// covers reports whether a set has a path, or a folder above it.
func covers(set map[string]bool, name string) bool {
	for ; name != "."; name = path.Dir(name) {
		if set[name] {
			return true
		}
	}
	return false
}
