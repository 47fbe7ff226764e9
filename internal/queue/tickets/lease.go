package tickets

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tau-run/tau-run/internal/base/git"
	"github.com/tau-run/tau-run/internal/base/githubapi"
	"github.com/tau-run/tau-run/internal/github/gate"
	"github.com/tau-run/tau-run/internal/queue"
	"github.com/tau-run/tau-run/pkg/contract"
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
	// Withdrawn is set if that is no fault of the repair, and Blocked if another repair would end the same way.
	Withdrawn bool `json:"withdrawn,omitempty"`
	Blocked   bool `json:"blocked,omitempty"`
	// Refusals counts the sweeps in which GitHub was reached, and did not take a change.
	Refusals int `json:"refusals,omitempty"`
}

// carryOn takes the lease as far as it can go, and gives it up if it can go no further.
func (d *Desk) carryOn() error {
	l := d.state.Lease
	// A repair that has passed is closed however late that is.
	if l.Failure == "" && time.Since(l.Since) > time.Duration(d.Lease) && !d.hasPassed() {
		l.Failure = "the lease has expired"
	}
	if l.Failure == "" {
		if err := d.weigh(d.advance()); err != nil || l.Failure == "" {
			return err
		}
	}
	return d.release()
}

// weigh ends the lease if a refusal will not pass. Otherwise it returns the error, and the next sweep tries again.
func (d *Desk) weigh(err error) error {
	l := d.state.Lease
	refusal, isRefused := errors.AsType[refused](err)
	if !isRefused {
		return err
	}
	if refusal.run.Has(github.IssueChanged) || refusal.run.Has("github_target_missing") {
		if unread := d.lookAgain(); unread != nil || l.Failure != "" {
			return unread
		}
	}
	l.Refusals++
	if !refusal.isForGood() && l.Refusals < mostFailures {
		return err
	}
	l.Failure = "GitHub did not take the change: " + refusal.run.Reason()
	if repair, _, err := store.Read(l.Runs[repairStage]); err == nil && repair.OK {
		l.Blocked = true
		l.Failure = fmt.Sprintf("the run %s has passed, but %s", repair.RunID, l.Failure)
	}
	return nil
}

// lookAgain ends the lease if its issue is no longer the one that was leased.
func (d *Desk) lookAgain() (err error) {
	l := d.state.Lease
	l.Failure, err = gate.PremiseOf(d.ticketOf(l.Issue)).Change(d.ctx, d.api)
	l.Withdrawn = l.Failure != ""
	return err
}

// advance goes through the stages. It sets the lease's Failure if the issue is to be released.
func (d *Desk) advance() error {
	l := d.state.Lease
	// Once its own closing has begun, the lease may be what has changed the issue.
	if l.Runs["close"] == "" {
		if err := d.lookAgain(); err != nil || l.Failure != "" {
			return err
		}
	}
	until := l.Since.Add(time.Duration(d.Lease)).Format(time.RFC3339)
	if _, err := d.change("lease", gate.For(
		d.ticketOf(l.Issue),
		d.step(github.Label, gate.Step{"add_labels": []string{gate.ActiveLabel}}),
		d.step(github.Comment, gate.Step{"body": "tau-run has leased this issue until " + until + "."}),
	)...); err != nil {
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
		return nil
	}
	if r, _, err = d.Runner.Store.Verify(r.RunDir); err != nil || !d.proves(r) {
		l.Failure = "the run passed, but with no proof that verifies"
		return nil //nolint:nilerr // The release says so.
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
	ticket := d.ticketOf(d.state.Lease.Issue)
	where := ""
	if r.Branch != "" {
		where = " The change is on a local branch."
	}
	if to := (gate.Destination{Repo: d.Repo}); r.Branch != "" && gate.Allowed(d.Runner, d.Repo, github.Push, github.PullRequest) == nil {
		if err := to.Fill(d.ctx, r.Target.Path, r.Target.Onto); err != nil {
			return err
		}
		published, err := d.change("publish", gate.For(ticket, to.Publication(r)...)...)
		if err != nil {
			return err
		}
		where = " The change is in " + gate.URL(published, github.PullRequest) + " ."
	}
	steps := gate.For(
		ticket,
		d.step(github.Comment, gate.Step{"body": "tau-run has verified a repair." + where + "\n\n" + gate.Proof(r)}),
		d.step(github.CloseIssue, gate.Step{}),
	)
	labels := gate.Step{"add_labels": []string{gate.DoneLabel}, "remove_labels": []string{gate.ActiveLabel}}
	_, err := d.change("close", append(steps, d.step(github.Label, labels))...)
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
	labels := gate.Step{"remove_labels": []string{gate.ActiveLabel}}
	if l.Blocked || !l.Withdrawn && past.Failures+1 >= mostFailures {
		labels["add_labels"] = []string{gate.BlockedLabel}
	}
	_, err := d.change(
		"release",
		d.step(github.Label, labels),
		d.step(github.Comment, gate.Step{"body": "tau-run has released this issue: " + l.Failure + "."}),
	)
	// An issue that is gone, or that takes no more changes, must not keep the others waiting.
	refusal, isRefused := errors.AsType[refused](err)
	if err != nil && !isRefused {
		return err
	}
	d.tell("released #%d: %s", l.Issue.Number, l.Failure)
	if !l.Withdrawn {
		past.Failures = (past.Failures + 1) % mostFailures
	}
	past.FailedAt = time.Now().UTC()
	d.state.Lease = nil
	if isRefused && refusal.run.Has("github_target_missing") {
		return nil
	}
	return err
}
