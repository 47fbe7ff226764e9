// Package queue is the one dispatcher: it starts runs, and decides when one goes on without a person asking.
// Its sources of work are the packages below it.
package queue

import (
	"cmp"
	"context"
	"errors"
	"os"

	"github.com/tau-run/tau-run/internal/base/problem"
	"github.com/tau-run/tau-run/pkg/contract"
	"github.com/tau-run/tau-run/pkg/runner"
	"github.com/tau-run/tau-run/pkg/runner/budget"
	"github.com/tau-run/tau-run/pkg/runner/engine"
	"github.com/tau-run/tau-run/pkg/runner/receipt"
	"github.com/tau-run/tau-run/pkg/runner/store"
)

// ErrLater says that a run cannot go on now, which is no fault.
var ErrLater = errors.New("the run cannot go on yet")

// Dispatcher starts and resumes runs.
type Dispatcher struct{ Runner *runner.Runner }

// Job is a run that a source has claimed. The source keeps it on disk, so that a crash neither loses nor repeats the run.
type Job struct {
	// Dir is the run's folder, or "" before it has one.
	Dir string
	// Earlier is the head of the journal that Dir held before this job's run.
	Earlier string
}

// HasStarted reports whether the job's run has its first event.
func (j Job) HasStarted() bool { return j.Dir != "" && store.Head(j.Dir) != j.Earlier }

// Start runs a contract in a folder of its own, or in the one that start names. It calls save first, which must keep the job durably.
func (d Dispatcher) Start(ctx context.Context, c *contract.Contract, start runner.Start, save func(Job) error) (*receipt.Receipt, error) {
	dir, err := d.folderFor(c, start)
	if err != nil {
		return nil, err
	}
	// A generic spec names its own folder, which may be in other hands for now.
	job := Job{Dir: dir, Earlier: store.Head(dir)}
	if store.Alive(dir) {
		return nil, ErrLater
	}
	if err := save(job); err != nil {
		return nil, err
	}
	start.Dir = dir
	return laterIfActive(d.Runner.Run(ctx, c, start))
}

func (d Dispatcher) folderFor(c *contract.Contract, start runner.Start) (string, error) {
	if start.Dir == "" {
		return d.Runner.Store.Reserve(c, start.Row)
	}
	return start.Dir, os.MkdirAll(start.Dir, 0o700)
}

// Continue takes the run in dir as far as it may go under some care, and returns how it then stands.
func (d Dispatcher) Continue(ctx context.Context, dir string, care Care, how runner.Resume) (*receipt.Receipt, error) {
	if !store.AwaitIdle(dir) {
		return nil, ErrLater
	}
	r, run, err := store.Read(dir)
	if err != nil {
		return nil, err
	}
	switch standing := StandingOf(r, run); {
	case standing == Running:
		return nil, ErrLater
	case !standing.GoesOn(care):
		return r, nil
	case standing == Unsealed:
		return d.seal(ctx, dir, care, how)
	case standing == Abandoned:
		cancel := store.Request{Action: store.Cancel, By: "tau-run", Reason: "the command that started it has ended"}
		return laterIfActive(d.Runner.Steer(ctx, dir, cancel))
	case standing == AwaitsBudget:
		alert, err := budget.NewDaily(d.Runner.Home, d.Runner.Settings).Reached()
		if err != nil || alert != nil {
			return nil, cmp.Or(err, ErrLater)
		}
	}
	return laterIfActive(d.Runner.Resume(ctx, dir, how))
}

// seal writes the receipt that a run lacks. The run may then turn out to be ready for more.
func (d Dispatcher) seal(ctx context.Context, dir string, care Care, how runner.Resume) (*receipt.Receipt, error) {
	r, err := laterIfActive(d.Runner.Seal(dir))
	if err != nil || care == Mend || r.Status == engine.Pass {
		return r, err
	}
	return d.Continue(ctx, dir, care, how)
}

func laterIfActive(r *receipt.Receipt, err error) (*receipt.Receipt, error) {
	if err != nil && problem.Of(err).Code == store.Active {
		return nil, ErrLater
	}
	return r, err
}
