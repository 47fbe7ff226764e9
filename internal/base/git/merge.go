package git

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// Conflict is a path that a merge could not settle. A side that lacks the path has the zero Item.
type Conflict struct {
	Path               string
	Base, Ours, Theirs Item
}

// Merge adds to a tree what the commit tip has changed since its ancestor base. It touches no checkout.
// The tree that it returns has markers in the files that conflict.
func (r *Repo) Merge(ctx context.Context, tree, base, tip string) (merged string, conflicts []Conflict, err error) {
	// With base as the parent of both sides, git needs no option to be told of it.
	ours, err := r.Commit(ctx, tree, base, "Merge a change")
	if err != nil {
		return "", nil, err
	}
	merge := r.store()
	// A new file follows its folder to where that has been moved. Left behind, a test would never run.
	merge.config = append(merge.config, "merge.directoryRenames=true")
	out, err := merge.output(ctx, "merge-tree", "--write-tree", "-z", "--no-messages", ours, tip)
	records := fields(out)
	// If a folder was split, git reports a conflict that names no file, and leaves the new file where it is.
	if err != nil && (exitOf(err) != 1 || len(records) == 0) {
		return "", nil, fmt.Errorf("cannot merge, which needs git 2.38 or later: %w", err)
	}
	for _, record := range records[1:] {
		about, path, _ := strings.Cut(record, "\t")
		if len(conflicts) == 0 || conflicts[len(conflicts)-1].Path != path {
			conflicts = append(conflicts, Conflict{Path: path})
		}
		c := &conflicts[len(conflicts)-1]
		words := strings.Fields(about)
		stages := map[string]*Item{"1": &c.Base, "2": &c.Ours, "3": &c.Theirs}
		*stages[words[2]] = Item{Mode: words[0], ID: words[1]}
	}
	return records[0], conflicts, nil
}

// MarkerLength is that of the markers in what MergeText gives. No underlined heading is as long.
const MarkerLength = 333

// MergeText merges three versions of a file. Each conflict has markers, and shows the base between its sides.
func (r *Repo) MergeText(ctx context.Context, ours, base, theirs []byte) (merged string, err error) {
	dir, err := os.MkdirTemp("", "tau-merge")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(dir)
	for name, content := range map[string][]byte{"ours": ours, "base": base, "theirs": theirs} {
		if err := os.WriteFile(filepath.Join(dir, name), content, 0o600); err != nil {
			return "", err
		}
	}
	c := r.store()
	c.dir = dir
	merged, err = c.output(ctx, "merge-file", "--stdout", "--diff3", fmt.Sprint("--marker-size=", MarkerLength), "ours", "base", "theirs")
	// The exit code counts the conflicts, up to 127. One above that is an error, as for a binary file.
	if exit := exitOf(err); exit > 0 && exit <= 127 {
		return merged, nil
	}
	return merged, err
}

// output is run for a command that prints its answer also when it does not exit 0.
func (c command) output(ctx context.Context, args ...string) (string, error) {
	var out strings.Builder
	c.stdout = &out
	_, err := c.run(ctx, args...)
	return out.String(), err
}

// exitOf returns git's exit code, or -1 if it has none.
func exitOf(err error) int {
	if refusal, refused := errors.AsType[*Error](err); refused {
		return refusal.exit
	}
	if exit, exited := errors.AsType[*exec.ExitError](err); exited {
		return exit.ExitCode()
	}
	return -1
}
