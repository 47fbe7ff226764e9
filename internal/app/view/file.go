package view

import (
	"cmp"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/tau-run/tau-run/internal/base/digest"
	"github.com/tau-run/tau-run/internal/base/problem"
	"github.com/tau-run/tau-run/pkg/executor"
	"github.com/tau-run/tau-run/pkg/runner/attempt"
	"github.com/tau-run/tau-run/pkg/runner/engine"
	"github.com/tau-run/tau-run/pkg/runner/receipt"
)

// OpenFile opens a log, or a file that the journal names and that still has its digest. It opens no other.
func (r *Run) OpenFile(name string) (*os.File, error) {
	missing := problem.New(problem.Invalid, "file_missing", r.command("status"), "the run has no file %q", name)
	files := receipt.Files(r.State)
	named := slices.IndexFunc(files, func(f receipt.File) bool { return f.Path == name })
	if named < 0 && !r.isUnhashed(name) {
		return nil, missing
	}
	f, err := r.openRegular(name)
	if err != nil {
		return nil, missing
	}
	if named >= 0 && r.digestOf(name) != files[named].SHA256 {
		_ = f.Close()
		return nil, problem.New(problem.Blocked, "evidence_changed", r.command("verify"), "%s has been changed since the runner hashed it", name)
	}
	return f, nil
}

func (r *Run) openRegular(name string) (*os.File, error) {
	root, err := os.OpenRoot(r.Dir)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	if info, err := root.Lstat(name); err != nil || !info.Mode().IsRegular() {
		return nil, cmp.Or(err, fs.ErrInvalid)
	}
	return executor.OpenRegular(root, name)
}

// isUnhashed reports whether a name is that of a log, or of the patch of an attempt that was interrupted.
func (r *Run) isUnhashed(name string) bool {
	return slices.ContainsFunc(r.State.History, func(a *engine.Attempt) bool {
		base, isItsOwn := strings.CutPrefix(name, a.Dir()+"/")
		return isItsOwn && (slices.Contains(attempt.LogNames, base) || base == attempt.PatchName && a.Result == nil)
	})
}

// hashed is a file's digest, and the file as it then was.
type hashed struct {
	info   fs.FileInfo
	sha256 digest.Sum
}

// digestOf returns none for a file that cannot be read. A large one is hashed again only if it looks different.
func (r *Run) digestOf(name string) digest.Sum {
	const large = 1 << 20
	f, err := r.openRegular(name)
	if err != nil {
		return digest.Sum{}
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return digest.Sum{}
	}
	if value, isKnown := r.digests.Load(name); isKnown {
		known := value.(hashed)
		if os.SameFile(known.info, info) && known.info.Size() == info.Size() && known.info.ModTime().Equal(info.ModTime()) {
			return known.sha256
		}
	}
	sha256, _ := digest.OfReader(f)
	if info.Size() > large {
		r.digests.Store(name, hashed{info, sha256})
	}
	return sha256
}
