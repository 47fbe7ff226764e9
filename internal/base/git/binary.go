package git

import (
	"context"
	"io"
	"strings"
)

// BinaryFilesWhere lists the binary files that differ, and of which one side meets a test.
func (r *Repo) BinaryFilesWhere(ctx context.Context, from, to string, meets func(content string) bool) (paths []string, err error) {
	out, err := r.store().diff(ctx, "-z", "--numstat", from, to)
	if err != nil {
		return nil, err
	}
	isBinary := map[string]bool{}
	for _, line := range fields(out) {
		if path, hasNoLines := strings.CutPrefix(line, "-\t-\t"); hasNoLines {
			isBinary[path] = true
		}
	}
	if len(isBinary) == 0 {
		return nil, nil
	}
	entries, err := r.Diff(ctx, from, to)
	for _, e := range entries {
		if !isBinary[e.Path] {
			continue
		}
		met, err := r.eitherSideMeets(ctx, e, meets)
		if err != nil {
			return nil, err
		}
		if met {
			paths = append(paths, e.Path)
		}
	}
	return paths, err
}

func (r *Repo) eitherSideMeets(ctx context.Context, e Entry, meets func(content string) bool) (bool, error) {
	for id, mode := range map[string]string{e.OldID: e.OldMode, e.NewID: e.NewMode} {
		if !IsFile(mode) {
			continue
		}
		content, err := r.Blob(ctx, id)
		if err != nil || meets(content) {
			return err == nil, err
		}
	}
	return false, nil
}

// PatchWithholding is Patch, but of some binary files it only says that they differ.
func (r *Repo) PatchWithholding(ctx context.Context, from, to string, withheld []string, w io.Writer) error {
	if len(withheld) == 0 {
		return r.Patch(ctx, from, to, w)
	}
	c := r.store()
	c.stdout = w
	c.config = append(c.config, "core.quotePath=false")
	others := []string{"--patch", "--binary", from, to, "--"}
	named := []string{"--patch", from, to, "--"}
	for _, path := range withheld {
		others = append(others, ":(exclude,literal)"+path)
		named = append(named, ":(literal)"+path)
	}
	if _, err := c.diff(ctx, others...); err != nil {
		return err
	}
	_, err := c.diff(ctx, named...)
	return err
}
