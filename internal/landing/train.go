package landing

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/tau-run/tau-run/internal/base/problem"
	"github.com/tau-run/tau-run/internal/landing/grading"
	"github.com/tau-run/tau-run/pkg/runner/engine"
	"github.com/tau-run/tau-run/pkg/runner/grade"
	"github.com/tau-run/tau-run/pkg/runner/receipt"
	"github.com/tau-run/tau-run/pkg/runner/store"
)

// train is one try at putting the changes on one tip of the branch.
type train struct {
	*landing
	base string
	// cars has the changes that are on it, and commits the commit of each. present has those that would add nothing.
	cars, present []*change
	commits       []string
	aside         map[*change]*problem.Problem
	// resolutions has what an agent has made of the changes that conflict.
	resolutions map[*change]*change
	// ways has how each project is tested in the commits that have been asked about.
	ways map[projectAt]*grading.Ways
}

// verdict is how the first cars of a train did together.
type verdict struct {
	terms    []grading.Terms
	receipts []*receipt.Receipt
}

func (v *verdict) last() *receipt.Receipt { return v.receipts[len(v.receipts)-1] }

// settle sets changes aside until the rest pass together. It returns nil if none is left.
func (t *train) settle(ctx context.Context) (*verdict, error) {
	// So many cars at the front are known to pass.
	good := 0
	var ofGood *verdict
	for {
		if err := t.couple(ctx, good); err != nil {
			return nil, err
		}
		if len(t.cars) == good {
			return ofGood, nil
		}
		bad := len(t.cars)
		ofBad, err := t.grade(ctx, bad)
		if err != nil || ofBad.last().OK {
			return ofBad, err
		}
		for bad-good > 1 {
			middle := (good + bad) / 2
			v, err := t.grade(ctx, middle)
			if err != nil {
				return nil, err
			}
			if v.last().OK {
				good, ofGood = middle, v
			} else {
				bad, ofBad = middle, v
			}
		}
		// No change is to blame for a machine that cannot run the checks.
		if failed := ofBad.last(); failed.Has(grade.CannotStart) {
			return nil, problem.New(
				problem.NotReady,
				string(grade.CannotStart),
				"tau-run logs "+failed.RunID,
				"nothing was landed: %s",
				failed.Reason(),
			)
		}
		t.blame(t.cars[bad-1], ofBad.last())
	}
}

// grade holds the first cars to all their checks.
func (t *train) grade(ctx context.Context, count int) (*verdict, error) {
	var terms []grading.Terms
	var retired grading.Retired
	for _, c := range t.cars[:count] {
		retired.Add(grading.Retired{Changed: c.formerNames()})
		for _, taken := range []*change{c, t.resolutions[c]} {
			if taken == nil {
				continue
			}
			moves, err := t.testMoves(ctx, taken, t.commits[count-1])
			if err != nil {
				return nil, err
			}
			current, err := t.currentTerms(ctx, taken)
			if err != nil {
				return nil, err
			}
			terms = append(terms, moves.inTerms(current)...)
			retired.Add(taken.retired)
			retired.Add(grading.Retired{Changed: moves.inIDs(taken.retired.Changed), Waived: moves.inIDs(taken.retired.Waived)})
		}
	}
	v := &verdict{terms: grading.Together(terms, retired)}
	if len(v.terms) == 0 {
		v.terms = []grading.Terms{{Setting: grading.Setting{Path: t.repo.Path}}}
	}
	t.gradings++
	t.tell("grading %d of %d changes together on %s", count, len(t.cars), t.Onto)
	goal := fmt.Sprintf("Land on %s: %s", t.Onto, subjectOf(t.cars[0]))
	if count > 1 {
		goal = fmt.Sprintf("Land %d changes on %s", count, t.Onto)
	}
	if t.DryRun {
		goal = "Dry run, which moves no branch. " + goal
	}
	var err error
	v.receipts, err = grading.Grade(ctx, t.runner, v.terms, grading.OfCommit(DagID, goal, t.base, t.commits[count-1]))
	return v, err
}

func subjectOf(c *change) string {
	subject, _, _ := strings.Cut(strings.TrimSpace(cmp.Or(c.Goal, c.DagID)), "\n")
	return subject
}

func (t *train) blame(c *change, graded *receipt.Receipt) {
	next := fmt.Sprintf("tau-run logs %s shows why; if landing it by itself fails too, drop it and run its task again", graded.RunID)
	message := fmt.Sprintf("with what is before it on %s, %s", t.Onto, graded.Reason())
	if failsOnBase(graded) {
		next = fmt.Sprintf("tau-run logs %s shows why; if %s itself is broken, mend that and land again", graded.RunID, t.Onto)
		message += "; that check fails on " + t.Onto + " with no change too"
	}
	t.aside[c] = problem.New(problem.Blocked, "fails_together", next, "%s", message)
	t.tell("setting %s aside", c.RunID)
}

// failsOnBase reports whether the check at which a grading ended did not exit 0 on the base either.
func failsOnBase(graded *receipt.Receipt) bool {
	_, run, err := store.Read(graded.RunDir)
	if err != nil || len(run.History) == 0 || run.History[0].Result == nil {
		return false
	}
	for _, ran := range slices.Backward(run.History[0].Result.Supporting) {
		if ran.Phase == engine.Base {
			return ran.ExitCode == nil || *ran.ExitCode != 0
		}
	}
	return false
}
