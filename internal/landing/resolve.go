package landing

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/tau-run/tau-run/internal/base/document"
	"github.com/tau-run/tau-run/internal/base/problem"
	"github.com/tau-run/tau-run/internal/base/shellword"
	"github.com/tau-run/tau-run/internal/landing/grading"
	"github.com/tau-run/tau-run/internal/landing/review"
	"github.com/tau-run/tau-run/internal/landing/stack"
	"github.com/tau-run/tau-run/internal/queue"
	"github.com/tau-run/tau-run/pkg/contract"
	"github.com/tau-run/tau-run/pkg/runner"
	"github.com/tau-run/tau-run/pkg/runner/engine"
	"github.com/tau-run/tau-run/pkg/runner/receipt"
)

// resolve has an agent settle a conflict, in a revision that is proved against the train as it is. It counts only in this landing.
func (t *train) resolve(ctx context.Context, s *stack.Stack, c *change, conflict *stack.Conflict) error {
	t.tell("asking %s to resolve %s: %v", t.Resolve, c.RunID, conflict)
	resolved, err := t.runResolver(ctx, s, c, conflict)
	if err != nil {
		return err
	}
	if !resolved.OK {
		next := "tau-run diff " + resolved.RunID + " shows what it tried"
		return setAside{
			problem.New(problem.Blocked, "merge_conflict", next, "%v, and %s has not passed: %s", conflict, resolved.RunID, resolved.Reason()),
		}
	}
	if t.resolutions[c], err = read(t.runner.Store, resolved.RunDir); err != nil {
		return err
	}
	return t.put(ctx, s, c)
}

func (t *train) runResolver(ctx context.Context, s *stack.Stack, c *change, conflict *stack.Conflict) (*receipt.Receipt, error) {
	const node = "resolve"
	base, err := s.Tip(ctx)
	if err != nil {
		return nil, err
	}
	marked, err := t.repo.Commit(ctx, conflict.Tree, base, c.message+"\n")
	if err != nil {
		return nil, err
	}
	current, err := t.currentTerms(ctx, c)
	if err != nil {
		return nil, err
	}
	compiled, err := resolverTerms(c, current, conflict).Compile(t.runner, grading.Job{
		DagID:        node,
		Goal:         cmp.Or(c.Goal, c.DagID),
		Base:         base,
		AllowedPaths: c.allowedPaths,
		Node: map[string]any{
			"id":           node,
			"executor":     "agent",
			"max_attempts": 2,
			"idempotent":   true,
			"config": map[string]any{
				"preset": t.Resolve,
				"task":   "The change for this goal has been merged with other work. Resolve the conflicts so that both keep working.",
			},
		},
	})
	if err != nil {
		return nil, err
	}
	start := runner.Start{
		From: &engine.Pin{Commit: base, Onto: t.Onto},
		Revision: &engine.Revision{
			Of:      append(slices.Clone(c.Revises), c.RunID),
			Comment: "Resolve the conflicts in these files, and leave no marker:\n" + strings.Join(conflict.Paths, "\n"),
			Tip:     marked,
			Bases:   map[string]string{node: base},
		},
	}
	return queue.Dispatcher{Runner: t.runner}.Start(ctx, compiled, start, func(job queue.Job) error {
		// It is built on changes that may never land, so it must not be offered for landing by itself.
		return review.Drop(job.Dir, "tau-run land", "a resolution counts only in the landing that asked for it")
	})
}

// resolverTerms is the change's own, with one more check: no marker may be left, even in a file that no test reads.
func resolverTerms(c *change, own []grading.Terms, conflict *stack.Conflict) grading.Terms {
	terms := append(slices.Clone(own), grading.Terms{Setting: grading.Setting{Path: c.Target.Path}})[0]
	terms.Checks = slices.Clone(terms.Checks)
	for i := range terms.Checks {
		terms.Checks[i].RunsOnBase = false
		// Nobody can be asked amid a landing.
		terms.Checks[i].ChangedExpectations = contract.Refuse
		terms.Checks[i].MayChange = c.retired.Changed
	}
	search := []string{"git", "--literal-pathspecs", "grep", "--quiet", "-E", `^(<{7}|>{7}) [0-9a-f]{40}`, "--"}
	script := fmt.Sprintf(
		`cd "$(git rev-parse --show-toplevel)"; %s || exit $(($? - 1)); exit 1`,
		shellword.Join(append(search, conflict.Paths...)...),
	)
	terms.Checks = append(terms.Checks, contract.Check{Name: "no-conflict-markers", Run: document.Script(script)})
	return terms
}
