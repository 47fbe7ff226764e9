package engine

import (
	"fmt"
	"time"

	"github.com/tau-run/tau-run/pkg/contract"
)

// work queues the tasks of a node that has become active.
func (r *Run) work(n *Node) {
	items := []any{nil}
	if n.Inputs != nil || n.ForEach != nil {
		n.scope = r.Contract.Scope(n.Node, func(id string) *contract.Outcome {
			if n.Feedback != nil && n.Feedback.Node.ID == id {
				return n.Feedback.Result.outcome()
			}
			return r.Node(id).Result.outcome()
		})
	}
	if n.ForEach != nil {
		var err error
		if items, err = n.scope.Items(n.Node); err != nil {
			r.fail(n, Result{}.Refuse("invalid_for_each", "for_each: "+err.Error()))
			return
		}
		if len(items) > n.MaxItems {
			r.fail(n, Result{}.Refuse("too_many_items", fmt.Sprintf("for_each has %d items, and max_items is %d", len(items), n.MaxItems)))
			return
		}
	}
	for i := len(n.tasks); i < len(items); i++ {
		n.tasks = append(n.tasks, &Task{Node: n})
		if n.ForEach != nil {
			n.tasks[i].Item = &i
		}
	}
	var fresh []*Task
	for i, item := range items {
		if t := n.tasks[i]; !n.keepItems || !t.Passed() || !contract.SameJSON(t.Value, item) {
			t.Value = item
			t.state = idleTask
			fresh = append(fresh, t)
		}
	}
	n.current = len(items)
	n.open = len(fresh)
	n.keepItems = false
	for _, t := range fresh {
		r.enqueue(t, time.Time{})
	}
	if len(fresh) > 0 {
		return
	}
	// A visit with no item starts no attempt, and must not let a loop go round for ever.
	n.emptyVisits++
	if n.emptyVisits > n.MaxAttempts {
		r.fail(n, Result{}.Refuse(MaxAttemptsExceeded, fmt.Sprintf("it had no items on %d visits (max_attempts)", n.MaxAttempts)))
	} else {
		r.gather(n)
	}
}

func (r *Run) itemEnded(n *Node) {
	n.open--
	if n.open == 0 {
		r.gather(n)
	}
}

// gather makes the result of a for_each node from those of its items.
func (r *Run) gather(n *Node) {
	outputs := make([]any, n.current)
	failures := n.FailedItems()
	result := &Result{
		Status:  Pass,
		Output:  outputs,
		Summary: fmt.Sprintf("%d of %d items passed", n.current-len(failures), n.current),
	}
	for i, t := range n.Tasks() {
		if t.Passed() {
			outputs[i] = t.Accepted.Result.outputOrEmpty()
			result.Evidence = append(result.Evidence, t.Accepted.Result.Evidence...)
		}
	}
	if len(failures) > n.MaxFailures {
		first := failures[0].LastFailure
		result.Detail = first.Detail
		r.fail(
			n,
			result.Refuse(
				first.Reason(),
				fmt.Sprintf("%d of %d items failed; the first was %s: %s", len(failures), n.current, failures[0].Name(), first.Summary),
			),
		)
		return
	}
	r.conclude(n, result)
}

// FailedItems returns the for_each items that failed in the present visit.
func (n *Node) FailedItems() (failures []*Task) {
	for _, t := range n.Tasks() {
		if t.Item != nil && t.state == failedTask {
			failures = append(failures, t)
		}
	}
	return failures
}

// outputOrEmpty keeps a passed item apart from a failed one, whose output is null.
func (r *Result) outputOrEmpty() any {
	if r.Output == nil {
		return map[string]any{}
	}
	return r.Output
}
