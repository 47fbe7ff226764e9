package git

import (
	"bytes"
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tau-run/tau-run/internal/base/lazy"
)

// wholeTree overrides the user's settings that would hide a file or a change from the runner.
var wholeTree = []string{
	"core.sparseCheckout=false", "index.sparse=false", "core.splitIndex=false", "core.untrackedCache=false",
	"core.ignoreStat=false", "core.trustctime=true", "core.checkStat=default", "core.fileMode=true", "core.symlinks=true",
	"core.safecrlf=false", "submodule.recurse=false", "add.ignoreErrors=false", "advice.addEmbeddedRepo=false",
	"checkout.workers=0", "index.skipHash=true",
}

// Worktree is a throwaway checkout. The runner reads it through an index that the commands in it cannot see,
// and nothing about it is recorded in the user's repository.
type Worktree struct {
	// Top holds the files.
	Top string

	repo          *Repo
	commit, index string
	// unsaved, if set, is what the file index is still to be given. Git is asked nothing about most checks' worktrees.
	unsaved *Index
	// ownIndex is the index of its own repository as it was written, or nil if that is not known.
	ownIndex fs.FileInfo
}

func (r *Repo) indexed(index, top string) command {
	c := r.store()
	c.dir = top
	c.env = append(c.env, "GIT_INDEX_FILE="+index, "GIT_WORK_TREE="+top, "GIT_INDEX_VERSION=2")
	c.config = append(c.config, wholeTree...)
	return c
}

func (w *Worktree) git() command {
	c := w.repo.indexed(w.index, w.Top)
	c.prepare = w.SaveIndex
	return c
}

// SaveIndex brings the index's file up to date, for another process that may have to attach to the worktree.
func (w *Worktree) SaveIndex() error {
	if w.unsaved == nil {
		return nil
	}
	if err := w.unsaved.Save(w.index); err != nil {
		return err
	}
	w.unsaved = nil
	return nil
}

// Attach returns the worktree in top, whose index file is of commit.
func (r *Repo) Attach(top, index, commit string) *Worktree {
	return &Worktree{Top: top, repo: r, commit: commit, index: index}
}

// Checkout fills the folder top with the files of commit.
func (r *Repo) Checkout(ctx context.Context, top, index, commit string) (*Worktree, error) {
	if err := os.MkdirAll(top, 0o755); err != nil {
		return nil, err
	}
	w := r.Attach(top, index, commit)
	return w, w.readTree(ctx, commit)
}

// readTree ends the index with its checksum. The worktree's commands get a copy, and older libraries refuse one without.
func (w *Worktree) readTree(ctx context.Context, commits ...string) error {
	c := w.git()
	c.config = append(c.config, "index.skipHash=false")
	_, err := c.run(ctx, append([]string{"read-tree", "--reset", "-u"}, commits...)...)
	return err
}

// Index reads the worktree's index.
func (w *Worktree) Index() (*Index, error) {
	if err := w.SaveIndex(); err != nil {
		return nil, err
	}
	return w.repo.ReadIndex(w.index)
}

// MoveTo turns the files, which known describes, into those of another commit.
func (w *Worktree) MoveTo(ctx context.Context, known *Index, commit string) error {
	from := w.commit
	w.commit = commit
	w.unsaved = known
	if from == commit {
		return nil
	}
	entries, err := w.repo.Diff(ctx, from, commit)
	if err != nil {
		return err
	}
	if !slices.ContainsFunc(entries, isMoreThanAWrite) {
		return w.write(ctx, known, entries)
	}
	return w.readTree(ctx, from, commit)
}

// isMoreThanAWrite includes a file of attributes, which checkout-index would read as it was before.
func isMoreThanAWrite(e Entry) bool {
	return !IsFile(e.NewMode) || e.OldMode != Absent && !IsFile(e.OldMode) || isAttributes([]byte(e.Path)) || !isPlainPath(e.Path)
}

var plainName = lazy.Regexp(`^\.?[\w@+-][\w@+.,=-]*$`)

// isPlainPath is false for every path that git may refuse to write, such as one that leads up, or that some file system takes for .git.
func isPlainPath(path string) bool {
	for name := range strings.SplitSeq(path, "/") {
		if !plainName.MatchString(name) || strings.EqualFold(strings.TrimRight(name, "."), ".git") {
			return false
		}
	}
	return true
}

func isAttributes(path []byte) bool {
	name := path[bytes.LastIndexByte(path, '/')+1:]
	return bytes.EqualFold(name, []byte(".gitattributes"))
}

// write adds and replaces plain files. Git is shown an index of those alone, so that they cost no more in a large tree.
func (w *Worktree) write(ctx context.Context, known *Index, entries []Entry) error {
	wanted, err := indexOf(known.format, entries)
	if err != nil {
		return err
	}
	w.unsaved = known.where(isAttributes).with(wanted)
	var paths strings.Builder
	for _, e := range entries {
		fmt.Fprintf(&paths, "%s\x00", e.Path)
	}
	if err := w.checkOut(ctx, paths.String()); err != nil {
		return err
	}
	written, err := w.Index()
	if err != nil {
		return err
	}
	w.unsaved = known.with(written)
	return nil
}

// checkOut writes files as the index has them. Each path ends with a zero byte.
func (w *Worktree) checkOut(ctx context.Context, paths string) error {
	c := w.git()
	c.stdin = paths
	_, err := c.run(ctx, "checkout-index", "--force", "--index", "-z", "--stdin")
	return err
}

// directLook comes before git is asked what has changed. It says which files git need not look at, and which it must read.
func (w *Worktree) directLook(quiet map[string]bool) error {
	index, err := w.Index()
	if err != nil {
		return err
	}
	hasAssumed := index.assumeUnchanged(quiet)
	hasDoubted := index.doubtLateEdits(w.Top)
	if !hasAssumed && !hasDoubted {
		return nil
	}
	return index.Save(w.index)
}

// PutBack undoes all changes to tracked files, and returns the paths of those that had changed.
func (w *Worktree) PutBack(ctx context.Context) (changed []string, err error) {
	if err := w.directLook(nil); err != nil {
		return nil, err
	}
	out, err := w.git().run(ctx, "diff-files", "-z", "--name-only", "--ignore-submodules=all")
	if err != nil || out == "" {
		return nil, err
	}
	// Those are the files that were touched. Whether they differ shows once they have been put back.
	touched := fields(out)
	was := map[string]string{}
	for _, path := range touched {
		was[path] = fingerprint(filepath.Join(w.Top, path))
	}
	if err := w.checkOut(ctx, out); err != nil {
		return nil, err
	}
	return slices.DeleteFunc(touched, func(path string) bool { return was[path] == fingerprint(filepath.Join(w.Top, path)) }), nil
}

// Untracked lists the files that are neither tracked nor ignored.
func (w *Worktree) Untracked(ctx context.Context) ([]string, error) {
	out, err := w.git().run(ctx, "ls-files", "-z", "--others", "--exclude-standard")
	return fields(out), err
}

// Ignored lists the files that are ignored and not tracked. A folder that is ignored as a whole is one entry.
func (w *Worktree) Ignored(ctx context.Context) ([]string, error) {
	out, err := w.git().run(ctx, "ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
	paths := fields(out)
	for i, path := range paths {
		paths[i] = strings.TrimSuffix(path, "/")
	}
	return paths, err
}

// Clean removes every file that is not tracked, but for the folders in except.
func (w *Worktree) Clean(ctx context.Context, except []string) error {
	args := []string{"clean", "--quiet", "-ffdx", "--", "."}
	for _, path := range except {
		args = append(args, ":(exclude,literal)"+path)
	}
	_, err := w.git().run(ctx, args...)
	return err
}

// Tree stores the files as they are now, untracked ones included. It leaves out the folders in except, and the
// ignored files that have not been moved there.
// quiet, which may be nil, has the folders whose own files are known to be as they were checked out, as "" or "sub/".
func (w *Worktree) Tree(ctx context.Context, except []string, quiet map[string]bool) (string, error) {
	if err := w.directLook(quiet); err != nil {
		return "", err
	}
	c := w.git()
	if quiet != nil {
		// The threads that look ahead would look at every file all the same.
		c.config = append(c.config, "core.preloadIndex=false")
	}
	c.stdin = "."
	for _, path := range except {
		c.stdin += "\x00:(exclude,literal)" + path
	}
	if _, err := c.run(ctx, "add", "--all", "--pathspec-from-file=-", "--pathspec-file-nul"); err != nil {
		return "", err
	}
	if err := w.addMoved(ctx, except); err != nil {
		return "", err
	}
	return w.git().run(ctx, "write-tree")
}

// NotIgnored returns the paths that no .gitignore of the worktree covers.
func (w *Worktree) NotIgnored(ctx context.Context, paths []string) ([]string, error) {
	c := w.git()
	c.stdin = strings.Join(paths, "\x00")
	out, err := c.run(ctx, "check-ignore", "--no-index", "-z", "--stdin")
	if err != nil && !answeredNo(err) {
		return nil, err
	}
	ignored := map[string]bool{}
	for _, path := range fields(out) {
		ignored[path] = true
	}
	return slices.DeleteFunc(slices.Clone(paths), func(path string) bool { return ignored[path] }), nil
}

// Take applies a patch that was made of another checkout of the same commit.
func (w *Worktree) Take(ctx context.Context, patch string) error {
	if err := w.directLook(nil); err != nil {
		return err
	}
	if _, err := w.git().run(ctx, "update-index", "-q", "--ignore-submodules", "--refresh"); err != nil {
		return err
	}
	c := w.git()
	c.stdin = patch
	c.config = append(c.config, "apply.ignoreWhitespace=no")
	_, err := c.run(ctx, "apply", "--index", "--whitespace=nowarn", "-")
	return err
}
