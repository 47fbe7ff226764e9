package landing

import (
	"context"
	"slices"
	"strings"

	"github.com/tau-run/tau-run/internal/base/git"
	"github.com/tau-run/tau-run/internal/landing/grading"
	"github.com/tau-run/tau-run/pkg/runner/grade/source"
)

// fileMoves has the new names of files, by their old ones. Both are from the checks' folder, as in the id of a test.
type fileMoves map[string]string

// testMoves returns where a commit has the files of tests that a change has written, and that others have moved.
func (t *train) testMoves(ctx context.Context, c *change, commit string) (fileMoves, error) {
	entries, err := t.objects.Changes(c.Target.Base, c.Target.Tip)
	if err != nil {
		return nil, err
	}
	landed, err := t.objects.Commit(commit)
	if err != nil {
		return nil, err
	}
	isGone := func(e git.Entry) bool {
		now, err := t.objects.Lookup(landed.Tree, e.Path)
		return source.IsTestSide(e.Path) && git.IsFile(e.NewMode) && err == nil && !git.IsFile(now.Mode)
	}
	if !slices.ContainsFunc(entries, isGone) {
		return nil, nil
	}
	renames, err := t.repo.Renames(ctx, c.Target.Tip, commit)
	moves := fileMoves{}
	for from, to := range renames {
		moves[t.repo.Relative(from)] = t.repo.Relative(to)
	}
	return moves, err
}

// inIDs renames the tests whose ids start with a file that has moved.
func (m fileMoves) inIDs(ids []string) (moved []string) {
	for _, id := range ids {
		if file, name, _ := strings.Cut(id, "::"); m[file] != "" {
			id = m[file] + "::" + name
		}
		moved = append(moved, id)
	}
	return moved
}

func (m fileMoves) inTerms(all []grading.Terms) (moved []grading.Terms) {
	for _, terms := range all {
		terms.Checks = slices.Clone(terms.Checks)
		for i, check := range terms.Checks {
			terms.Checks[i].MustPass = m.inIDs(check.MustPass)
		}
		moved = append(moved, terms)
	}
	return moved
}

// formerNames returns the tests that were removed by the changes that c was built on, if c was allowed to change any.
// What it has changed may be one of those, moved or renamed.
func (c *change) formerNames() (ids []string) {
	if len(c.retired.Changed) == 0 {
		return nil
	}
	seen := map[*change]bool{}
	for open := slices.Clone(c.needs); len(open) > 0; open = open[1:] {
		if earlier := open[0]; !seen[earlier] {
			seen[earlier] = true
			ids = append(ids, earlier.retired.Removed...)
			open = append(open, earlier.needs...)
		}
	}
	return ids
}
