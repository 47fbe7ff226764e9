package stack

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tau-run/tau-run/internal/base/git"
	"github.com/tau-run/tau-run/internal/base/lazy"
	"github.com/tau-run/tau-run/pkg/runner/grade/source"
)

// Namesake is the error for a merge that defines one name twice in a file of tests.
// In a language without a compiler the later would silently take the other's place, and so vouch for both.
type Namesake struct{ Path, Name string }

func (n *Namesake) Error() string { return fmt.Sprintf("%s would define %.200s twice", n.Path, n.Name) }

// definition matches a function, a class, or a quoted key as tables of cases have them.
var definition = lazy.Regexp(`^(?:(?:async )?(?:def|class|function|sub) +(\w+)|(\w+) *\(\) *\{$|("[^"]+"|'[^']+') *:)`)

// refuseNamesakes looks at the files of tests that a merge has made of both sides. tip is the tree of the change.
func (s *Stack) refuseNamesakes(merged []git.Entry, tip string) error {
	for _, e := range merged {
		if !source.IsTestSide(e.Path) || !source.IsCode(e.Path) || !git.IsFile(e.OldMode) || !git.IsFile(e.NewMode) {
			continue
		}
		theirs, err := s.objects.Lookup(tip, e.Path)
		if err != nil {
			return err
		}
		var counts [3]map[string]int
		for i, item := range []git.Item{e.New(), e.Old(), theirs} {
			if counts[i], err = s.definitionsIn(item); err != nil {
				return err
			}
		}
		for _, name := range slices.Sorted(maps.Keys(counts[0])) {
			if counts[0][name] > max(1, counts[1][name], counts[2][name]) {
				return &Namesake{e.Path, name}
			}
		}
	}
	return nil
}

func (s *Stack) definitionsIn(file git.Item) (map[string]int, error) {
	if !git.IsFile(file.Mode) {
		return nil, nil
	}
	text, err := s.objects.Blob(file.ID)
	return countDefinitions(string(text)), err
}

// countDefinitions returns, for each name, the most that one block has of it. Indentation tells the blocks apart.
func countDefinitions(text string) map[string]int {
	type block struct {
		indent int
		counts map[string]int
	}
	most := map[string]int{}
	open := []block{{-1, map[string]int{}}}
	for line := range codeLines(text) {
		for open[len(open)-1].indent >= line.indent {
			open = open[:len(open)-1]
		}
		// "_" is the name for what needs none.
		if match := definition.FindStringSubmatch(line.text); match != nil && match[1] != "_" {
			name := strings.Join(match[1:], "")
			counts := open[len(open)-1].counts
			counts[name]++
			most[name] = max(most[name], counts[name])
		}
		open = append(open, block{line.indent, map[string]int{}})
	}
	return most
}
