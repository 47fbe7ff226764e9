package watchdog

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/tau-run/tau-run/internal/base/digest"
	"github.com/tau-run/tau-run/internal/base/git"
	"github.com/tau-run/tau-run/pkg/contract"
	"github.com/tau-run/tau-run/pkg/runner/attempt"
	"github.com/tau-run/tau-run/pkg/runner/engine"
	"github.com/tau-run/tau-run/pkg/runner/receipt"
)

// openRun is a run that has not finished.
type openRun struct {
	*sweep
	name, dir string
	state     *receipt.Receipt
	run       *engine.Run
}

func (s *sweep) scanUnfinished(name, dir string, r *receipt.Receipt, run *engine.Run) {
	o := openRun{s, name, dir, r, run}
	o.scanSource()
	s.check("the run's target", name, o.scanTarget())
	o.scanWaits()
	if r.Status == engine.Running {
		o.scanProgress()
	} else if r.Status == engine.Interrupted || r.Has(engine.AttemptInterrupted) {
		o.scanInterruption()
	}
}

func (o openRun) drift(code engine.Code, expected, seen, verb string) {
	o.raise(Alert{Code: code, RunID: o.name, Expected: expected, Seen: seen, Next: receipt.Command(o.run, o.dir, verb)})
}

func (o openRun) scanInterruption() {
	o.drift("run_interrupted", "a runner that is alive", "its runner ended before the run did", "resume")
}

func (o openRun) scanProgress() {
	last := o.run.Now
	working := o.run.NeedsAudit()
	for _, a := range o.run.History {
		if !a.Ended.IsZero() {
			continue
		}
		working = true
		for _, name := range attempt.LogNames {
			if info, err := os.Stat(filepath.Join(o.dir, a.Dir(), name)); err == nil && info.ModTime().After(last) {
				last = info.ModTime()
			}
		}
	}
	if wake := o.run.Wake(o.run.Now); !working && wake.After(last) {
		last = wake // It is waiting out a rate limit.
	}
	if limit := time.Duration(o.Settings.Watchdog.StalledAfter); o.now.Sub(last) > limit {
		o.drift("run_stalled", fmt.Sprintf("an event or some output every %s", limit), "none since "+last.UTC().Format(time.RFC3339), "logs")
	}
}

// scanWaits tells a person at once that a run needs them, and raises an alert once it has for too long.
func (o openRun) scanWaits() {
	if o.state.Has(engine.TestChurn) {
		o.raise(blocked(o.name, o.state))
		return
	}
	limit := time.Duration(o.Settings.Watchdog.ApprovalAfter)
	told := map[string]bool{}
	for _, wait := range o.state.Alerts {
		n := o.run.Node(wait.Node)
		since := o.run.Now
		subject := string(wait.Code) + " " + wait.Node
		if n != nil {
			since = n.Since
			subject = fmt.Sprint(subject, " ", n.Visits)
		}
		waiting := n != nil && o.run.NodeStatus(n) == engine.Waiting || n == nil && o.state.Status == engine.Waiting
		if !waiting || wait.Code == engine.AttemptInterrupted || told[subject] {
			continue
		}
		told[subject] = true
		a := Alert{
			Code:     wait.Code,
			RunID:    o.name,
			Subject:  subject,
			Expected: "a person's answer",
			Seen:     describe(wait),
			Next:     wait.Next,
		}
		if wait.Code != engine.ReadyToResume {
			o.notices = append(o.notices, a)
		}
		a.Code = "approval_overdue"
		a.Expected = fmt.Sprintf("an answer within %s", limit)
		if o.now.Sub(since) > limit {
			o.raise(a)
		}
	}
}

func (o openRun) scanSource() {
	c := o.run.Contract
	if c.Bound.Source == "" {
		return
	}
	hash, err := digest.OfFile(c.Bound.Source)
	if hash == c.Bound.SHA256 {
		return
	}
	options := o.ContractOptions()
	options.NoFiles = true
	options.Preview = true
	options.Vars = c.Bound.Vars
	options.Dir = c.Bound.Dir
	// A goal_hash that is given by hand can stay the same while the goal does not.
	if edited, _ := contract.Load(
		c.Bound.Source,
		options,
	); edited != nil &&
		(edited.Goal.Hash != c.Goal.Hash || edited.Goal.ComputeHash() != c.Goal.ComputeHash()) {
		if admitted, _ := contract.Load(filepath.Join(o.dir, c.AdmittedName()), options); admitted == nil ||
			admitted.Goal.Hash != edited.Goal.Hash || admitted.Goal.ComputeHash() != edited.Goal.ComputeHash() {
			o.drift("goal_drift", fmt.Sprintf("the goal %.200q", cmp.Or(c.Goal.Summary, c.Goal.Hash)),
				fmt.Sprintf("%s now has %.200q; the run keeps its own", c.Bound.Source, cmp.Or(edited.Goal.Summary, edited.Goal.Hash)), "cancel")
			return
		}
	}
	seen := c.Bound.Source + " now has " + hash.String()
	if err != nil {
		seen = err.Error()
	}
	o.drift("contract_changed", "the sha256 "+c.Bound.SHA256.String(), seen+"; the run keeps the contract that it started with", "cancel")
}

func (o openRun) scanTarget() error {
	pin := o.run.Target
	if pin == nil {
		return nil
	}
	ref := cmp.Or(o.run.Contract.Target.Ref, "HEAD")
	expected := ref + " at " + pin.Commit
	if _, err := os.Stat(pin.Path); err != nil {
		o.drift("target_moved", expected, err.Error(), "status")
		return nil
	}
	at := ""
	tip := ""
	repo, err := git.Open(o.ctx, pin.Path)
	if err == nil {
		at, err = repo.Resolve(o.ctx, ref)
	}
	if err == nil {
		tip, err = repo.Branch(o.ctx, pin.Branch)
	}
	switch {
	case git.Refused(err):
		o.drift("target_moved", expected, err.Error(), "status")
	case err != nil:
		return err
	case o.state.Status == engine.Waiting && o.state.Branch != "" && tip != o.run.Tip:
		o.drift("target_moved", pin.Branch+" at "+o.run.Tip, fmt.Sprintf("it is at %q", tip), "status")
	case at != pin.Commit && at != o.run.Tip: // A person may be looking at the run's own branch.
		o.drift("target_moved", expected, "it is at "+at, "status")
	}
	return nil
}
