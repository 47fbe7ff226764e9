package engine

import (
	"cmp"
	"fmt"

	"github.com/tau-run/tau-run/pkg/contract"
)

func (r *Run) finish(a *Attempt) {
	t := a.Task
	if a.Result.Checkpoint != nil {
		t.Checkpoint = a.Result.Checkpoint
	}
	if a.Result.Lost {
		r.startAgain(a, a.Result.Confined && t.Node.Confined(r.Contract.ConfinesAll()), " ("+a.Result.Summary+")")
		return
	}
	if r.waitsOut(a) {
		return
	}
	if a.Result.Status == Waiting {
		r.refund(t)
		t.Owed = &Alert{cmp.Or(a.Result.Code, "node_waiting"), t.Node.ID, cmp.Or(a.Result.Summary, t.Name()+" is waiting")}
		t.state = heldTask
		return
	}
	if a.Result.Unspent {
		r.refund(t)
		r.failTask(t, a.Result)
		return
	}
	if a.Result.Status == Pass && len(a.Result.Questions) > 0 {
		r.ask(a)
		return
	}
	r.settleAttempt(a)
}

// settleAttempt routes an attempt's result, or has the task try again.
func (r *Run) settleAttempt(a *Attempt) {
	t := a.Task
	var taken []*contract.Link
	movesOn := a.Result.Status == Pass
	if t.Item == nil {
		taken, a.Result = r.route(t.Node, a.Result)
		movesOn = a.Result.Status == Pass || len(taken) > 0
	}
	if !a.Result.Unclaimed {
		t.Checkpoint = a.Result.Checkpoint
	}
	if !movesOn {
		r.retry(t, a.Result)
		return
	}
	t.state = failedTask
	t.LastFailure = nil
	t.failures = 0
	if a.Result.Status == Pass {
		t.state = passedTask
		t.Accepted = a
		t.Checkpoint = nil
		if a.Commit() != "" {
			r.Tip = a.Commit()
			r.effects = append(r.effects, Effect{MoveBranch: r.Tip})
		}
	}
	if t.Item == nil {
		r.moveOn(t.Node, a.Result, taken)
	} else {
		r.itemEnded(t.Node)
	}
}

// retry deals with a failed attempt.
func (r *Run) retry(t *Task, result *Result) {
	n := t.Node
	limits := r.Contract.Limits
	t.LastFailure = result
	t.failures++
	switch {
	case result.Drift:
		r.failTask(t, result)
		r.fail(n, result)
		r.propagate()
		r.stopAll(&Alert{result.Code, n.ID, result.Summary})
	case result.Churn:
		r.stopChurn(t, result)
	case result.Final:
		r.failTask(t, result)
	case r.spentUp(t) != "":
		n.exhausted = n.MaxAttempts > 1
		r.failTask(t, result)
	default:
		if n.IsAgent() && t.failures == limits.SearchAfterFailures && r.holdsForResearch(n) {
			t.Owed = &Alert{
				SearchRequired,
				n.ID,
				fmt.Sprintf(
					"%s has failed %d times (%s), and needs a blocker report and a search receipt before it tries again",
					t.Name(),
					t.failures,
					result.Summary,
				),
			}
		}
		r.enqueue(t, r.Now.Add(limits.Backoff(t.failures)))
	}
}

// holdsForResearch reports whether anyone has asked for the hold. Tau's handoff programs expect it.
func (r *Run) holdsForResearch(n *Node) bool {
	return !r.Contract.Limits.SearchByDefault || r.CanSearch || n.Spec != nil
}

// stopChurn hands an agent that only fiddles with tests to whoever oversees it.
func (r *Run) stopChurn(t *Task, result *Result) {
	t.Owed = &Alert{TestChurn, t.Node.ID, t.Name() + " failed while only running or editing tests, and needs a blocked report before it tries again"}
	for _, link := range t.Node.Out {
		if t.Item == nil && link.Edge != nil && !link.Depends && !link.Back && link.To.Oversees() && r.allows(link, result) {
			t.state = failedTask
			r.moveOn(t.Node, result, []*contract.Link{link})
			return
		}
	}
	r.failTask(t, result)
}

// allows reports whether an edge's condition lets a result through. Format 1 did not ask.
func (r *Run) allows(link *contract.Link, result *Result) bool {
	if r.Format == 1 || !link.Edge.Conditional() {
		return true
	}
	holds, err := r.Contract.Matcher(*result.outcome())(link.Edge)
	return holds && err == nil
}

func (r *Run) failTask(t *Task, result *Result) {
	t.state = failedTask
	t.LastFailure = result
	if t.Item == nil {
		r.fail(t.Node, result)
	} else {
		r.itemEnded(t.Node)
	}
}
