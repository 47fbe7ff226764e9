package git

import (
	"context"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/tau-run/tau-run/internal/base/digest"
)

// Snapshot describes the user's own work tree without writing to it: HEAD, and a fingerprint of each path that differs.
func (r *Repo) Snapshot(ctx context.Context) (head string, dirty map[string]string, err error) {
	if head, err = r.Resolve(ctx, "HEAD"); Refused(err) {
		head, err = r.store().run(ctx, "hash-object", "-t", "tree", "--stdin") // There is no commit yet.
	}
	if err != nil {
		return "", nil, err
	}
	paths, err := r.Dirty(ctx)
	dirty = map[string]string{}
	for _, path := range paths {
		dirty[path] = r.fingerprint(path)
	}
	return head, dirty, err
}

func (r *Repo) fingerprint(path string) string { return fingerprint(filepath.Join(r.Top, path)) }

func fingerprint(path string) string {
	info, err := os.Lstat(path)
	if err != nil {
		return "absent"
	}
	content, _ := os.Readlink(path)
	if info.Mode().IsRegular() {
		sum, _ := digest.OfFile(path)
		content = sum.String()
	}
	return (info.Mode() &^ 0o677).String() + content
}

// ChangedSince lists the paths that differ from a snapshot, committed since or not.
func (r *Repo) ChangedSince(ctx context.Context, head string, dirty map[string]string) ([]string, error) {
	nowHead, changed, err := r.Snapshot(ctx)
	if err != nil {
		return nil, err
	}
	committed, err := r.Diff(ctx, head, nowHead)
	for _, entry := range committed {
		changed[entry.Path] = ""
	}
	for path, was := range dirty {
		changed[path] = ""
		if r.fingerprint(path) == was {
			delete(changed, path)
		}
	}
	return slices.Sorted(maps.Keys(changed)), err
}
