package git

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"syscall"
)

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
	object := w.repo.objectFormat.newHash()
	whole := sha256.New()
	fmt.Fprintf(object, "blob %d\x00", info.Size())
	_, _ = io.CopyN(io.MultiWriter(object, whole), f, info.Size()) // A file that cannot be read matches nothing.
	return hex.EncodeToString(object.Sum(nil)), whole.Sum(nil)
}
