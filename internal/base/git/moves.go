package git

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// ownIndexName is the index with which a worktree's commands work.
const ownIndexName = ".git/index"

// addMoved adds the tracked files that the worktree's commands have moved with git. One that matches .gitignore would otherwise be lost.
func (w *Worktree) addMoved(ctx context.Context, except []string) error {
	staged, err := w.ownStaged(ctx)
	if err != nil {
		return err
	}
	top, err := filepath.EvalSymlinks(w.Top)
	if err != nil {
		return err
	}
	moved := slices.DeleteFunc(movedTo(staged), func(path string) bool {
		isInside := func(folder string) bool { return strings.HasPrefix(path, folder+"/") }
		return slices.ContainsFunc(except, isInside) || !isFileIn(top, path)
	})
	if len(moved) == 0 {
		return nil
	}
	c := w.git()
	c.stdin = strings.Join(moved, "\x00") + "\x00"
	_, err = c.run(ctx, "update-index", "--add", "-z", "--stdin")
	return err
}

// movedTo returns the paths of the new files that have the content, or the extension, of one that was removed.
func movedTo(entries []Entry) (paths []string) {
	removedIDs := map[string]bool{}
	removedKinds := map[string]bool{}
	for _, e := range entries {
		if e.NewMode == Absent {
			removedIDs[e.OldID] = true
			removedKinds[filepath.Ext(e.Path)] = true
		}
	}
	for _, e := range entries {
		if e.OldMode == Absent && (removedIDs[e.NewID] || removedKinds[filepath.Ext(e.Path)]) {
			paths = append(paths, e.Path)
		}
	}
	return paths
}

// ownStaged lists how the worktree's own index differs from its commit. Of its repository, only that file is read.
func (w *Worktree) ownStaged(ctx context.Context) ([]Entry, error) {
	name := filepath.Join(w.Top, ownIndexName)
	now, err := os.Lstat(name)
	if err != nil || !now.Mode().IsRegular() {
		return nil, nil //nolint:nilerr // A command may do with its repository as it likes.
	}
	if was := w.ownIndex; was != nil && os.SameFile(was, now) && was.ModTime().Equal(now.ModTime()) {
		return nil, nil
	}
	c := w.repo.indexed(name, w.Top)
	out, err := c.run(ctx, "diff-index", "--cached", "--no-renames", "--ignore-submodules=all", "-z", "--raw", "--no-abbrev", w.commit, "--")
	if Refused(err) {
		return nil, nil
	}
	return parseRaw(out), err
}

// isFileIn reports whether a path in top is a file or a link, with no link on the way to it.
func isFileIn(top, path string) bool {
	name := filepath.Join(top, path)
	folder, err := filepath.EvalSymlinks(filepath.Dir(name))
	if err != nil || !filepath.IsLocal(path) || folder != filepath.Dir(name) {
		return false
	}
	info, err := os.Lstat(name)
	return err == nil && (info.Mode().IsRegular() || info.Mode()&os.ModeSymlink != 0)
}
