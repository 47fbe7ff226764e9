// Package patchtext prepares a patch for a model that reviews it.
package patchtext

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/bluekeyes/go-gitdiff/gitdiff"

	"github.com/tau-run/tau-run/internal/base/lazy"
)

// Why a file is not shown.
const (
	Binary   = "binary"
	LockFile = "lock file"
)

var lockFiles = strings.Fields(`go.sum go.work.sum package-lock.json npm-shrinkwrap.json yarn.lock pnpm-lock.yaml bun.lock deno.lock
	Cargo.lock poetry.lock uv.lock pdm.lock Pipfile.lock pixi.lock Gemfile.lock composer.lock gradle.lockfile packages.lock.json
	pubspec.lock mix.lock flake.lock Podfile.lock Package.resolved`)

// IsLockFile reports whether a package manager pins its dependencies in a file of that name.
func IsLockFile(name string) bool { return slices.Contains(lockFiles, path.Base(name)) }

var assetTypes = strings.Fields(".png .jpg .jpeg .gif .webp .ico .bmp .avif .pdf .woff .woff2 .ttf .otf .eot .mp3 .mp4 .ogg .wav .webm .mov")

var urlHost = lazy.Regexp(`[a-z]://(?:[^/@\s]*@)?([\w.-]+)`)

// Omitted says why a reviewer need not read a file's lines, or returns "".
func Omitted(f *gitdiff.File) string {
	// A NUL byte, or a new name, must not be enough to take code out of a review.
	isAmong := func(kinds []string, part func(string) string) bool {
		return slices.Contains(kinds, part(cmp.Or(f.NewName, f.OldName))) && slices.Contains(kinds, part(cmp.Or(f.OldName, f.NewName)))
	}
	switch {
	case isAmong(lockFiles, path.Base):
		return LockFile
	case isAmong(assetTypes, func(name string) string { return strings.ToLower(path.Ext(name)) }) && strings.Contains(f.String(), "\x00"):
		return Binary
	}
	return ""
}

// Summarise returns a patch of git's --text form as valid text, with a line in the place of each file that is omitted.
func Summarise(patch io.Reader) (string, error) {
	files, _, err := gitdiff.Parse(patch)
	var text strings.Builder
	for _, f := range files {
		switch name := cmp.Or(f.NewName, f.OldName); Omitted(f) {
		case Binary:
			fmt.Fprintf(&text, "The binary file %q has changed, and is not shown.\n", name)
		case LockFile:
			fmt.Fprintln(&text, DescribeLock(f))
		default:
			text.WriteString(f.String())
		}
	}
	// A line end that git does not know would let a file's text start a line.
	shown := strings.NewReplacer("\x00", "\uFFFD", "\r\n", "\r\n", "\r", `\r`).Replace(text.String())
	return strings.ToValidUTF8(shown, "\uFFFD"), err
}

// DescribeLock is the line that stands for a lock file. It names the hosts, since such a file can have packages fetched from anywhere.
func DescribeLock(f *gitdiff.File) string {
	var added, removed int64
	hosts := map[string]bool{}
	for _, hunk := range f.TextFragments {
		added += hunk.LinesAdded
		removed += hunk.LinesDeleted
		for _, line := range hunk.Lines {
			for _, match := range urlHost.FindAllStringSubmatch(line.Line, -1) {
				if line.Op == gitdiff.OpAdd {
					hosts[match[1]] = true
				}
			}
		}
	}
	text := fmt.Sprintf("The lock file %q is not shown: %d lines added and %d removed", cmp.Or(f.NewName, f.OldName), added, removed)
	if len(hosts) > 0 {
		text += ", and the new ones name the hosts " + strings.Join(slices.Sorted(maps.Keys(hosts)), ", ")
	}
	return text + "."
}
