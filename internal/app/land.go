package app

import (
	"context"
	"fmt"
	"slices"

	"github.com/tau-run/tau-run/internal/app/view"
	"github.com/tau-run/tau-run/internal/base/environ"
	"github.com/tau-run/tau-run/internal/base/problem"
	"github.com/tau-run/tau-run/internal/landing"
	"github.com/tau-run/tau-run/internal/landing/review"
)

// LandRequest names runs or, without any, chooses among those that are to review.
type LandRequest struct {
	Runs   []string
	Choice view.Query
	landing.Options
}

// Land reports on each branch that the runs are for.
func (s *Service) Land(ctx context.Context, request LandRequest) ([]*landing.Report, error) {
	if environ.Has(s.Runner.Environ, "TAU_RUN_ID") && !request.DryRun {
		return nil, problem.New(
			problem.Invalid,
			"self_approval",
			"leave it to a person, or to a schedule with land = true",
			"a node cannot land work",
		)
	}
	dirs, err := s.toLand(ctx, request)
	if err != nil {
		return nil, err
	}
	return landing.Land(ctx, s.Runner, dirs, request.Options)
}

func (s *Service) toLand(ctx context.Context, request LandRequest) (dirs []string, err error) {
	for _, ref := range request.Runs {
		dir, err := s.Find(ref)
		if err != nil {
			return nil, err
		}
		if !slices.Contains(dirs, dir) {
			dirs = append(dirs, dir)
		}
	}
	if len(dirs) > 0 {
		return dirs, nil
	}
	request.Choice.Todo = true
	list, err := s.List(ctx, request.Choice)
	for _, run := range view.InOrder(list.Runs) {
		switch {
		case !run.Review.IsOpen():
		case run.Review.State == review.ToReview:
			dirs = append(dirs, run.RunDir)
		case request.Tell != nil:
			request.Tell(fmt.Sprintf("%s is left out, as %s; name the run to land the commit that was proved", run.RunID, run.Review.Note))
		}
	}
	return dirs, err
}

// RepoHere returns the checkout that the working directory is in, or "".
func (s *Service) RepoHere(ctx context.Context) string {
	repo, err := openRepo(ctx, ".")
	if err != nil {
		return ""
	}
	return repo.Path
}
