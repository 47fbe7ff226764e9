// Package landing puts the changes of runs that have passed on a branch, once they have been shown to pass together.
package landing

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/tau-run/tau-run/internal/base/git"
	"github.com/tau-run/tau-run/internal/base/problem"
	"github.com/tau-run/tau-run/internal/landing/attest"
	"github.com/tau-run/tau-run/internal/landing/grading"
	"github.com/tau-run/tau-run/internal/landing/review"
	"github.com/tau-run/tau-run/pkg/runner"
)

// DagID starts the id of each run that grades a landing.
const DagID = "land"

// mostTries is how often the work is done again for a branch that keeps moving.
const mostTries = 5

// Options says how changes are landed.
type Options struct {
	// Onto is the branch. By default it is the one that each run started from.
	Onto string
	// Resolve is the preset of the agent that is given conflicts, or "" to set them aside.
	Resolve string
	// PullRequest proposes the result in place of moving the branch. DryRun does neither.
	PullRequest, DryRun bool
	// Tell, if set, hears of each step.
	Tell func(string)
}

// Report is what became of the changes for one branch.
type Report struct {
	OK     bool   `json:"ok"`
	DryRun bool   `json:"dry_run"`
	Repo   string `json:"repo"`
	Onto   string `json:"onto"`
	// Commit is the one that was graded on top of Base, in the run RunID. All are "" if nothing is landed.
	Base   string `json:"base,omitempty"`
	Commit string `json:"commit,omitempty"`
	RunID  string `json:"run_id,omitempty"`
	// Proof is what that run's tests have shown.
	Proof       []string `json:"proof,omitempty"`
	PullRequest string   `json:"pull_request,omitempty"`
	Gradings    int      `json:"gradings"`

	Landed []attest.Change `json:"landed"`
	// AlreadyThere has the runs whose change the branch had, or got from another run.
	AlreadyThere []string `json:"already_there"`
	SetAside     []Aside  `json:"set_aside"`
}

// Aside is a run that was not landed.
type Aside struct {
	RunID string `json:"run_id"`
	problem.Problem
}

// Land lands the runs in some folders, in that order, and reports on each branch that they are for.
func Land(ctx context.Context, r *runner.Runner, dirs []string, options Options) (reports []*Report, err error) {
	var standings review.Reader
	defer standings.Close()
	landings, err := gather(ctx, r, &standings, dirs, options)
	if err != nil {
		return nil, err
	}
	for _, l := range landings {
		report, err := l.land(ctx)
		if err != nil {
			return reports, err
		}
		reports = append(reports, report)
	}
	return reports, nil
}

// landing is the work for one branch.
type landing struct {
	Options
	runner  *runner.Runner
	repo    *git.Repo
	objects *git.Objects
	// changes is in order, and has each after those that it needs.
	changes []*change
	// refused has the runs that were set aside before the branch was looked at.
	refused  []Aside
	gradings int
	signs    bool
}

func (l *landing) tell(format string, args ...any) {
	if l.Tell != nil {
		l.Tell(fmt.Sprintf(format, args...))
	}
}

func (l *landing) land(ctx context.Context) (*Report, error) {
	if err := l.checkDestination(ctx); err != nil {
		return nil, err
	}
	settings, err := l.repo.Settings(ctx)
	if err != nil {
		return nil, err
	}
	l.signs = settings.Signs
	l.objects = l.repo.Objects(ctx)
	defer l.objects.Close()
	for range mostTries {
		report, err := l.try(ctx)
		if !errors.Is(err, git.ErrMoved) {
			return report, err
		}
		l.tell("%s has moved meanwhile, so the work is done again", l.Onto)
	}
	return nil, problem.New(
		problem.NotReady,
		"branch_moved",
		"try again when it is quieter, or use --pr",
		"%s moved during each of %d tries",
		l.Onto,
		mostTries,
	)
}

// try lands on the branch's present tip.
func (l *landing) try(ctx context.Context) (*Report, error) {
	base, err := l.repo.Branch(ctx, l.Onto)
	if err != nil {
		return nil, err
	}
	t := &train{
		landing:     l,
		base:        base,
		aside:       map[*change]*problem.Problem{},
		resolutions: map[*change]*change{},
		ways:        map[projectAt]*grading.Ways{},
	}
	if base == "" {
		for _, c := range l.changes {
			t.aside[c] = problem.New(
				problem.Blocked,
				"branch_missing",
				"tau-run land "+c.RunID+" --onto BRANCH",
				"there is no branch %q to land it on",
				l.Onto,
			)
		}
		return t.report(nil), nil
	}
	passed, err := t.settle(ctx)
	if err != nil {
		return nil, err
	}
	report := t.report(passed)
	if l.DryRun {
		return report, nil
	}
	if err := t.noteBranch(); err != nil || passed == nil {
		return report, err
	}
	return report, t.deliver(ctx, passed, report)
}

func (t *train) report(passed *verdict) *Report {
	r := &Report{
		DryRun:       t.DryRun,
		Repo:         cmp.Or(t.repo.Top, t.repo.Dir),
		Onto:         t.Onto,
		Gradings:     t.gradings,
		Landed:       []attest.Change{},
		AlreadyThere: []string{},
		SetAside:     append([]Aside{}, t.refused...),
	}
	for _, c := range t.changes {
		if why := t.aside[c]; why != nil {
			r.SetAside = append(r.SetAside, Aside{c.RunID, *why})
		}
	}
	for _, c := range t.present {
		r.AlreadyThere = append(r.AlreadyThere, c.RunID)
	}
	r.OK = len(r.SetAside) == 0
	if passed == nil {
		return r
	}
	for i, c := range t.cars {
		r.Landed = append(r.Landed, attest.Change{RunID: c.RunID, Proved: c.Target.Tip, Commit: t.commits[i]})
	}
	r.Base = t.base
	r.Commit = t.commits[len(t.commits)-1]
	r.RunID = passed.last().RunID
	r.Proof = passed.last().Proof()
	return r
}
