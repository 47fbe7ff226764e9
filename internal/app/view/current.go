package view

import (
	"context"
	"strings"

	"github.com/tau-run/tau-run/internal/base/problem"
	"github.com/tau-run/tau-run/internal/landing/review"
	"github.com/tau-run/tau-run/pkg/runner/store"
)

// CurrentOfRow returns the folder of the one run that a row's id stands for now, or "".
// Runs that a revision has replaced give way, as do revisions that failed and runs that failed before one that passed, and then the runs that have landed or were dropped.
func CurrentOfRow(ctx context.Context, runs store.Store, id string) string {
	entries, _ := runs.List("") // Whoever asks has listed them already.
	var standings review.Reader
	defer standings.Close()
	var standing, open []string
	hasPassedSince := false
	for _, entry := range entries {
		if !strings.HasSuffix(entry.Name, "-"+id) {
			continue
		}
		r, _, err := store.Read(entry.Dir)
		if err != nil {
			return ""
		}
		state := standings.Of(ctx, r)
		if state != nil && state.ReplacedBy != "" || (r.Revises != nil || hasPassedSince) && r.ExitCode() == problem.Blocked {
			continue
		}
		hasPassedSince = hasPassedSince || r.OK
		standing = append(standing, entry.Dir)
		if state == nil || state.IsOpen() {
			open = append(open, entry.Dir)
		}
	}
	for _, dirs := range [][]string{standing, open} {
		if len(dirs) == 1 {
			return dirs[0]
		}
	}
	return ""
}
