package workspace

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/tau-run/tau-run/internal/base/git"
	"github.com/tau-run/tau-run/internal/base/problem"
	"github.com/tau-run/tau-run/pkg/executor"
	"github.com/tau-run/tau-run/pkg/runner/engine"
	"github.com/tau-run/tau-run/pkg/runner/guard"
)

const tampered engine.Code = "worktree_tampered"

// Change is how the files of a workspace differ from its commit.
type Change struct {
	Entries []git.Entry
	// Tree is the commit's tree with the entries applied.
	Tree string
}

// notePrepared records the workspace as the node gets it, so that nothing of the set-up's is taken for the node's change.
func (w *Workspace) notePrepared(ctx context.Context, leftFiles bool) (err error) {
	if leftFiles {
		w.prepared, err = w.tree(ctx)
		if err != nil {
			return w.blame(ctx, err, SetupFailed, "git cannot read what target.setup left")
		}
	}
	if !w.hasSubmodules() {
		return nil
	}
	paths, err := w.gitLinks()
	w.submodules = map[string]map[string]string{}
	for _, path := range paths {
		w.submodules[path] = w.filesUnder(path)
	}
	return err
}

func (w *Workspace) hasSubmodules() bool {
	return w.snapshot.HasSubmodules || slices.ContainsFunc(w.sinceSnapshot, func(e git.Entry) bool {
		return e.NewMode == git.Submodule
	})
}

func (w *Workspace) gitLinks() (paths []string, err error) {
	if !w.staged && !w.hasSubmodules() {
		return nil, nil
	}
	index, err := w.worktree.Index()
	if err != nil {
		return nil, err
	}
	for _, entry := range index.Tracked() {
		if entry.Mode == git.Submodule {
			paths = append(paths, entry.Path)
		}
	}
	return paths, nil
}

// tree leaves the submodules out. Git would run `git status` inside one, under whatever config has been planted there.
func (w *Workspace) tree(ctx context.Context) (string, error) {
	links, err := w.gitLinks()
	if err != nil {
		return "", err
	}
	w.staged = true
	var quiet map[string]bool
	if w.slot != nil {
		quiet = w.slot.quietFolders()
	}
	return w.worktree.Tree(ctx, links, quiet)
}

// filesUnder describes each file in a folder of the tree, but for those of its repository.
func (w *Workspace) filesUnder(dir string) map[string]string {
	files := map[string]string{}
	_ = filepath.WalkDir(filepath.Join(w.Tree, dir), func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.Name() == ".git" && entry.IsDir() {
			return fs.SkipDir
		}
		if info, err := entry.Info(); err == nil && !entry.IsDir() && entry.Name() != ".git" {
			files[strings.TrimPrefix(path, w.Tree+"/")] = fmt.Sprint(info.Mode(), info.Size(), info.ModTime().UnixNano())
		}
		return nil
	})
	return files
}

// blame makes a refusal of git's, unless the fault is that of the user's repository.
func (w *Workspace) blame(ctx context.Context, err error, code engine.Code, what string) error {
	if !git.Refused(err) {
		return err
	}
	if lost := w.source.Reachable(ctx); lost != nil {
		return lost
	}
	return guard.Refuse(code, "%s: %v", what, err)
}

// Reachable returns a problem if the repository, or the commit that work started from, is gone.
func (t *Target) Reachable(ctx context.Context) error {
	if t.Repo == nil || t.Repo.Has(ctx, t.Origin) {
		return nil
	}
	return cmp.Or(
		ctx.Err(),
		error(
			problem.New(
				problem.Broken,
				"target_unavailable",
				"put it back",
				"the repository %s, or its commit %.12s, is gone",
				t.Repo.Path,
				t.Origin,
			),
		),
	)
}

// Measure computes the change from the files, within a time limit. What the set-up left is no part of it. It returns nil if nothing has changed.
func (w *Workspace) Measure(ctx context.Context, limit time.Duration) (*Change, error) {
	repo := w.source.Repo
	if _, err := os.Stat(w.Tree); err != nil {
		return nil, guard.Refuse(tampered, "it removed its worktree")
	}
	reading, stop := context.WithTimeout(ctx, limit)
	defer stop()
	tree, err := w.tree(reading)
	if reading.Err() != nil && ctx.Err() == nil {
		return nil, guard.Refuse(tampered, "git could not read what it left within %v, as happens with a pipe in the place of a file", limit)
	}
	if err != nil {
		return nil, w.blame(ctx, err, tampered, "git cannot read what it left")
	}
	fromCommit, err := repo.Diff(ctx, w.commit, tree)
	if err != nil {
		return nil, err
	}
	entries, err := w.madeAfterSetup(ctx, tree, fromCommit)
	if err != nil {
		return nil, err
	}
	if entries, err = w.worktree.Edits(ctx, w.withoutIgnored(entries)); err != nil || len(entries) == 0 {
		return nil, err
	}
	if len(entries) == len(fromCommit) {
		return &Change{entries, tree}, nil
	}
	variant, err := repo.Apply(ctx, w.commit, entries)
	return &Change{entries, variant.Tree}, err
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
	for path, was := range w.submodules {
		var touched []string
		now := w.filesUnder(path)
		for _, name := range slices.Concat(slices.Collect(maps.Keys(was)), slices.Collect(maps.Keys(now))) {
			if was[name] != now[name] {
				touched = append(touched, name)
			}
		}
		if len(touched) == 0 {
			continue
		}
		kept, err := w.worktree.NotIgnored(ctx, touched)
		if len(kept) > 0 || git.Refused(err) {
			return guard.Refuse(guard.PathViolation, "it changed files in the submodule %s", path)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// OwnMessages returns the messages of the commits that the node made in the workspace, the oldest first.
func (w *Workspace) OwnMessages(ctx context.Context) []string {
	const mostBytes = 1 << 10
	// The node could have left a pipe for git to wait on.
	ctx, stop := context.WithTimeout(ctx, 10*time.Second)
	defer stop()
	return w.worktree.OwnMessages(ctx, func(name string) string {
		text, _ := executor.ReadWithin(w.Tree, name, mostBytes)
		return string(text)
	})
}

// Take applies a patch that was made of another checkout of the same commit.
func (w *Workspace) Take(ctx context.Context, patch string) error { return w.worktree.Take(ctx, patch) }

// State is what it takes to measure a workspace whose runner has died.
type State struct {
	Dir, Tree, Commit, Prepared string
	Ignored                     ignoredOutput
}

// State describes the workspace.
func (w *Workspace) State() State { return State{w.dir, w.Tree, w.commit, w.prepared, w.ignored} }

// Reopen returns a workspace that can be measured, and nothing else.
func (s *Source) Reopen(state State) *Workspace {
	index := filepath.Join(state.Dir, indexName)
	_ = os.Remove(index + ".lock") // The git that held it has been ended.
	w := &Workspace{
		source:   s,
		dir:      state.Dir,
		commit:   state.Commit,
		prepared: state.Prepared,
		ignored:  state.Ignored,
		worktree: s.Repo.Attach(state.Tree, index, state.Commit),
	}
	w.Tree = state.Tree
	w.staged = true
	return w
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
	files := map[string]bool{}
	folders := map[string]bool{}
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
	variant, err := s.Repo.Apply(ctx, base, entries)
	return variant.Commit, err
}

// Paths names the entries from the target's folder.
func (s *Source) Paths(entries []git.Entry) (paths []string) {
	for _, e := range entries {
		paths = append(paths, s.Repo.Relative(e.Path))
	}
	return paths
}
