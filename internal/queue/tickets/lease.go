package tickets

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/tau-run/tau-run/internal/base/git"
	"github.com/tau-run/tau-run/internal/base/githubapi"
	"github.com/tau-run/tau-run/internal/github/gate"
	"github.com/tau-run/tau-run/internal/queue"
	"github.com/tau-run/tau-run/pkg/contract"
	"github.com/tau-run/tau-run/pkg/runner"
	"github.com/tau-run/tau-run/pkg/runner/engine"
	"github.com/tau-run/tau-run/pkg/runner/receipt"
	"github.com/tau-run/tau-run/pkg/runner/store"
	"github.com/tau-run/tau-run/plugins/github"
)

const repairStage, mostFailures = "repair", 3

// lease is a ticket in hand. Each stage is a run whose folder is recorded before it starts, so a crash repeats none.
type lease struct {
	Issue githubapi.Item    `json:"issue"`
	Since time.Time         `json:"since"`
	Runs  map[string]string `json:"runs"`
	// Failure is set once the lease is to be released.
	Failure string `json:"failure,omitempty"`
}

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
		err = fmt.Errorf("#%d: %s: %s", number, r.RunID, r.Alerts[0].Message)
	}
	return r, err
}

func (d *Desk) step(action string, config gate.Step) gate.Step {
	config["action"] = action
	config["issue"] = d.state.Lease.Issue.Number
	return config
}

func (d *Desk) carryOn() error {
	l := d.state.Lease
	// A repair that has passed is closed however late that is.
	if l.Failure == "" && time.Since(l.Since) > time.Duration(d.Lease) && !d.hasPassed() {
		l.Failure = "the lease has expired"
	}
	if l.Failure != "" {
		return d.release()
	}
	if _, err := d.change(
		"lease",
		d.step(github.Label, gate.Step{"add_labels": []string{activeLabel}}),
		d.step(
			github.Comment,
			gate.Step{"body": "tau-run has leased this issue until " + l.Since.Add(time.Duration(d.Lease)).Format(time.RFC3339) + "."},
		),
	); err != nil {
		return err
	}
	r, err := d.stage(repairStage, func() (*contract.Contract, error) { return d.load(l.Issue) })
	switch {
	case errors.Is(err, queue.ErrLater):
		return nil
	case err != nil || r.Status == engine.Waiting || r.Status == engine.Interrupted:
		return err
	case !r.OK:
		l.Failure = fmt.Sprintf("the run %s ended with %s", r.RunID, r.Verdict)
		return d.release()
	}
	if r, _, err = d.Runner.Store.Verify(r.RunDir); err != nil || !d.proves(r) {
		l.Failure = "the run passed, but with no proof that verifies"
		return d.release()
	}
	var now githubapi.Item
	if err := d.api.Do(d.ctx, http.MethodGet, fmt.Sprint("/issues/", l.Issue.Number), nil, &now); err != nil {
		return err
	} else if l.Runs["close"] == "" && (!now.Has(d.Label) || slices.ContainsFunc(holdLabels, now.Has)) {
		l.Failure = "a maintainer has taken it back"
		return d.release()
	}
	return d.close(r)
}

func (d *Desk) hasPassed() bool {
	r, _, err := store.Read(d.state.Lease.Runs[repairStage])
	return err == nil && r.OK
}

// proves asks for a check that the runner saw pass, with no stand-in. In a repository it must have run on the final commit.
func (d *Desk) proves(r *receipt.Receipt) bool {
	tree := ""
	checks := slices.Clone(r.FinalChecks)
	if r.Target != nil {
		repo, err := git.Open(d.ctx, r.Target.Path)
		if err == nil {
			tree, err = repo.TreeOf(d.ctx, r.Target.Tip)
		}
		if err != nil || r.Branch == "" {
			return false
		}
	}
	for _, n := range r.Nodes {
		if n.Status == engine.Pass && len(n.FailedItems) == 0 {
			checks = append(checks, n.Checks...)
		}
	}
	return r.OK && !r.Mocked && slices.ContainsFunc(checks, func(check engine.CheckRun) bool {
		return check.Phase != engine.Before && check.Tree == tree
	})
}

func (d *Desk) close(r *receipt.Receipt) error {
	where := ""
	if r.Branch != "" {
		where = " The change is on a local branch."
	}
	if to := (gate.Destination{Repo: d.Repo}); r.Branch != "" && gate.Allowed(d.Runner, d.Repo, github.Push, github.PullRequest) == nil {
		if err := to.Fill(d.ctx, r.Target.Path); err != nil {
			return err
		}
		published, err := d.change("publish", to.Publication(r)...)
		if err != nil {
			return err
		}
		where = " The change is in " + gate.URL(published, github.PullRequest) + " ."
	}
	_, err := d.change("close", d.step(github.Comment, gate.Step{"body": "tau-run has verified a repair." + where + "\n\n" + gate.Proof(r)}),
		d.step(github.CloseIssue, gate.Step{}), d.step(github.Label, gate.Step{
			"add_labels":    []string{doneLabel},
			"remove_labels": []string{activeLabel},
		}))
	if err == nil {
		d.tell("closed #%d with the proof of %s", d.state.Lease.Issue.Number, r.RunID)
		delete(d.state.Issues, d.state.Lease.Issue.Number)
		d.state.Lease = nil
	}
	return err
}

func (d *Desk) release() error {
	l := d.state.Lease
	if err := d.save(); err != nil {
		return err
	}
	for _, name := range []string{"lease", repairStage} {
		if _, run, err := store.Read(l.Runs[name]); l.Runs[name] != "" && err == nil && !run.Finished() {
			if _, err := d.Runner.Steer(d.ctx, l.Runs[name], store.Request{
				Action: store.Cancel,
				By:     "the watchdog",
				Reason: l.Failure,
			}); err != nil {
				return err
			}
		}
	}
	past := d.state.issue(l.Issue.Number)
	labels := gate.Step{"remove_labels": []string{activeLabel}}
	if past.Failures+1 >= mostFailures {
		labels["add_labels"] = []string{blockedLabel}
	}
	r, err := d.change(
		"release",
		d.step(github.Label, labels),
		d.step(github.Comment, gate.Step{"body": "tau-run has released this issue: " + l.Failure + "."}),
	)
	// An issue that has been deleted or moved holds no lease.
	if err != nil && (r == nil || !r.Has("github_target_missing")) {
		return err
	}
	d.tell("released #%d: %s", l.Issue.Number, l.Failure)
	past.Failures = (past.Failures + 1) % mostFailures
	past.FailedAt = time.Now().UTC()
	d.state.Lease = nil
	return nil
}
