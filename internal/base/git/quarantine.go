package git

import (
	"context"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/format/objfile"
)

// Quarantine keeps all objects that are written from now on in dir, and out of the user's repository until Admit.
// borrowed is a path that leads to the user's git directory, also for commands that cannot see its own path.
func (r *Repo) Quarantine(dir, borrowed string) error {
	if err := os.MkdirAll(filepath.Join(dir, "info"), 0o700); err != nil {
		return err
	}
	_ = os.Remove(borrowed)
	if err := os.Symlink(r.Dir, borrowed); err != nil {
		return err
	}
	r.quarantine = dir
	return os.WriteFile(filepath.Join(dir, "info", "alternates"), []byte(filepath.Join(borrowed, "objects")+"\n"), 0o600)
}

// Alternates lists the folders from which the user's repository itself borrows objects.
func (r *Repo) Alternates() (dirs []string) {
	text, _ := os.ReadFile(filepath.Join(r.Dir, "objects", "info", "alternates"))
	for line := range strings.Lines(string(text)) {
		if dir := strings.TrimSpace(line); filepath.IsAbs(dir) {
			dirs = append(dirs, dir)
		}
	}
	return dirs
}

// Pack writes the objects that commit has and parent lacks.
func (r *Repo) Pack(ctx context.Context, commit, parent string, w io.Writer) error {
	c := r.store()
	c.stdin = commit + "\n^" + parent + "\n"
	c.stdout = w
	_, err := c.run(ctx, "pack-objects", "--quiet", "--revs", "--stdout")
	return err
}

// Has reports whether the user's repository itself has a commit.
func (r *Repo) Has(ctx context.Context, commit string) bool {
	_, err := r.shared().run(ctx, "cat-file", "-e", commit+"^{commit}")
	return err == nil
}

// Admit adds a pack to the user's repository. No gc removes it until release is called, by when a ref must lead to it.
func (r *Repo) Admit(ctx context.Context, pack io.ReadSeeker) (release func(), err error) {
	// `git gc --prune=now` takes the temporary file of a pack that is still being written for litter.
	const tries = 3
	out, err := r.indexPack(ctx, pack)
	for try := 1; try < tries && Refused(err); try++ {
		out, err = r.indexPack(ctx, pack)
	}
	if err != nil {
		return nil, err
	}
	_, id, _ := strings.Cut(out, "\t")
	return func() {
		_ = os.Remove(r.packPath(id) + ".keep")
		r.notePack(ctx, r.packPath(id))
	}, nil
}

func (r *Repo) indexPack(ctx context.Context, pack io.ReadSeeker) (string, error) {
	if _, err := pack.Seek(0, io.SeekStart); err != nil {
		return "", err
	}
	c := r.shared()
	c.input = pack
	return c.run(ctx, "index-pack", "--stdin", "--keep=tau-run")
}

// KeepAlive points a ref of tau-run's own at a commit, so that no gc takes it. With no commit it deletes the ref.
func (r *Repo) KeepAlive(ctx context.Context, name, commit string) error {
	const folder = "refs/tau"
	if commit != "" {
		return r.updateRef(ctx, folder+"/"+name, commit)
	}
	err := r.updateRef(ctx, "-d", folder+"/"+name)
	_ = os.Remove(filepath.Join(r.Dir, folder)) // It goes only if it is empty.
	return err
}

// newBlob reads a blob that lies in the quarantine as a file of its own, as the few of a change do.
func (r *Repo) newBlob(id string) (string, error) {
	if r.quarantine == "" || !objectID.MatchString(id) {
		return "", fs.ErrNotExist
	}
	file, err := os.Open(filepath.Join(r.quarantine, id[:2], id[2:]))
	if err != nil {
		return "", err
	}
	defer file.Close()
	object, err := objfile.NewReader(file)
	if err != nil {
		return "", err
	}
	defer object.Close() //nolint:errcheck // Nothing was written.
	if kind, _, err := object.Header(); err != nil || kind != plumbing.BlobObject {
		return "", plumbing.ErrInvalidType
	}
	content, err := io.ReadAll(object)
	return string(content), err
}
