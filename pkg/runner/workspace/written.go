package workspace

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/tau-run/tau-run/internal/base/durable"
	"github.com/tau-run/tau-run/pkg/runner/confine"
)

// toolsOwn has what Node, npm and Go write for themselves, by its path in a temporary folder or in the home.
var toolsOwn = []string{"node-compile-cache", ".npm", ".config/go"}

// WatchForWrites returns a function that reports whether a test may since have left something for another to find.
// That is any write to the tree, even one that was undone, and whatever is new in the workspace's own home and temporary folders.
func (w *Workspace) WatchForWrites() (func() bool, error) {
	last, err := w.slot.awaitTick()
	isNew := func(stat *unix.Stat_t) bool { return stat.Ctim.Nano() > last.Nano() }
	// A temporary folder itself changes whenever a test uses it and cleans up.
	isLeftInTemp := func(name string, stat *unix.Stat_t) bool { return name != "." && isNew(stat) }
	isWritten := func(_ string, stat *unix.Stat_t) bool { return isNew(stat) }
	notTheTests := slices.Clone(toolsOwn)
	for _, cache := range confine.Caches {
		notTheTests = append(notTheTests, cache.InHome)
	}
	isLeftInHome := func(name string, stat *unix.Stat_t) bool {
		return isNew(stat) && !w.mayBeMountPoint(name, stat, notTheTests)
	}
	return func() bool {
		// A file system that counts whole seconds cannot tell.
		return last.Nsec == 0 ||
			hasEntry(w.Tree, w.slot.quietTrees(), isWritten) ||
			hasEntry(w.Home, setOf(notTheTests), isLeftInHome) ||
			slices.ContainsFunc(w.tempFolders(), func(dir string) bool { return hasEntry(dir, setOf(toolsOwn), isLeftInTemp) })
	}, err
}

// WatchForRewrites returns a function that lists the tracked files, of those that matter, to which a command has since given other content.
// It may put those files back, so the workspace must be of no further use.
func (w *Workspace) WatchForRewrites(ctx context.Context, matters func(name string) bool) (func() ([]string, error), error) {
	last, err := w.slot.awaitTick()
	return func() ([]string, error) {
		except := w.slot.quietTrees()
		maps.Copy(except, setOf(w.snapshot.Ignored))
		written := map[string]bool{}
		hasEntry(w.Tree, except, func(name string, stat *unix.Stat_t) bool {
			if !isFolder(stat) && stat.Ctim.Nano() > last.Nano() && matters(name) {
				written[name] = true
			}
			return false
		})
		return w.rewrittenAmong(ctx, written)
	}, err
}

// rewrittenAmong asks git only if one of the files is tracked, which is seldom so.
func (w *Workspace) rewrittenAmong(ctx context.Context, written map[string]bool) ([]string, error) {
	if len(written) == 0 {
		return nil, nil
	}
	index, err := w.worktree.Index()
	if err != nil || !slices.ContainsFunc(slices.Collect(maps.Keys(written)), index.Has) {
		return nil, err
	}
	changed, err := w.worktree.PutBack(ctx)
	rewritten := slices.DeleteFunc(changed, func(name string) bool { return !written[name] })
	return rewritten, w.blame(ctx, err, tampered, "git cannot read what the check left")
}

// mayBeMountPoint reports whether an entry of the home may be there only for a path of the user's, or on the way to one of known.
func (w *Workspace) mayBeMountPoint(name string, stat *unix.Stat_t, known []string) bool {
	if !isFolder(stat) && stat.Size > 0 {
		return false
	}
	leadsTo := func(other string) bool { return strings.HasPrefix(other, name+"/") }
	return name == "." || slices.ContainsFunc(known, leadsTo) || durable.Exists(filepath.Join(w.source.Machine().Home, name))
}

// tempFolders lists the folders that take a command's temporary files. An unconfined command has the machine's, which all its runs share.
func (w *Workspace) tempFolders() (dirs []string) {
	switch w.Isolation {
	case confine.Landlock:
		dirs = append(dirs, w.Temp)
	case confine.Namespaces:
		for _, temp := range w.source.Machine().Temps {
			dirs = append(dirs, filepath.Join(w.Layers, temp))
		}
	}
	return dirs
}

// hasEntry reports whether anything in a folder matches, or cannot be read. It does not enter the folders in except.
func hasEntry(dir string, except map[string]bool, matches func(name string, stat *unix.Stat_t) bool) (found bool) {
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, walkErr error) error {
		name := strings.TrimPrefix(path, dir+"/")
		if path == dir {
			name = "."
		}
		if path == dir && errors.Is(walkErr, fs.ErrNotExist) || walkErr == nil && entry.IsDir() && except[name] {
			return fs.SkipDir
		}
		stat, err := placeOf(path).stat()
		found = walkErr != nil || err != nil || matches(name, &stat)
		if found {
			return fs.SkipAll
		}
		return nil
	})
	return found
}
