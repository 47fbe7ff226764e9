package tickets

import (
	"errors"
	"fmt"
	"slices"

	"github.com/tau-run/tau-run/internal/github/gate"
	"github.com/tau-run/tau-run/internal/queue"
	"github.com/tau-run/tau-run/pkg/contract"
	"github.com/tau-run/tau-run/pkg/runner"
	"github.com/tau-run/tau-run/pkg/runner/engine"
	"github.com/tau-run/tau-run/pkg/runner/receipt"
	"github.com/tau-run/tau-run/pkg/runner/store"
	"github.com/tau-run/tau-run/plugins/github"
)

// stage runs one of the lease's contracts, or goes on with the run that it has.
func (d *Desk) stage(name string, compile func() (*contract.Contract, error)) (*receipt.Receipt, error) {
	l := d.state.Lease
	dispatcher := queue.Dispatcher{Runner: d.Runner}
	if job := (queue.Job{Dir: l.Runs[name]}); job.HasStarted() {
		r, _, err := store.Read(job.Dir)
		// A change on GitHub that has failed is tried again.
		if err == nil && r.Status == engine.Blocked && name != repairStage {
			_, err = d.Runner.Steer(d.ctx, job.Dir, store.Request{
				Action: store.Repair,
				Node:   r.Alerts[0].Node,
				By:     "the watchdog",
			})
		}
		if err != nil {
			return nil, err
		}
		return dispatcher.Continue(d.ctx, job.Dir, queue.Insist, runner.Resume{})
	}
	c, err := compile()
	if err != nil {
		return nil, errors.Join(err, d.save())
	}
	return dispatcher.Start(d.ctx, c, runner.Start{Apply: name != repairStage}, func(job queue.Job) error {
		l.Runs[name] = job.Dir
		return d.save()
	})
}

// change goes through the GitHub gate. One that fails is tried again at the next tick.
func (d *Desk) change(stage string, steps ...gate.Step) (*receipt.Receipt, error) {
	number := d.state.Lease.Issue.Number
	r, err := d.stage(stage, func() (*contract.Contract, error) {
		return gate.Compile(d.Runner, fmt.Sprintf("ticket-%d-%s", number, stage), fmt.Sprintf("%s#%d: %s", d.Repo, number, stage), d.Repo, steps)
	})
	if err == nil && !r.OK {
		err = fmt.Errorf("#%d: %s: %s", number, r.RunID, r.Reason())
		if r.Status == engine.Blocked && !r.Has("github_unreachable") && !r.Has("github_failed") {
			err = refused{err, r}
		}
	}
	return r, err
}

// refused is a change that GitHub would not take, as opposed to an outage.
type refused struct {
	error
	run *receipt.Receipt
}

func (r refused) isForGood() bool {
	return slices.ContainsFunc([]engine.Code{github.PushRefused, github.PullRequestClosed, "github_refused", "no_remote"}, r.run.Has)
}

func (d *Desk) step(action string, config gate.Step) gate.Step {
	config["action"] = action
	config["issue"] = d.state.Lease.Issue.Number
	return config
}
