package agent

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tau-run/tau-run/pkg/executor"
)

// setAsideName is the artifact with the change that a new conversation was started without. Each later attempt gets it too.
const setAsideName = "set-aside.patch"

// gradedCodes are the refusals that the same files would meet again.
var gradedCodes = []string{"check_failed", "check_passed_before", "tests_lost", "tests_prove_nothing"}

// work has the agent do the task. A resumed conversation may only insist that its refused change is right.
// That would waste the attempt, so a new conversation then starts from clean files.
func (a *attempt) work(ctx context.Context, talk *conversation, r *repository, ask func() (string, error)) (*session, error) {
	refused := ""
	if talk.resume != nil && a.hasRefusedFiles() {
		refused = r.files(ctx)
	}
	s, err := a.converse(ctx, talk, r, ask)
	if err != nil || talk.resume == nil || !s.endedWell() || refused == "" || r.files(ctx) != refused || !a.afford(s.used()) {
		return s, err
	}
	patch, err := os.ReadFile(a.order.Unfinished.Patch)
	if err != nil {
		return s, err
	}
	if err := r.apply(ctx, patch, "--reverse"); err != nil {
		return s, ctx.Err()
	}
	return a.startAfresh(ctx, talk, r, ask, patch, s)
}

func (a *attempt) startAfresh(
	ctx context.Context,
	talk *conversation,
	r *repository,
	ask func() (string, error),
	patch []byte,
	first *session,
) (*session, error) {
	a.reporter.Progress("it left the refused change as it was, so a new conversation starts from clean files")
	// The first conversation may have committed the change.
	if _, err := r.gitWith(ctx, nil, "", "reset", "--quiet", a.order.Worktree.Tip); err != nil {
		return first, err
	}
	if err := executor.WriteArtifact(a.order, setAsideName, patch); err != nil {
		return first, err
	}
	clean := r.files(ctx)
	a.order.Unfinished = &executor.Unfinished{Patch: a.order.Unfinished.Patch}
	a.spent = first.used()
	if err := talk.forget(); err != nil {
		return first, err
	}
	s, err := a.converse(ctx, talk, r, ask)
	// The earlier work is better than none, even if the attempt has been stopped.
	if ctx := context.WithoutCancel(ctx); r.files(ctx) == clean {
		err = cmp.Or(err, r.apply(ctx, patch), os.Remove(filepath.Join(a.order.Paths.Artifacts, setAsideName)))
	}
	if s == nil {
		return first, err
	}
	s.earlierEvents = first.raw.Bytes()
	return s, err
}

// hasRefusedFiles reports whether the worktree holds just the change that a check has refused.
func (a *attempt) hasRefusedFiles() bool {
	earlier := a.order.Unfinished
	failure := a.order.LastFailure
	return earlier != nil && earlier.Restored && failure != nil && failure.Patch == earlier.Patch && slices.Contains(gradedCodes, failure.Code)
}

// afford takes what has been used from the order's budget, and reports whether any is left.
func (a *attempt) afford(used executor.Usage) bool {
	if a.order.BudgetUSD == 0 || used.CostUSD == nil {
		return true
	}
	a.order.BudgetUSD -= *used.CostUSD
	return a.order.BudgetUSD > 0
}

func (s *session) endedWell() bool { return s.exit == 0 && s.done && s.failure == "" }

// files returns the id of a tree of the worktree's files as they are, or "" if git cannot read them.
func (r *repository) files(ctx context.Context) string {
	for _, args := range [][]string{{"read-tree", "--reset", r.order.Worktree.Tip}, {"add", "--all", ":/"}} {
		if _, err := r.git(ctx, "", args...); err != nil {
			return ""
		}
	}
	tree, _ := r.git(ctx, "", "write-tree")
	return tree
}

// apply changes the files by a patch, whose paths start at the top of the worktree.
func (r *repository) apply(ctx context.Context, patch []byte, flags ...string) error {
	top, err := r.git(ctx, "", "rev-parse", "--show-cdup")
	if err != nil {
		return err
	}
	args := []string{"-C", strings.TrimSpace(top), "apply", "--whitespace=nowarn"}
	_, err = r.git(ctx, string(patch), append(args, flags...)...)
	return err
}
