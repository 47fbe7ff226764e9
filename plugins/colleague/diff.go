package colleague

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/bluekeyes/go-gitdiff/gitdiff"

	"github.com/tau-run/tau-run/internal/base/logs"
	"github.com/tau-run/tau-run/internal/base/patchtext"
	"github.com/tau-run/tau-run/pkg/executor"
)

// defaultBranches is tried in order when no base is named.
var defaultBranches = []string{
	"refs/heads/main", "refs/remotes/origin/HEAD", "refs/remotes/origin/main", "refs/heads/master", "refs/remotes/origin/master",
	"refs/heads/trunk", "refs/heads/develop", "refs/heads/default",
}

// Why a file was left unread, which makes a review incomplete.
const (
	unreadTooLarge = "too large"
	unreadNoAnswer = "no answer"
)

// Unread is a changed file that the model was not shown in full, or gave no answer on.
type Unread struct {
	File   string `json:"file"`
	Reason string `json:"reason"`
}

// changedFile is one file of the diff, as the model is shown it.
type changedFile struct {
	name, heading string
	lines         []string
	// shown has the line numbers of the new side, or of the old one if the file was deleted.
	shown map[int]bool
}

// findBase returns the commit or tree that HEAD is compared with.
func (w *work) findBase(ctx context.Context) (string, error) {
	candidates := []string{w.Base, "origin/" + w.Base}
	tree := w.order.Worktree
	if w.Base == "" && tree.Tip != tree.Base {
		return tree.Base, nil
	} else if w.Base == "" {
		candidates = defaultBranches
	}
	for _, name := range candidates {
		id, _ := w.git(ctx, "rev-parse", "--verify", "--quiet", "--end-of-options", name+"^{}")
		if id == "" {
			continue
		}
		if kind, _ := w.git(ctx, "cat-file", "-t", id); kind == "tree" {
			return id, nil // Before a first commit, the base is the empty tree.
		}
		fork, err := w.git(ctx, "merge-base", id, "HEAD")
		if fork == "" && err == nil {
			err = executor.Errorf("base_not_found", "%s and HEAD share no history here: name another base, or fetch more of a shallow clone", name)
		}
		return fork, err
	}
	return "", cmp.Or(ctx.Err(), executor.Errorf("base_not_found", "there is no %s to compare with: name a base", cmp.Or(w.Base, "default branch")))
}

func (w *work) changedFiles(ctx context.Context, base string) (files []*changedFile, err error) {
	// --text, or the change could hide itself behind a .gitattributes of its own.
	patch, err := w.git(
		ctx,
		"diff-tree",
		"-r",
		"--patch",
		"--text",
		"--ignore-submodules=none",
		"--find-renames",
		"--unified=5",
		"--relative",
		base,
		"HEAD",
	)
	if err != nil || patch == "" {
		return nil, err
	}
	parsed, _, err := gitdiff.Parse(strings.NewReader(patch + "\n"))
	for _, f := range parsed {
		file := render(f)
		reason := patchtext.Omitted(f)
		if reason != "" {
			w.report.Unread = append(w.report.Unread, Unread{file.name, reason})
		}
		if reason == patchtext.LockFile {
			file.lines = []string{patchtext.DescribeLock(f)}
		}
		if reason != patchtext.Binary {
			files = append(files, file)
		}
	}
	return files, err
}

// render numbers the lines, so that the model need not count.
func render(f *gitdiff.File) *changedFile {
	file := &changedFile{name: cmp.Or(f.NewName, f.OldName), shown: map[int]bool{}}
	file.heading = "\n### " + file.name
	switch {
	case f.IsDelete:
		file.heading += " (deleted)"
	case f.IsNew:
		file.heading += " (new)"
	case f.IsRename:
		file.heading += " (renamed from " + f.OldName + ")"
	}
	if f.OldMode != 0 && f.NewMode != 0 && f.OldMode != f.NewMode {
		file.heading += fmt.Sprintf(" (mode %o to %o)", f.OldMode, f.NewMode)
	}
	for _, hunk := range f.TextFragments {
		number := int(hunk.NewPosition)
		if f.IsDelete {
			number = int(hunk.OldPosition)
		}
		file.lines = append(file.lines, "@@ "+hunk.Comment)
		for _, line := range hunk.Lines {
			text := logs.Printable(strings.ToValidUTF8(strings.TrimRight(line.String(), "\r\n"), "\uFFFD"))
			file.shown[number] = true
			if line.Op == gitdiff.OpDelete && !f.IsDelete {
				file.lines = append(file.lines, "\t"+text)
				continue
			}
			file.lines = append(file.lines, fmt.Sprintf("%d\t%s", number, text))
			number++
		}
	}
	return file
}

// part is as much of the diff as the model reads at once.
type part struct {
	text  strings.Builder
	size  int
	files []string
}

// sizeInJSON allows for the escapes that a line gets in a request.
func sizeInJSON(line string) int {
	return len(line) + 2 + strings.Count(line, "\t") + strings.Count(line, `"`) + strings.Count(line, `\`)
}

// split packs files into parts of at most size bytes, and returns the files with a line that fits in none.
func split(files []*changedFile, size int) (parts []*part, tooLarge []string) {
	current := &part{size: size}
	add := func(line string) {
		current.text.WriteString(line + "\n")
		current.size += sizeInJSON(line)
	}
	for _, file := range files {
		whole := 0
		open := false
		for _, line := range file.lines {
			whole += sizeInJSON(line)
		}
		for _, line := range append([]string{""}, file.lines...) {
			needed := sizeInJSON(line) + sizeInJSON(file.heading)
			if needed > size {
				tooLarge = append(tooLarge, file.name)
				continue
			}
			if !open && whole+needed <= size {
				needed += whole // A file that fits in one part is not cut.
			}
			if current.size+needed > size {
				current = &part{}
				open = false
				parts = append(parts, current)
			}
			if !open {
				add(file.heading)
				current.files = append(current.files, file.name)
				open = true
			}
			if line != "" {
				add(line)
			}
		}
	}
	return parts, slices.Compact(tooLarge)
}
