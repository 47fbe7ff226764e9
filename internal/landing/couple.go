package landing

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tau-run/tau-run/internal/base/lazy"
	"github.com/tau-run/tau-run/internal/base/problem"
	"github.com/tau-run/tau-run/internal/base/shellword"
	"github.com/tau-run/tau-run/internal/landing/review"
	"github.com/tau-run/tau-run/internal/landing/stack"
)

// couple puts every change that is not set aside on the train. The first cars keep the commits with which they were graded.
func (t *train) couple(ctx context.Context, kept int) error {
	t.cars = t.cars[:kept]
	t.commits = t.commits[:kept]
	t.present = nil
	bottom := t.base
	if kept > 0 {
		bottom = t.commits[kept-1]
	}
	isOn := map[*change]bool{}
	for _, c := range t.cars {
		isOn[c] = true
	}
	s := stack.New(t.repo, t.objects, bottom)
	for _, c := range t.changes {
		if isOn[c] || t.aside[c] != nil {
			continue
		}
		if i := slices.IndexFunc(c.needs, func(needed *change) bool { return t.aside[needed] != nil }); i >= 0 {
			t.aside[c] = builtOn(c.needs[i].RunID, c)
			continue
		}
		if err := t.add(ctx, s, c); err != nil {
			return err
		}
	}
	commits, err := s.Commits(ctx)
	if err == nil && t.signs && !t.DryRun {
		commits, err = t.sign(ctx, bottom, commits)
	}
	t.commits = append(t.commits, commits...)
	return err
}

func (t *train) add(ctx context.Context, s *stack.Stack, c *change) error {
	err := stack.ErrEmpty
	if !c.hasLanded {
		err = t.put(ctx, s, c)
	}
	if namesake, isTaken := errors.AsType[*stack.Namesake](err); isTaken {
		next := shellword.Join("tau-run", "revise", c.RunID, fmt.Sprintf("Rename your %.200s in %s.", namesake.Name, namesake.Path))
		err = setAside{problem.New(problem.Blocked, "test_name_taken", next, "with what is before it on %s, %v", t.Onto, namesake)}
	}
	if conflict, conflicts := errors.AsType[*stack.Conflict](err); conflicts {
		next := fmt.Sprintf("tau-run land %s --resolve PRESET, or tau-run drop %s", c.RunID, c.RunID)
		err = setAside{problem.New(problem.Blocked, "merge_conflict", next, "with what is before it on %s, %v", t.Onto, conflict)}
		if t.Resolve != "" && !t.DryRun {
			err = t.resolve(ctx, s, c, conflict)
		}
	}
	switch refusal, isSetAside := errors.AsType[setAside](err); {
	case isSetAside:
		t.aside[c] = refusal.Problem
	case errors.Is(err, stack.ErrEmpty):
		t.present = append(t.present, c)
	case err == nil:
		t.cars = append(t.cars, c)
	default:
		return err
	}
	return nil
}

// setAside is the error for what is wrong with one change, and does not stop the others.
type setAside struct{ *problem.Problem }

func (t *train) put(ctx context.Context, s *stack.Stack, c *change) error {
	if _, err := t.objects.Commit(c.Target.Tip); err != nil {
		return setAside{problem.New(problem.Blocked, "commit_missing", "tau-run drop "+c.RunID, "the repository no longer has its commit: %v", err)}
	}
	if c.message == "" {
		var err error
		if c.message, err = t.messageOf(c); err != nil {
			return err
		}
	}
	message := c.message + "\n\n" + trailersOf(c)
	taken := c
	if resolution := t.resolutions[c]; resolution != nil {
		message += trailersOf(resolution)
		taken = resolution
	}
	return s.Add(ctx, stack.Change{Base: taken.Target.Base, Tip: taken.Target.Tip, Message: message})
}

func trailersOf(c *change) string {
	return fmt.Sprintf("Tau-Run: %s\n%s%s\n", c.RunID, review.ProvedTrailer, c.Target.Tip)
}

// ownTrailer also matches one that an agent has written, which could pass another run off as landed.
var ownTrailer = lazy.Regexp(`(?m)^\s*Tau-(Run|Node|Attempt|Proved): .*$`)

// messageOf is that of the change's first commit, which says what it is for. Later ones only mend it.
func (t *train) messageOf(c *change) (string, error) {
	message := ""
	for id := c.Target.Tip; id != c.Target.Base; {
		commit, err := t.objects.Commit(id)
		if err != nil {
			return "", err
		}
		message = commit.Message
		id = append(commit.Parents, c.Target.Base)[0]
	}
	return cmp.Or(strings.TrimSpace(ownTrailer.ReplaceAllString(message, "")), subjectOf(c)), nil
}

// sign makes a line of commits again, with the user's signature.
func (t *train) sign(ctx context.Context, parent string, commits []string) (signed []string, err error) {
	for _, id := range commits {
		commit, err := t.objects.Commit(id)
		if err != nil {
			return nil, err
		}
		parent, err = t.repo.SignedCommit(ctx, commit.Tree, parent, commit.Message)
		if err != nil {
			const next = "unlock your signing key, then land again"
			return nil, problem.New(problem.NotReady, "signing_failed", next, "commit.gpgSign is set, and a commit could not be signed: %v", err)
		}
		signed = append(signed, parent)
	}
	return signed, nil
}
