package stack

import (
	"context"
	"strings"

	"github.com/tau-run/tau-run/internal/base/git"
)

// Contains reports whether a tree has all of a change, so that merging it would add nothing.
func Contains(ctx context.Context, repo *git.Repo, objects *git.Objects, tree string, change []git.Entry) (bool, error) {
	// The files that others have changed too cost a merge each, so they come last.
	var edited []git.Conflict
	for _, e := range change {
		now, err := objects.Lookup(tree, e.Path)
		switch {
		case err != nil:
			return false, err
		case now == e.New():
		case now == e.Old() || now.Mode != e.NewMode:
			return false, nil
		default:
			edited = append(edited, git.Conflict{Path: e.Path, Base: e.Old(), Ours: now, Theirs: e.New()})
		}
	}
	for _, file := range edited {
		ours, marked, err := mergeFile(ctx, repo, objects, file)
		if err != nil || marked == "" {
			return false, err
		}
		merged, isSettled := settle(marked, func(h hunk) (string, bool) {
			return h.ours, h.base == "" && strings.Contains("\n"+h.ours, "\n"+h.theirs)
		})
		if !isSettled || merged != ours {
			return false, nil
		}
	}
	return true, nil
}
