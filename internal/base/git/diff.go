package git

import (
	"bytes"
	"context"
	"io"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/tau-run/tau-run/internal/base/lazy"
	"github.com/tau-run/tau-run/internal/base/patchtext"
)

// Modes of a tree's entries.
const (
	Absent     = "000000"
	Regular    = "100644"
	Executable = "100755"
	Symlink    = "120000"
	Submodule  = "160000"
)

// IsFile reports whether a mode is that of a regular file.
func IsFile(mode string) bool { return strings.HasPrefix(mode, "100") }

// Entry is one path that differs between two trees. A rename is two entries.
type Entry struct {
	Path             string
	OldMode, NewMode string
	OldID, NewID     string
}

var plainDiff = []string{"diff-tree", "-r", "--no-renames", "--no-ext-diff", "--no-textconv", "--ignore-submodules=none"}

func (c command) diff(ctx context.Context, args ...string) (string, error) {
	return c.run(ctx, append(plainDiff[:len(plainDiff):len(plainDiff)], args...)...)
}

// Diff lists what differs between two commits or trees.
func (r *Repo) Diff(ctx context.Context, from, to string) ([]Entry, error) {
	// An attempt asks about the same two ids several times.
	pair := [2]string{r.knownTree(from), r.knownTree(to)}
	if known, isKnown := r.diffs.Load(pair); isKnown {
		return slices.Clone(known.([]Entry)), nil
	}
	entries, err := r.askDiff(ctx, from, to)
	if err == nil && areIDs(from, to) {
		r.diffs.Store(pair, slices.Clone(entries))
	}
	return entries, err
}

// areIDs reports whether two names always mean the same objects, unlike those of refs.
func areIDs(a, b string) bool { return objectID.MatchString(a) && objectID.MatchString(b) }

// knownTree returns the tree of a commit that was made here, and any other name as it is.
func (r *Repo) knownTree(name string) string {
	if tree, known := r.trees.Load(name); known {
		return tree.(string)
	}
	return name
}

func (r *Repo) askDiff(ctx context.Context, from, to string) ([]Entry, error) {
	c := r.store()
	// Git would read the whole of the user's index, which a list of names does not need.
	c.env = append(c.env, "GIT_INDEX_FILE=no-index")
	out, err := c.diff(ctx, "-z", "--raw", "--no-abbrev", from, to)
	return parseRaw(out), err
}

// parseRaw reads what git prints for a difference with -z --raw --no-renames.
func parseRaw(out string) (entries []Entry) {
	for parts := fields(out); len(parts) > 1; parts = parts[2:] {
		meta := strings.Fields(parts[0][1:])
		entries = append(entries, Entry{
			Path:    parts[1],
			OldMode: meta[0],
			NewMode: meta[1],
			OldID:   meta[2],
			NewID:   meta[3],
		})
	}
	return entries
}

// Renames returns the new path of each file that has moved between two commits, by its old one.
func (r *Repo) Renames(ctx context.Context, from, to string) (map[string]string, error) {
	out, err := r.store().diff(ctx, "-z", "--name-status", "--find-renames", "--diff-filter=R", from, to)
	renames := map[string]string{}
	for parts := fields(out); len(parts) > 2; parts = parts[3:] {
		renames[parts[1]] = parts[2]
	}
	return renames, err
}

// Stat counts the files and lines that differ.
func (r *Repo) Stat(ctx context.Context, from, to string) (files, insertions, deletions int, err error) {
	out, err := r.store().diff(ctx, "-z", "--numstat", from, to)
	for _, line := range fields(out) {
		counts := strings.SplitN(line, "\t", 3)
		added, _ := strconv.Atoi(counts[0]) // "-" for a binary file
		removed, _ := strconv.Atoi(counts[1])
		files = files + 1
		insertions = insertions + added
		deletions = deletions + removed
	}
	return files, insertions, deletions, err
}

// Patch writes the difference in the form that `git apply` takes.
func (r *Repo) Patch(ctx context.Context, from, to string, w io.Writer) error {
	c := r.store()
	c.stdout = w
	c.config = append(c.config, "core.quotePath=false")
	_, err := c.diff(ctx, "--patch", "--binary", "--find-renames", from, to)
	return err
}

// Hunks writes the difference in the given files with no lines of context, as text whatever git takes them for.
func (r *Repo) Hunks(ctx context.Context, from, to string, paths []string, w io.Writer) error {
	if len(paths) == 0 {
		return nil
	}
	c := r.store()
	c.stdout = w
	c.env = append(c.env, "GIT_LITERAL_PATHSPECS=1")
	for some := range slices.Chunk(paths, pathsPerCall) {
		if _, err := c.diff(ctx, append([]string{"--patch", "--text", "--unified=0", from, to, "--"}, some...)...); err != nil {
			return err
		}
	}
	return nil
}

// pathsPerCall keeps a command line within the system's limit.
const pathsPerCall = 500

// Added returns the lines that a change adds, whatever git takes the files for.
func (r *Repo) Added(ctx context.Context, from, to string) (string, error) {
	patch, err := r.store().diff(ctx, "--patch", "--text", "--unified=0", from, to)
	var added strings.Builder
	for line := range strings.Lines(patch) {
		if text, isAdded := strings.CutPrefix(line, "+"); isAdded {
			added.WriteString(text)
		}
	}
	return added.String(), err
}

// Files lists the paths in a commit.
func (r *Repo) Files(ctx context.Context, commit string) ([]string, error) {
	out, err := r.store().run(ctx, "ls-tree", "-r", "-z", "--name-only", "--full-tree", commit)
	return fields(out), err
}

// Blob returns a file's content, or a symbolic link's target.
func (r *Repo) Blob(ctx context.Context, id string) (string, error) {
	if content, err := r.newBlob(id); err == nil {
		return content, nil
	}
	var content strings.Builder
	c := r.store()
	c.stdout = &content
	_, err := c.run(ctx, "cat-file", "blob", id)
	return content.String(), err
}

// StoreBlob stores a file's content, and returns its id.
func (r *Repo) StoreBlob(ctx context.Context, content string) (string, error) {
	c := r.store()
	c.stdin = content
	return c.run(ctx, "hash-object", "-w", "--no-filters", "--stdin")
}

// ForReview returns the difference between two commits as a reviewer is shown it.
func (r *Repo) ForReview(ctx context.Context, from, to string) (string, error) {
	var patch bytes.Buffer
	c := r.store()
	c.stdout = &patch
	c.config = append(c.config, "core.quotePath=false")
	// Without --text, the change could hide itself behind a .gitattributes of its own.
	if _, err := c.diff(ctx, "--patch", "--text", "--find-renames", from, to); err != nil {
		return "", err
	}
	return patchtext.Summarise(&patch)
}

// LFSAttributes returns the first attributes file of a commit that gives paths to Git LFS, or "".
func (r *Repo) LFSAttributes(ctx context.Context, commit string) (string, error) {
	paths, err := r.Files(ctx, commit)
	for _, name := range paths {
		if path.Base(name) != ".gitattributes" {
			continue
		}
		if text, err := r.Blob(ctx, commit+":"+name); err != nil || lfsFilter.MatchString(text) {
			return name, err
		}
	}
	return "", err
}

var lfsFilter = lazy.Regexp(`(?m)^[^#\n]*\sfilter=lfs(\s|$)`)
