package stack

import (
	"fmt"
	"maps"
	"slices"

	"github.com/tau-run/tau-run/internal/base/git"
	"github.com/tau-run/tau-run/internal/base/lazy"
	"github.com/tau-run/tau-run/pkg/runner/grade/source"
)

// Namesake is the error for a merge that defines one name twice in a file of tests.
// In a language without a compiler the later would silently take the other's place, and so vouch for both.
type Namesake struct{ Path, Name string }

func (n *Namesake) Error() string { return fmt.Sprintf("%s would define %.200s twice", n.Path, n.Name) }

var (
	// uncompiled matches the files of the languages in which that can happen.
	uncompiled = lazy.Regexp(`\.(py|rb|php|[cm]?[jt]sx?)$`)
	definition = lazy.Regexp(`^(?:async )?(?:def|class|function) +([\w$]+(?:(?:\.|::)\w+)*[?!]?)`)
	// caseKey is a quoted key, as tables of cases have them.
	caseKey = lazy.Regexp(`^("[^"]+"|'[^']+') *:`)
)

// refuseNamesakes looks at the files of tests that a merge has made of both sides. tip is the tree of the change.
func (s *Stack) refuseNamesakes(merged []git.Entry, tip string) error {
	for _, e := range merged {
		if !source.IsTestSide(e.Path) || !uncompiled.MatchString(e.Path) || !git.IsFile(e.OldMode) || !git.IsFile(e.NewMode) {
			continue
		}
		theirs, err := s.objects.Lookup(tip, e.Path)
		if err != nil {
			return err
		}
		var counts [3]map[string]int
		for i, item := range []git.Item{e.New(), e.Old(), theirs} {
			if counts[i], err = s.definitionsIn(e.Path, item); err != nil {
				return err
			}
		}
		for _, name := range slices.Sorted(maps.Keys(counts[0])) {
			// A name that one side repeats by itself is one that may be repeated, as that of an overload is.
			if counts[0][name] > 1 && max(counts[1][name], counts[2][name]) <= 1 {
				return &Namesake{e.Path, name}
			}
		}
	}
	return nil
}

func (s *Stack) definitionsIn(name string, file git.Item) (map[string]int, error) {
	if !git.IsFile(file.Mode) {
		return nil, nil
	}
	text, err := s.objects.Blob(file.ID)
	return countDefinitions(source.Lines(name, string(text))), err
}

// countDefinitions returns, for each name, the most that one block has of it. Indentation tells the blocks apart.
func countDefinitions(lines []source.Line) map[string]int {
	type block struct {
		indent int
		counts map[string]int
	}
	most := map[string]int{}
	open := []block{{-1, map[string]int{}}}
	for _, line := range lines {
		for open[len(open)-1].indent >= line.Indent {
			open = open[:len(open)-1]
		}
		if name := nameDefinedBy(line.Text); name != "" {
			counts := open[len(open)-1].counts
			counts[name]++
			most[name] = max(most[name], counts[name])
		}
		open = append(open, block{line.Indent, map[string]int{}})
	}
	return most
}

func nameDefinedBy(line string) string {
	for _, pattern := range []*lazy.Pattern{definition, caseKey} {
		if match := pattern.FindStringSubmatch(line); match != nil {
			return match[1]
		}
	}
	return ""
}
