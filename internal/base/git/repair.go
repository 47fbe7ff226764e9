package git

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Branch is a branch that may be damaged.
type Branch struct {
	Ref                 string
	Corrupt, CheckedOut bool

	// id is empty if the ref's own file is.
	id string
}

// Branches lists the branches under prefix/, also those that git itself passes over.
func (r *Repo) Branches(ctx context.Context, prefix string) (branches []Branch, err error) {
	// Asking for more than the object's name fails on a corrupt tip.
	listed, err := r.store().run(ctx, "for-each-ref", "--format=%(objectname) %(refname)", "refs/heads/"+prefix+"/")
	if err != nil {
		return nil, err
	}
	for line := range strings.Lines(listed) {
		id, ref, _ := strings.Cut(strings.TrimSpace(line), " ")
		// cat-file -e accepts an empty object; -t has to read it.
		_, err := r.store().run(ctx, "cat-file", "-t", id+"^{tree}")
		if err != nil && (!Refused(err) || strings.Contains(err.Error(), "Permission denied")) {
			return nil, err
		}
		branches = append(branches, Branch{Ref: ref, Corrupt: err != nil, id: id})
	}
	_ = filepath.WalkDir(filepath.Join(r.Dir, "refs", "heads", prefix), func(path string, entry fs.DirEntry, _ error) error {
		ref, _ := filepath.Rel(r.Dir, path)
		if content, err := os.ReadFile(
			path,
		); err == nil && strings.Trim(string(content), "\x00") == "" && !strings.HasSuffix(path, ".lock") &&
			ref != "refs/heads/"+prefix {
			branches = append(branches, Branch{Ref: ref, Corrupt: true})
		}
		return nil
	})
	heads, _ := fs.Glob(os.DirFS(r.Dir), "worktrees/*/HEAD")
	for i, b := range branches {
		branches[i].CheckedOut = slices.ContainsFunc(append(heads, "HEAD"), func(name string) bool {
			head, _ := os.ReadFile(filepath.Join(r.Dir, name))
			return strings.TrimSpace(string(head)) == "ref: "+b.Ref
		})
	}
	return branches, nil
}

// DeleteCorrupt deletes a branch that `git branch -D` would fail on.
func (r *Repo) DeleteCorrupt(ctx context.Context, b Branch) error {
	if b.id == "" {
		return os.Remove(filepath.Join(r.Dir, b.Ref))
	}
	_, err := r.store().run(ctx, "update-ref", "--no-deref", "-d", b.Ref)
	return err
}

// EmptyObjects lists the loose objects of zero bytes.
func (r *Repo) EmptyObjects() []string {
	objects, _ := fs.Glob(os.DirFS(r.Dir), "objects/??/*")
	return slices.DeleteFunc(append([]string{}, objects...), func(name string) bool {
		info, err := os.Stat(filepath.Join(r.Dir, name))
		return err != nil || info.Size() > 0
	})
}
