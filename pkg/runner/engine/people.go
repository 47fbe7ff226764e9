package engine

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/tau-run/tau-run/internal/base/digest"
)

// Gates returns the gates that wait for a decision.
func (r *Run) Gates() (gates []*Node) {
	for _, n := range r.Nodes {
		if n.IsGate() && n.state == active && r.halt == nil && r.cancel == nil {
			gates = append(gates, n)
		}
	}
	return gates
}

// Binding names exactly what a gate is deciding: this visit, the tip and the results before it.
func (r *Run) Binding(gate *Node) string {
	state := fmt.Sprintln(r.ID, gate.ID, gate.Visits, r.Tip)
	for _, in := range r.Inputs(gate) {
		state += fmt.Sprintln(in.Node.ID, in.Node.Visits, in.Result.Status, in.Result.Evidence)
	}
	return digest.Of([]byte(state)).Short(16)
}

func (r *Run) decide(e Event) error {
	n := r.Node(e.Node)
	if e.Decision == nil || !slices.Contains(r.Gates(), n) {
		return fmt.Errorf("%s is not a gate that is waiting", e.Node)
	}
	if e.Decision.Binding != r.Binding(n) {
		return fmt.Errorf("the work before %s has changed since this decision was asked for", n.ID)
	}
	n.Decision = e.Decision
	r.Decisions = append(r.Decisions, e)
	result := &Result{Status: Pass, Summary: cmp.Or(e.Decision.Reason, "approved")}
	if !e.Decision.Approved {
		result = &Result{Status: Fail, Code: "gate_rejected", Summary: cmp.Or(e.Decision.Reason, "rejected")}
	}
	r.conclude(n, result)
	return nil
}

func (r *Run) repair(e Event) error {
	n := r.Node(e.Node)
	switch {
	case n == nil:
		return fmt.Errorf("the run has no node %q", e.Node)
	case r.cancel != nil:
		return errors.New("the run was cancelled")
	case n.state == undecided || n.state == skipped || n.state == cancelled:
		return fmt.Errorf("%s has not run; repair the node before it that failed", n.ID)
	}
	// Work that an attempt left going elsewhere must be found again, not sent again.
	kept := map[*Task][]byte{}
	for _, t := range n.Tasks() {
		if n.state == failed || e.KeepsCheckpoints {
			kept[t] = t.Checkpoint
		}
	}
	r.restart(n)
	if e.Decision != nil && e.Decision.Reason != "" {
		n.Comment = e.Decision.Reason
	}
	for t, checkpoint := range kept {
		t.Checkpoint = checkpoint
	}
	return nil
}

// restart supersedes a node and what follows it, and grants fresh attempts to them and to the loops they are in.
func (r *Run) restart(root *Node) {
	feedback := root.Feedback
	keepItems := root.state == failed && root.ForEach != nil
	loops := map[int]bool{}
	for _, n := range r.supersede([]*Node{root}, func(*Node) bool { return true }) {
		loops[n.Loop] = true
	}
	root.revisit = true
	root.Feedback = feedback
	root.keepItems = keepItems
	for _, n := range r.Nodes {
		if !loops[n.Loop] {
			continue
		}
		n.emptyVisits = 0
		for _, t := range n.tasks {
			if t.state != runningTask {
				r.charged -= t.Spent - t.forgiven
				t.forgive()
			}
		}
	}
	if r.halt != nil && (r.halt.Node == "" || r.Node(r.halt.Node).state != failed) {
		r.halt = nil
	}
}

func (t *Task) forgive() {
	t.forgiven = t.Spent
	t.failures = 0
	t.interruptions = 0
	t.rateLimits = 0
	t.seatFailures = 0
	t.rateLimited = 0
	t.limitLifts = nil
}

// abandon ends an unfinished run for good, or notes that a finished one's goal has a next version.
func (r *Run) abandon(e Event) error {
	finished := r.Finished()
	switch {
	case e.Type == GoalChanged && (e.Successor == nil || r.Successor != nil):
		return errors.New("the run's goal already has a next version")
	case e.Type == GoalChanged:
		r.Successor = e.Successor
	case finished:
		return fmt.Errorf("the run has already ended with %s", r.Status())
	}
	if finished {
		return nil
	}
	r.cancel = &Alert{Code: "cancelled", Message: "a person cancelled the run"}
	if e.Successor != nil {
		r.cancel = &Alert{Code: "goal_changed", Message: "a person changed the goal; the next version is " + e.Successor.Path}
	} else if e.Decision != nil && e.Decision.Reason != "" {
		r.cancel.Message += ": " + e.Decision.Reason
	}
	r.stopAll(nil)
	return nil
}
