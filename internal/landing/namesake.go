package landing

import (
	"fmt"
	"slices"

	"github.com/tau-run/tau-run/internal/base/git"
	"github.com/tau-run/tau-run/internal/base/problem"
	"github.com/tau-run/tau-run/pkg/runner/grade/source"
)

// refuseNamesake sets a change aside if an earlier car has put a test of the same name in the same file.
// In Python the later one would silently take the other's place, and so vouch for both.
func (t *train) refuseNamesake(c *change) error {
	isGained := map[string]bool{}
	for _, id := range c.gained {
		isGained[id] = true
	}
	for _, earlier := range t.cars {
		i := slices.IndexFunc(earlier.gained, func(id string) bool { return isGained[id] })
		if i < 0 || c.isBuiltOn(earlier) {
			continue
		}
		file, err := t.sharedTestFile(c, earlier)
		if err != nil {
			return err
		}
		if file != "" {
			next := fmt.Sprintf(`tau-run revise %s "Give your new tests other names."`, c.RunID)
			const message = "it and %s have both changed %s, and both claim the test %.200s"
			return setAside{problem.New(problem.Blocked, "test_name_taken", next, message, earlier.RunID, file, earlier.gained[i])}
		}
	}
	return nil
}

func (c *change) isBuiltOn(other *change) bool {
	seen := map[*change]bool{}
	for open := slices.Clone(c.needs); len(open) > 0; open = open[1:] {
		if !seen[open[0]] {
			seen[open[0]] = true
			open = append(open, open[0].needs...)
		}
	}
	return seen[other]
}

// sharedTestFile returns a file of the test side that two changes have left in different states, or "".
func (t *train) sharedTestFile(a, b *change) (string, error) {
	own, err := t.objects.Changes(a.Target.Base, a.Target.Tip)
	if err != nil {
		return "", err
	}
	others, err := t.objects.Changes(b.Target.Base, b.Target.Tip)
	for _, e := range own {
		differs := func(other git.Entry) bool { return other.Path == e.Path && other.New() != e.New() }
		if source.IsTestSide(e.Path) && slices.ContainsFunc(others, differs) {
			return e.Path, err
		}
	}
	return "", err
}
