package workspace

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"

	"github.com/tau-run/tau-run/internal/git"
	"github.com/tau-run/tau-run/pkg/runner/guard"
)

const tampered = "worktree_tampered"

// Change is how the files of a workspace differ from its commit.
type Change struct {
	Entries []git.Entry
	// Tree is the commit's tree with the entries applied.
	Tree string
}

// Measure computes the change from the files. What the set-up left is no part of it. It returns nil if nothing has changed.
func (w *Workspace) Measure(ctx context.Context) (*Change, error) {
	repo := w.source.Repo
	if _, err := os.Stat(w.Worktree.Top); err != nil {
		return nil, guard.Refuse(tampered, "it removed its worktree")
	}
	tree, err := w.Worktree.Tree(ctx)
	if git.Refused(err) {
		return nil, guard.Refuse(tampered, "git cannot read what it left: %v", err)
	} else if err != nil {
		return nil, err
	}
	fromCommit, err := repo.Diff(ctx, w.commit, tree)
	if err != nil {
		return nil, err
	}
	entries, err := w.madeAfterSetup(ctx, tree, fromCommit)
	if err != nil {
		return nil, err
	}
	if entries, err = w.Worktree.Edits(ctx, entries); err != nil || len(entries) == 0 {
		return nil, err
	}
	if len(entries) < len(fromCommit) {
		tree, err = repo.Apply(ctx, w.commit, entries, w.source.Dir)
	}
	return &Change{entries, tree}, err
}

// madeAfterSetup keeps the entries that differ from what the set-up left too. One that only undoes the set-up was never in the list.
func (w *Workspace) madeAfterSetup(ctx context.Context, tree string, entries []git.Entry) ([]git.Entry, error) {
	if w.prepared == w.commit {
		return entries, nil
	}
	since, err := w.source.Repo.Diff(ctx, w.prepared, tree)
	touched := map[string]bool{}
	for _, e := range since {
		touched[e.Path] = true
	}
	return slices.DeleteFunc(slices.Clone(entries), func(e git.Entry) bool { return !touched[e.Path] }), err
}

// Intact refuses what was done to the workspace that no commit could show.
func (w *Workspace) Intact(ctx context.Context) error {
	err := w.Worktree.Intact(ctx)
	if _, inSubmodule := errors.AsType[*git.SubmoduleError](err); inSubmodule {
		return guard.Refuse(guard.PathViolation, "%v", err)
	}
	if errors.Is(err, git.ErrTampered) || git.Refused(err) {
		return guard.Refuse(tampered, "%v", err)
	}
	return err
}

// StaysInside refuses a change with which a commit would reach outside itself.
func (s *Source) StaysInside(ctx context.Context, change *Change) (err error) {
	for _, e := range change.Entries {
		link := ""
		if e.NewMode == git.Symlink {
			if link, err = s.Repo.Blob(ctx, e.NewID); err != nil {
				return err
			}
		}
		if refusal := guard.Entry(e, link); refusal != nil {
			return refusal
		}
	}
	return nil
}

// Split divides a change into the entries that may stay and those that must be put back.
func (c *Change) Split(isPinned func(git.Entry) bool) (kept, restored []git.Entry) {
	files, folders := map[string]bool{}, map[string]bool{}
	for _, e := range c.Entries {
		if !isPinned(e) {
			kept = append(kept, e)
			continue
		}
		restored = append(restored, e)
		if e.OldMode == git.Absent {
			continue
		}
		files[e.Path] = true
		for dir := e.Path; dir != "."; dir = filepath.Dir(dir) {
			folders[dir] = true
		}
	}
	// A file in the place of a pinned file's folder, or a folder in the place of the file, would push it out again.
	return slices.DeleteFunc(kept, func(e git.Entry) bool {
		dir := e.Path
		for dir != "." && !files[dir] {
			dir = filepath.Dir(dir)
		}
		return folders[e.Path] || dir != "."
	}), restored
}

// Variant is a commit, on no branch, of base with the new side of some entries.
func (s *Source) Variant(ctx context.Context, base string, entries []git.Entry) (string, error) {
	if len(entries) == 0 {
		return base, nil
	}
	tree, err := s.Repo.Apply(ctx, base, entries, s.Dir)
	if err != nil {
		return "", err
	}
	return s.Repo.Commit(ctx, tree, base, "Grade a check\n")
}

// Paths names the entries from the target's folder.
func (s *Source) Paths(entries []git.Entry) (paths []string) {
	for _, e := range entries {
		paths = append(paths, s.Repo.Relative(e.Path))
	}
	return paths
}
