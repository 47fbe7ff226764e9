package git

import (
	"bytes"
	"context"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	"github.com/tau-run/tau-run/internal/document"
)

// wholeTree overrides the user's settings that would hide a file or a change from the runner.
var wholeTree = []string{
	"core.sparseCheckout=false", "index.sparse=false", "core.splitIndex=false", "core.untrackedCache=false",
	"core.ignoreStat=false", "core.trustctime=true", "core.checkStat=default", "core.fileMode=true", "core.symlinks=true",
	"core.safecrlf=false", "submodule.recurse=false", "add.ignoreErrors=false", "advice.addEmbeddedRepo=false",
}

// Worktree is a throwaway checkout. To the commands in it, it is a repository
// of its own that borrows the user's objects, so they can commit, branch and
// stash without reaching the user's refs. The runner reads it through an index
// that they cannot see, and nothing about it is recorded in the user's repository.
type Worktree struct {
	// Top holds the files, and OwnGitDir is what its .git file points at.
	Top, OwnGitDir string

	repo          *Repo
	commit, index string
	// submodules has nil for one whose files were not at hand.
	submodules map[string]*Worktree
}

// ErrTampered is a worktree whose .git file has been changed.
var ErrTampered = errors.New("the worktree's .git file was replaced")

// SubmoduleError is a change inside a submodule, which no commit of the target could hold.
type SubmoduleError struct{ Path string }

func (e *SubmoduleError) Error() string { return "it changed files in the submodule " + e.Path }

func (r *Repo) indexed(index, top string) command {
	c := r.store()
	c.dir, c.env, c.config = top, append(c.env, "GIT_INDEX_FILE="+index, "GIT_WORK_TREE="+top), append(c.config, wholeTree...)
	return c
}

func (w *Worktree) git() command { return w.repo.indexed(w.index, w.Top) }

// Checkout makes a worktree of commit under dir. Removing dir removes all of it.
func (r *Repo) Checkout(ctx context.Context, dir, commit string) (*Worktree, error) {
	w, err := r.fill(ctx, filepath.Join(dir, "tree"), filepath.Join(dir, "index"), commit)
	if err != nil {
		return nil, err
	}
	w.OwnGitDir = filepath.Join(dir, "git")
	return w, w.makeOwnRepository()
}

func (r *Repo) fill(ctx context.Context, top, index, commit string) (*Worktree, error) {
	w := &Worktree{Top: top, repo: r, commit: commit, index: index, submodules: map[string]*Worktree{}}
	if err := os.MkdirAll(top, 0o755); err != nil {
		return nil, err
	}
	if _, err := w.git().run(ctx, "read-tree", "--reset", "-u", commit); err != nil {
		return nil, err
	}
	staged, err := w.git().run(ctx, "ls-files", "--stage", "-z")
	for _, line := range fields(staged) {
		if meta, path, _ := strings.Cut(line, "\t"); strings.HasPrefix(meta, Submodule) && err == nil {
			w.submodules[path], err = w.fillSubmodule(ctx, path, strings.Fields(meta)[1])
		}
	}
	return w, err
}

// fillSubmodule lays out a submodule's files if the user has it checked out with that commit.
func (w *Worktree) fillSubmodule(ctx context.Context, path, commit string) (*Worktree, error) {
	theirs := filepath.Join(w.repo.Top, path)
	if _, err := os.Stat(filepath.Join(theirs, ".git")); err != nil || w.repo.Top == "" {
		return nil, nil //nolint:nilerr // Git too leaves an uninitialised submodule empty.
	}
	sub, err := Open(ctx, theirs)
	if err == nil {
		_, err = sub.Resolve(ctx, commit)
	}
	if Refused(err) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return sub.fill(ctx, filepath.Join(w.Top, path), w.index+"-"+strconv.Itoa(len(w.submodules)), commit)
}

func (w *Worktree) gitFile() string { return "gitdir: " + w.OwnGitDir + "\n" }

func (w *Worktree) makeOwnRepository() error {
	r := w.repo
	config := fmt.Sprintf("[core]\nrepositoryformatversion = 0\n[user]\nname = %q\nemail = %q\n[gc]\nauto = 0\n[commit]\ngpgSign = false\n", r.name, r.email)
	if r.objectFormat != "sha1" {
		config += "[core]\nrepositoryformatversion = 1\n[extensions]\nobjectFormat = " + r.objectFormat + "\n"
	}
	files := map[string]string{"HEAD": w.commit + "\n", "config": config, "objects/info/alternates": filepath.Join(r.Dir, "objects") + "\n"}
	if r.refs != "" {
		files["packed-refs"] = r.refs + "\n"
	}
	for name, source := range map[string]string{
		"index": w.index, "shallow": filepath.Join(r.Dir, "shallow"), "info/exclude": filepath.Join(r.Dir, "info", "exclude"),
	} {
		if content, err := os.ReadFile(source); err == nil {
			files[name] = string(content)
		}
	}
	var errs []error
	for _, dir := range []string{"objects/info", "refs/heads", "info"} {
		errs = append(errs, os.MkdirAll(filepath.Join(w.OwnGitDir, dir), 0o755))
	}
	for name, content := range files {
		errs = append(errs, os.WriteFile(filepath.Join(w.OwnGitDir, name), []byte(content), 0o644))
	}
	// Git trusts an entry's size and time only if the index was written later, so the copy must look no newer.
	if info, err := os.Stat(w.index); err == nil {
		errs = append(errs, os.Chtimes(filepath.Join(w.OwnGitDir, "index"), info.ModTime(), info.ModTime()))
	}
	return errors.Join(append(errs, os.WriteFile(filepath.Join(w.Top, ".git"), []byte(w.gitFile()), 0o644))...)
}

// Intact returns ErrTampered or a SubmoduleError for a change that Tree cannot show.
func (w *Worktree) Intact(ctx context.Context) error {
	if w.OwnGitDir != "" {
		path := filepath.Join(w.Top, ".git")
		content, _ := document.ReadFile(path)
		if info, err := os.Lstat(path); err != nil || !info.Mode().IsRegular() || string(content) != w.gitFile() {
			return ErrTampered
		}
	}
	for path, sub := range w.submodules {
		if same, err := w.submoduleIsSame(ctx, path, sub); err != nil {
			return err
		} else if !same {
			return &SubmoduleError{path}
		}
	}
	return nil
}

func (w *Worktree) submoduleIsSame(ctx context.Context, path string, sub *Worktree) (bool, error) {
	top, _ := filepath.EvalSymlinks(w.Top)
	real, _ := filepath.EvalSymlinks(filepath.Join(w.Top, path))
	if entries, err := os.ReadDir(real); err != nil || real != filepath.Join(top, path) || sub == nil {
		return real == filepath.Join(top, path) && err == nil && len(entries) == 0, nil
	}
	now, err := sub.Tree(ctx)
	if err != nil {
		return false, err
	}
	was, err := sub.repo.TreeOf(ctx, sub.commit)
	return now == was && sub.Intact(ctx) == nil, err
}

// Tree stores the files as they are now, untracked ones included and ignored ones not.
func (w *Worktree) Tree(ctx context.Context) (string, error) {
	// Git would run `git status` inside a submodule, under whatever config has been planted there.
	staged, err := w.git().run(ctx, "ls-files", "--stage", "-z")
	if err != nil {
		return "", err
	}
	c := w.git()
	c.stdin = "."
	for _, line := range fields(staged) {
		if meta, path, _ := strings.Cut(line, "\t"); strings.HasPrefix(meta, Submodule) {
			c.stdin += "\x00:(exclude,literal)" + path
		}
	}
	if _, err := c.run(ctx, "add", "--all", "--pathspec-from-file=-", "--pathspec-file-nul"); err != nil {
		return "", err
	}
	return w.git().run(ctx, "write-tree")
}

// Edits returns the entries without those whose file is byte for byte what a checkout of its old side gives. Git calls
// such a file changed if storing it again would alter it, as with a CRLF file under a later "text" attribute.
func (w *Worktree) Edits(ctx context.Context, entries []Entry) ([]Entry, error) {
	var edits []Entry
	for _, e := range entries {
		untouched, err := w.isUntouched(ctx, e)
		if err != nil {
			return nil, err
		}
		if !untouched {
			edits = append(edits, e)
		}
	}
	return edits, nil
}

func (w *Worktree) isUntouched(ctx context.Context, e Entry) (bool, error) {
	if e.OldMode != e.NewMode || e.NewMode == Symlink || e.NewMode == Submodule {
		return false, nil
	}
	stored, plain := w.hashes(e.Path)
	if stored == e.NewID {
		return false, nil // Git has stored it as it is, so the difference is real.
	}
	checkedOut := sha256.New()
	c := w.git()
	c.stdout = checkedOut
	_, err := c.run(ctx, "cat-file", "--filters", "--path="+e.Path, e.OldID)
	return err == nil && bytes.Equal(checkedOut.Sum(nil), plain), err
}

// hashes returns the id that a file would have if it were stored as it is, and its plain SHA-256.
func (w *Worktree) hashes(path string) (id string, plain []byte) {
	f, err := os.OpenFile(filepath.Join(w.Top, path), os.O_RDONLY|syscall.O_NONBLOCK|syscall.O_NOFOLLOW, 0)
	if err != nil {
		return "", nil
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return "", nil
	}
	object, whole := sha1.New(), sha256.New()
	if w.repo.objectFormat != "sha1" {
		object = sha256.New()
	}
	fmt.Fprintf(object, "blob %d\x00", info.Size())
	_, _ = io.CopyN(io.MultiWriter(object, whole), f, info.Size()) // A file that cannot be read matches nothing.
	return hex.EncodeToString(object.Sum(nil)), whole.Sum(nil)
}

// Named lists the tracked files that have one of the names, at any depth.
func (w *Worktree) Named(ctx context.Context, names []string) ([]string, error) {
	args := []string{"ls-files", "-z", "--"}
	for _, name := range names {
		args = append(args, ":(glob)**/"+name)
	}
	out, err := w.git().run(ctx, args...)
	return fields(out), err
}

// Take applies a patch that was made of another checkout of the same commit.
func (w *Worktree) Take(ctx context.Context, patch string) error {
	c := w.git()
	c.stdin, c.config = patch, append(c.config, "apply.ignoreWhitespace=no")
	_, err := c.run(ctx, "apply", "--index", "--whitespace=nowarn", "-")
	return err
}
