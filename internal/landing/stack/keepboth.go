package stack

import (
	"bytes"
	"context"
	"path"
	"slices"
	"strings"

	"github.com/tau-run/tau-run/internal/base/git"
	"github.com/tau-run/tau-run/internal/base/lazy"
	"github.com/tau-run/tau-run/pkg/runner/grade/source"
)

const python = ".py"

// prose matches changelogs and docs. A plain .txt is left out, as it may be a list of requirements or a build file.
var prose = lazy.Regexp(`(?i)\.(md|mdx|markdown|rst|adoc)$|(^|/)(changelog|changes|news|history|release[-_]?notes|authors|readme)(\.txt)?$`)

// keepBoth stores a file with the lines of both sides, and returns its id. It returns "" unless both only added lines
// at one place, in a file where the order of such additions means nothing.
func (s *Stack) keepBoth(ctx context.Context, c git.Conflict) (string, error) {
	if !prose.MatchString(c.Path) && !source.IsTestSide(c.Path) {
		return "", nil
	}
	_, marked, err := mergeFile(ctx, s.repo, s.objects, c)
	if err != nil || marked == "" {
		return "", err
	}
	join := func(h hunk) (string, bool) { return h.ours + h.theirs, h.base == "" }
	if path.Ext(c.Path) == python {
		join = joinPython
	}
	text, onlyAdds := settle(marked, join)
	if !onlyAdds {
		return "", nil
	}
	return s.repo.StoreBlob(ctx, text)
}

// joinPython puts first the side that goes on with the block above. After a definition of the other's, it would become part of that.
func joinPython(h hunk) (string, bool) {
	if !wouldTakeIn(h.ours, h.theirs) {
		return h.ours + h.theirs, h.base == ""
	}
	return h.theirs + h.ours, h.base == "" && !wouldTakeIn(h.theirs, h.ours)
}

// wouldTakeIn reports whether the first text has a definition that is less indented than the start of the second.
func wouldTakeIn(first, second string) bool {
	following := source.Lines(python, second)
	return len(following) > 0 && slices.ContainsFunc(source.Lines(python, first), func(line source.Line) bool {
		return line.Indent < following[0].Indent && definition.MatchString(line.Text)
	})
}

// mergeFile returns our side, and the merge with its markers. Both are "" unless all three sides are text files.
func mergeFile(ctx context.Context, repo *git.Repo, objects *git.Objects, c git.Conflict) (ours, marked string, err error) {
	var versions [3][]byte
	for i, item := range []git.Item{c.Ours, c.Base, c.Theirs} {
		if !git.IsFile(item.Mode) {
			return "", "", nil
		}
		versions[i], err = objects.Blob(item.ID)
		if err != nil || bytes.IndexByte(versions[i], 0) >= 0 {
			return "", "", err
		}
	}
	marked, err = repo.MergeText(ctx, versions[0], versions[1], versions[2])
	return string(versions[0]), marked, err
}

// hunk is one conflict in a file.
type hunk struct{ ours, base, theirs string }

// settle replaces each conflict by what choose makes of it, and reports whether that could do so for all.
func settle(marked string, choose func(hunk) (string, bool)) (string, bool) {
	var text, section strings.Builder
	var h hunk
	for line := range strings.Lines(marked) {
		isMarker := strings.Contains("<|=>", line[:1]) && len(line)-len(strings.TrimLeft(line, line[:1])) == git.MarkerLength
		if !isMarker {
			section.WriteString(line)
			continue
		}
		switch line[0] {
		case '<':
			text.WriteString(section.String())
		case '|':
			h.ours = section.String()
		case '=':
			h.base = section.String()
		case '>':
			h.theirs = section.String()
			chosen, isSettled := choose(h)
			if !isSettled {
				return "", false
			}
			text.WriteString(chosen)
		}
		section.Reset()
	}
	return text.String() + section.String(), true
}
