package view

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/bluekeyes/go-gitdiff/gitdiff"
	"github.com/tau-run/tau-run/internal/base/git"
	"github.com/tau-run/tau-run/internal/base/logs"
)

const (
	// Beyond this many lines, a file's are sent only when it is asked for.
	mostDiffLines = 30_000
	// These bound the pictures that are sent with a diff.
	mostImageBytes, mostImagesBytes = 4 << 20, 24 << 20
)

// imageTypes has the pictures that a browser can show.
var imageTypes = map[string]string{
	".png":  "image/png",
	".jpg":  "image/jpeg",
	".jpeg": "image/jpeg",
	".gif":  "image/gif",
	".webp": "image/webp",
	".avif": "image/avif",
	".ico":  "image/x-icon",
	".svg":  "image/svg+xml",
}

// ImageType returns the media type of a picture's name, or "" for another file's.
func ImageType(name string) string { return imageTypes[strings.ToLower(path.Ext(name))] }

// DiffFile is what a change does to one file.
type DiffFile struct {
	FileStat
	// Kind is added, deleted, renamed or modified.
	Kind string `json:"kind"`
	// Mode says how its mode has changed, if it has.
	Mode  string `json:"mode,omitempty"`
	Hunks []Hunk `json:"hunks"`
	// IsFolded is set if its hunks are left out for their size.
	IsFolded bool `json:"folded,omitempty"`
	// Before and After are data URLs of a picture.
	Before string `json:"before,omitempty"`
	After  string `json:"after,omitempty"`
}

// Hunk is some neighbouring lines. Each starts with +, - or a space.
type Hunk struct {
	OldStart int64    `json:"old_start"`
	NewStart int64    `json:"new_start"`
	Heading  string   `json:"heading"`
	Lines    []string `json:"lines"`
}

// FileStat is the size of a change in one file.
type FileStat struct {
	Path string `json:"path"`
	// From is the path that it was renamed from.
	From       string `json:"from,omitempty"`
	Insertions int64  `json:"insertions"`
	Deletions  int64  `json:"deletions"`
	Binary     bool   `json:"binary,omitempty"`
}

func statOf(file *gitdiff.File) FileStat {
	stat := FileStat{Path: cmp.Or(file.NewName, file.OldName), Binary: file.IsBinary}
	if file.IsRename {
		stat.From = file.OldName
	}
	for _, fragment := range file.TextFragments {
		stat.Insertions += fragment.LinesAdded
		stat.Deletions += fragment.LinesDeleted
	}
	return stat
}

// Stat counts the lines of the patch, file by file.
func (c Change) Stat() ([]FileStat, error) {
	files, _, err := gitdiff.Parse(strings.NewReader(c.Patch))
	stats := []FileStat{}
	for _, file := range files {
		stats = append(stats, statOf(file))
	}
	return stats, err
}

// Readable is the patch with one line in the place of each binary file's data.
func (c Change) Readable() string {
	var text strings.Builder
	isData := false
	for line := range strings.Lines(c.Patch) {
		switch {
		case line == "GIT binary patch\n":
			isData = true
			text.WriteString("Binary files differ\n")
		case strings.HasPrefix(line, "diff --git "):
			isData = false
		}
		if !isData {
			text.WriteString(line)
		}
	}
	return text.String()
}

// Diff lays a change out for a person. The files named in unfolded are given whole, however large.
func (r *Run) Diff(ctx context.Context, c Change, unfolded []string) ([]DiffFile, error) {
	parsed, _, err := gitdiff.Parse(strings.NewReader(c.Patch))
	files := []DiffFile{}
	pictures := gallery{run: r, room: mostImagesBytes}
	var lines int64
	for _, f := range parsed {
		file := DiffFile{FileStat: statOf(f), Kind: kindOf(f), Hunks: []Hunk{}}
		if f.OldMode != 0 && f.NewMode != 0 && f.OldMode != f.NewMode {
			file.Mode = fmt.Sprintf("%o to %o", f.OldMode, f.NewMode)
		}
		size := file.Insertions + file.Deletions
		file.IsFolded = lines+size > mostDiffLines && !slices.Contains(unfolded, file.Path)
		if !file.IsFolded {
			lines += size
			file.Hunks = hunksOf(f)
		}
		file.Before, file.After = pictures.of(ctx, f)
		files = append(files, file)
	}
	return files, err
}

func kindOf(f *gitdiff.File) string {
	switch {
	case f.IsNew:
		return "added"
	case f.IsDelete:
		return "deleted"
	case f.IsRename:
		return "renamed"
	}
	return "modified"
}

func hunksOf(f *gitdiff.File) []Hunk {
	hunks := []Hunk{}
	for _, fragment := range f.TextFragments {
		hunk := Hunk{OldStart: fragment.OldPosition, NewStart: fragment.NewPosition, Heading: logs.Printable(fragment.Comment)}
		for _, line := range fragment.Lines {
			hunk.Lines = append(hunk.Lines, line.Op.String()+visible(line))
		}
		hunks = append(hunks, hunk)
	}
	return hunks
}

// visible marks the line end of a changed line unless it is a plain one, since that may be all that has changed.
func visible(line gitdiff.Line) string {
	text, hasEnd := strings.CutSuffix(line.Line, "\n")
	text, hasReturn := strings.CutSuffix(text, "\r")
	text = logs.Printable(text)
	switch {
	case line.Op == gitdiff.OpContext:
		return text
	case !hasEnd:
		return text + " ⊘ no line end"
	case hasReturn:
		return text + "␍"
	}
	return text
}

// gallery finds the pictures of a change.
type gallery struct {
	run  *Run
	repo *git.Repo
	room int
}

func (g *gallery) of(ctx context.Context, f *gitdiff.File) (before, after string) {
	kind := ImageType(cmp.Or(f.NewName, f.OldName))
	if kind == "" || g.room <= 0 {
		return "", ""
	}
	old := g.blob(ctx, f.OldOIDPrefix)
	// The objects of a change that was not kept are only in its patch.
	var changed bytes.Buffer
	if gitdiff.Apply(&changed, strings.NewReader(old), f) != nil {
		changed.Reset()
	}
	return g.url(kind, old), g.url(kind, changed.String())
}

// blob returns "" for what the repository lacks.
func (g *gallery) blob(ctx context.Context, id string) string {
	if strings.Trim(id, "0") == "" {
		return ""
	}
	if g.repo == nil {
		g.repo, _ = git.Open(ctx, g.run.State.Target.Path)
	}
	if g.repo == nil {
		return ""
	}
	content, _ := g.repo.Blob(ctx, id)
	return content
}

func (g *gallery) url(kind, content string) string {
	if content == "" || len(content) > mostImageBytes {
		return ""
	}
	g.room -= len(content)
	return "data:" + kind + ";base64," + base64.StdEncoding.EncodeToString([]byte(content))
}
