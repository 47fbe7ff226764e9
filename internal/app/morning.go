package app

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/tau-run/tau-run/internal/app/view"
	"github.com/tau-run/tau-run/internal/base/config"
	"github.com/tau-run/tau-run/internal/base/git"
	"github.com/tau-run/tau-run/internal/base/problem"
	"github.com/tau-run/tau-run/internal/landing/review"
	"github.com/tau-run/tau-run/internal/queue"
	"github.com/tau-run/tau-run/internal/queue/backlog"
	"github.com/tau-run/tau-run/pkg/runner"
	"github.com/tau-run/tau-run/pkg/runner/engine"
	"github.com/tau-run/tau-run/pkg/runner/receipt"
	"github.com/tau-run/tau-run/watchdog"
)

// List returns the runs that a query chooses.
func (s *Service) List(ctx context.Context, q view.Query) (view.List, error) {
	q, err := s.settle(ctx, q)
	if err != nil {
		return view.List{}, err
	}
	list, err := view.Latest(ctx, s.Runner.Store, q)
	if err != nil || q.Batch == "" {
		return list, err
	}
	b, err := backlog.Open(s.Runner.Home, q.Batch)
	if err == nil {
		list.NotRun = view.NotRunOf(b, list.Runs)
	}
	return list, err
}

// settle replaces what a person has typed by a batch's id and a repository's git directory.
func (s *Service) settle(ctx context.Context, q view.Query) (view.Query, error) {
	if q.Batch != "" {
		b, err := backlog.Find(s.Runner.Home, q.Batch)
		if err != nil {
			return q, err
		}
		q.Batch = b.ID
	}
	if q.Repo != "" {
		repo, err := openRepo(ctx, q.Repo)
		if err != nil {
			return q, err
		}
		q.Repo = repo.Dir
	}
	return q, nil
}

func openRepo(ctx context.Context, dir string) (*git.Repo, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	repo, err := git.Open(ctx, dir)
	if err != nil && problem.Of(err).Code != "git_missing" {
		return nil, problem.New(problem.Invalid, "invalid_target", "name a git repository with --repo", "cannot use %s: %v", dir, err)
	}
	return repo, err
}

// openChange reads a run that verifies, and whose change a person has still to land or drop.
func (s *Service) openChange(ctx context.Context, ref, verb string) (*view.Run, error) {
	dir, err := s.Find(ref)
	if err != nil {
		return nil, err
	}
	passed, state, err := s.Runner.Store.Verify(dir)
	if err != nil {
		return nil, err
	}
	refuse := func(next, format string, args ...any) (*view.Run, error) {
		return nil, problem.New(problem.Invalid, "request_refused", next, "cannot %s %s: %s", verb, passed.RunID, fmt.Sprintf(format, args...))
	}
	switch standing := review.Of(ctx, passed); {
	case standing == nil && verb == "drop" && passed.Status == engine.Blocked:
	case standing == nil:
		return refuse(view.ActionsOf(passed, nil).Next, "it has not passed with a branch")
	case standing.ReplacedBy != "":
		return refuse("tau-run "+verb+" "+standing.ReplacedBy, "it has been %s", standing.Note)
	case !standing.IsOpen():
		return refuse("tau-run status --todo", "it has been %s (%s)", standing.State, standing.Note)
	}
	return &view.Run{Dir: dir, State: state, Receipt: passed}, nil
}

// Drop records that a person does not want a passed change, or has seen a failure, and returns the run's id. Its branch stays until it is pruned.
func (s *Service) Drop(ctx context.Context, ref, by, reason string) (string, error) {
	run, err := s.openChange(ctx, ref, "drop")
	if err != nil {
		return "", err
	}
	return run.State.ID, review.Drop(run.Dir, by, reason)
}

// Undrop takes a Drop back, and returns the run's id.
func (s *Service) Undrop(ref string) (string, error) {
	run, err := s.Open(ref)
	if err != nil {
		return "", err
	}
	err = review.Undrop(run.Receipt)
	if errors.Is(err, fs.ErrNotExist) {
		err = problem.New(problem.Invalid, "request_refused", "tau-run status "+run.State.ID, "nobody has dropped %s", run.State.ID)
	}
	return run.State.ID, err
}

// Revise runs a passed run's contract again from its tip, with a person's comment. The earlier run stands until the new one has passed.
func (s *Service) Revise(ctx context.Context, ref, comment string, warn func(string)) (*receipt.Receipt, error) {
	if strings.TrimSpace(comment) == "" {
		return nil, problem.New(problem.Invalid, "usage", `tau-run revise RUN "what to change"`, "the comment is empty")
	}
	run, err := s.openChange(ctx, ref, "revise")
	if err != nil {
		return nil, err
	}
	if standing := review.Of(ctx, run.Receipt); standing.State == review.Moved {
		warn(standing.Note + "; the revision starts from the proved commit, and leaves out what came after it")
	}
	c := run.State.Contract
	if c.Bound.Raw, err = run.Source(); err != nil {
		return nil, err
	}
	start := runner.Start{From: run.State.Target, Row: run.State.Row, Revision: revisionOf(run, comment)}
	return queue.Dispatcher{Runner: s.Runner}.Start(ctx, c, start, func(job queue.Job) error {
		return review.NoteRevision(run.Dir, job.Dir)
	})
}

func revisionOf(run *view.Run, comment string) *engine.Revision {
	revision := &engine.Revision{
		Of:      append(slices.Clone(run.Receipt.Revises), run.State.ID),
		Comment: comment,
		Tip:     run.State.Tip,
		Bases:   map[string]string{},
	}
	var earlier []string
	if before := run.State.Revision; before != nil {
		earlier = []string{before.Earlier, "A person then asked: " + before.Comment}
	}
	for _, n := range run.State.Nodes {
		if !n.Mutates || n.Result == nil {
			continue
		}
		revision.Bases[n.ID] = n.Base
		var paths []string
		for _, change := range run.Receipt.Nodes[n.Index].Changes {
			if change.Commit != "" {
				paths = append(paths, change.Paths...)
			}
		}
		slices.Sort(paths)
		earlier = append(earlier, fmt.Sprintf("%s changed %s. %s", n.ID, strings.Join(slices.Compact(paths), ", "), n.Result.Summary))
	}
	revision.Earlier = strings.TrimSpace(strings.Join(earlier, "\n"))
	return revision
}

// Prune removes what is past the limits and, if asked, the branches that are no longer needed.
func (s *Service) Prune(ctx context.Context, limits config.Retention, branches, dryRun bool) (pruned []watchdog.Pruned, err error) {
	pruned = []watchdog.Pruned{}
	// The branches come first, as only their runs tell of them.
	if branches {
		removed, err := s.pruneBranches(ctx, dryRun)
		if err != nil {
			return nil, err
		}
		pruned = append(pruned, removed...)
	}
	more, err := s.Watchdog().Prune(ctx, limits, time.Now(), dryRun)
	return append(pruned, more...), err
}

// pruneBranches removes the branches of runs that have landed or were dropped. One with a commit of somebody else's stays.
func (s *Service) pruneBranches(ctx context.Context, dryRun bool) (pruned []watchdog.Pruned, err error) {
	list, err := s.List(ctx, view.Query{All: true})
	var repos review.Reader
	defer repos.Close()
	tips := map[*git.Repo]map[string]string{}
	for _, run := range list.Runs {
		if run.Review == nil || run.Review.IsOpen() || run.Branch == "" {
			continue
		}
		repo, unopened := repos.Repo(ctx, run.Target.Path)
		if unopened != nil {
			continue
		}
		if tips[repo] == nil {
			tips[repo] = repo.Tips()
		}
		at := tips[repo][run.Branch]
		if at == "" {
			continue
		}
		p := watchdog.Pruned{Path: repo.Path, Branch: run.Branch}
		if at != run.Target.Tip {
			p.Kept = "it is no longer the commit that was proved"
		} else if !dryRun {
			if err := repo.DeleteBranch(ctx, run.Branch, at); err != nil {
				p.Kept = err.Error()
			}
		}
		pruned = append(pruned, p)
	}
	return pruned, err
}
