package backlog

import (
	"cmp"
	"context"
	"errors"
	"os"
	"time"

	"github.com/tau-run/tau-run/internal/base/durable"
	"github.com/tau-run/tau-run/internal/base/git"
	"github.com/tau-run/tau-run/internal/base/problem"
	"github.com/tau-run/tau-run/internal/landing/review"
	"github.com/tau-run/tau-run/internal/landing/stack"
	"github.com/tau-run/tau-run/internal/queue"
	"github.com/tau-run/tau-run/pkg/contract"
	"github.com/tau-run/tau-run/pkg/runner"
	"github.com/tau-run/tau-run/pkg/runner/budget"
	"github.com/tau-run/tau-run/pkg/runner/engine"
	"github.com/tau-run/tau-run/pkg/runner/guard"
	"github.com/tau-run/tau-run/pkg/runner/receipt"
)

// Start gives a row its turn. It calls save, if that is set, before the run begins. A row that may not start is recorded as skipped.
func (b *Batch) Start(
	ctx context.Context,
	r *runner.Runner,
	row Row,
	c *contract.Contract,
	start runner.Start,
	save func(queue.Job) error,
) (*receipt.Receipt, error) {
	start.Row = &engine.Row{Batch: b.ID, Number: row.Number, ID: row.ID, Ticket: row.Ticket}
	start.Submitted = b.Submitted
	start.Until = b.Deadline()
	start.Branch = b.Branches[c.Target.Path]
	err := b.refusal()
	if err == nil {
		err = b.startAfter(ctx, row, c, &start)
	}
	var ended *receipt.Receipt
	job := queue.Job{}
	if err == nil {
		ended, err = queue.Dispatcher{Runner: r}.Start(ctx, c, start, func(reserved queue.Job) error {
			job = reserved
			stored := record{Name: row.Name(), RunDir: job.Dir, Earlier: job.Earlier}
			if err := durable.PutJSON(b.recordPath(row.Number), stored); err != nil || save == nil {
				return err
			}
			return save(job)
		})
	}
	if err == nil || job.HasStarted() {
		return ended, err
	}
	// A run that could not begin has taken its folder with it, which must not read as one that was pruned.
	if ctx.Err() != nil || errors.Is(err, queue.ErrLater) {
		_ = os.Remove(b.recordPath(row.Number))
		return nil, err
	}
	return nil, cmp.Or(b.Skip(row, err), error(Skipped{err}))
}

// Skipped is the error of a row that has had its turn, and has no run.
type Skipped struct{ Err error }

func (s Skipped) Error() string { return s.Err.Error() }

func (s Skipped) Unwrap() error { return s.Err }

// refusal says why no more rows may start, or is nil.
func (b *Batch) refusal() error {
	if deadline := b.Deadline(); !deadline.IsZero() && time.Now().After(deadline) {
		const next = "give the same command again to go on"
		return problem.New(problem.NotReady, "deadline_exceeded", next, "the batch's deadline passed at %s", deadline.Format(time.RFC3339))
	}
	alert, err := budget.NewBatch(b.home, b.ID).Reached()
	if alert != nil {
		return problem.New(problem.NotReady, string(alert.Code), "", "%s", alert.Message)
	}
	return err
}

// startAfter has a row start from the passed work of the rows that it comes after.
func (b *Batch) startAfter(ctx context.Context, row Row, c *contract.Contract, start *runner.Start) error {
	var work []*receipt.Target
	for _, number := range row.After {
		earlier := b.Outcome(number)
		r := earlier.Receipt
		if r == nil || !r.OK {
			return notAfter(earlier)
		}
		if r.Target == nil || r.Target.Path != c.Target.Path {
			continue
		}
		r = cmp.Or(review.Replacement(r.RunDir), r)
		if standing := review.Of(ctx, r); standing != nil && standing.State == review.Dropped {
			const next = "take it out of after, or take the drop back with tau-run drop --undo"
			return problem.New(problem.Blocked, "dependency_dropped", next, "it comes after %s, which has been dropped", earlier.Name)
		}
		work = append(work, r.Target)
		if r.HasChange() {
			start.Row.After = append(start.Row.After, r.RunID)
		} else if r.Row != nil {
			start.Row.After = append(start.Row.After, r.Row.After...)
		}
	}
	if len(work) == 0 {
		return nil
	}
	commit, err := combine(ctx, work)
	start.From = &engine.Pin{Commit: commit, Onto: work[0].Onto}
	return err
}

func notAfter(earlier Outcome) error {
	const next = "once that has passed, give the same command again"
	if earlier.Exit() == problem.NotReady || earlier.Exit() == problem.Interrupted {
		return problem.New(problem.NotReady, "dependency_waiting", next, "it comes after %s, which has not finished", earlier.Name)
	}
	return problem.New(problem.Blocked, "dependency_failed", next, "it comes after %s, which has not passed", earlier.Name)
}

// combine returns a commit with the work of several runs.
func combine(ctx context.Context, work []*receipt.Target) (string, error) {
	if len(work) == 1 {
		return work[0].Tip, nil
	}
	repo, err := git.Open(ctx, work[0].Path)
	if err != nil {
		return "", err
	}
	objects := repo.Objects(ctx)
	defer objects.Close()
	together := stack.New(repo, objects, work[0].Tip)
	for i, more := range work[1:] {
		base, err := lastInCommon(ctx, repo, objects, more, work[:i+1])
		if err != nil {
			return "", err
		}
		err = together.Add(ctx, stack.Change{Base: base, Tip: more.Tip, Message: "Add the work of an earlier row\n"})
		if conflict, conflicts := errors.AsType[*stack.Conflict](err); conflicts {
			const next = "put one of those rows after the other"
			return "", problem.New(
				problem.Blocked,
				"dependency_conflict",
				next,
				"the rows that it comes after conflict in %s",
				guard.Some(conflict.Paths),
			)
		}
		if err != nil && !errors.Is(err, stack.ErrEmpty) {
			return "", err
		}
	}
	return together.Tip(ctx)
}

// lastInCommon returns the latest commit of a run's that any of the others has too, as when it was built on one of them.
func lastInCommon(ctx context.Context, repo *git.Repo, objects *git.Objects, run *receipt.Target, others []*receipt.Target) (last string, err error) {
	for _, other := range others {
		base, err := objects.MergeBase(run.Tip, other.Tip)
		if err != nil {
			return "", err
		}
		if last == "" || base != last && repo.IsAncestor(ctx, last, base) {
			last = base
		}
	}
	return last, nil
}
