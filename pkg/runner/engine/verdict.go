package engine

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// RunnerGone is the alert of an interrupted run.
var RunnerGone = Alert{Code: "run_interrupted", Message: "the runner ended before the run did"}

// Status is the run's status as its events give it. RUNNING means only that no
// runner has signed off; whether one is alive, the run's lock tells.
func (r *Run) Status() Status {
	switch {
	case r.queue.running > 0:
		return Running
	case r.cancel != nil:
		return Cancelled
	case r.halt != nil:
		return Blocked
	case r.interrupted && r.pause == nil:
		return Interrupted
	case !r.Busy() && !r.NeedsAudit():
	case r.stopped || r.interrupted:
		return Waiting
	default:
		return Running
	}
	switch {
	case len(r.waits()) > 0:
		return Waiting
	case len(r.failures()) > 0 || r.auditFailure != nil:
		return Blocked
	}
	return Pass
}

// Finished reports whether the run has an outcome that only a repair can change.
func (r *Run) Finished() bool {
	status := r.Status()
	return status == Pass || status == Blocked || status == Cancelled
}

// Over reports whether the run is finished and its runner has signed off.
func (r *Run) Over() bool { return r.stopped && r.Finished() }

// Stopped reports whether the last runner signed off.
func (r *Run) Stopped() bool { return r.stopped }

// NeedsAudit reports whether the work has passed, and only the runner's last look is missing.
func (r *Run) NeedsAudit() bool {
	return !r.audited && !r.Busy() && r.halt == nil && r.cancel == nil && len(r.waits()) == 0 && len(r.failures()) == 0
}

// Alerts says why the run has not passed, the main reason first.
func (r *Run) Alerts() (alerts []Alert) {
	for _, alert := range []*Alert{r.cancel, r.halt, r.pause, r.auditFailure} {
		if alert != nil {
			alerts = append(alerts, *alert)
		}
	}
	status := r.Status()
	if r.cancel == nil && r.halt == nil {
		alerts = append(alerts, r.waits()...)
	}
	if status == Waiting && r.pause == nil && (r.Busy() || r.NeedsAudit()) {
		alerts = append(alerts, Alert{Code: ReadyToResume, Message: "the run can go on"})
	}
	if status == Interrupted {
		alerts = append(alerts, RunnerGone)
	}
	for _, failure := range r.failures() {
		if r.halt == nil || failure != *r.halt {
			alerts = append(alerts, failure)
		}
	}
	return alerts
}

func (r *Run) waits() (alerts []Alert) {
	for _, n := range r.Nodes {
		if n.state != active {
			continue
		}
		if n.IsGate() {
			alerts = append(alerts, Alert{ApprovalRequired, n.ID, r.question(n)})
		}
		for _, t := range n.Tasks() {
			if t.state == heldTask {
				alerts = append(alerts, *t.Owed)
			}
			for _, q := range t.Questions() {
				alerts = append(alerts, Alert{q.Code, n.ID, q.Message})
			}
		}
	}
	return alerts
}

// question says what a gate is deciding.
func (r *Run) question(gate *Node) string {
	const mostShown = 5
	asked, _ := gate.Context["summary"].(string)
	parts := []string{fmt.Sprintf("a person must decide on %q", cmp.Or(asked, r.Contract.Goal.Summary, r.Contract.Goal.ID))}
	if r.Target != nil && r.OwnTip() != r.Target.Commit {
		parts = append(parts, fmt.Sprintf("%s is at %.12s", r.Target.Branch, r.Tip))
	}
	inputs := r.Inputs(gate)
	for _, in := range inputs[:min(len(inputs), mostShown)] {
		parts = append(parts, strings.TrimSuffix(fmt.Sprintf("%s gave %s: %.200s", in.Node.ID, in.Result.Status, in.Result.Summary), ": "))
	}
	return strings.Join(parts, "; ")
}

// Reason is the code of a result other than PASS.
func (r *Result) Reason() Code {
	return cmp.Or(r.Code, map[Status]Code{Revise: "revision_requested", Blocked: "node_blocked"}[r.Status], "node_failed")
}

func (r *Run) failures() (alerts []Alert) {
	absorbed := r.absorbed()
	reached := len(r.Contract.TerminalNodes) == 0
	settled := true
	for _, n := range r.Nodes {
		reached = reached || n.Terminal && n.state == passed
		settled = settled && n.state > active
		if n.state != failed && n.state != routed || absorbed[n.Index] {
			continue
		}
		own := []Alert{{n.Result.Reason(), n.ID, cmp.Or(n.Result.Summary, "it gave "+string(n.Result.Status))}}
		if n.exhausted {
			own = append(own, Alert{MaxAttemptsExceeded, n.ID, fmt.Sprintf("no attempt is left after %d", n.Attempts())})
		}
		if i := slices.IndexFunc(n.Tasks(), func(t *Task) bool { return t.Owed != nil && t.Owed.Code == TestChurn }); i >= 0 {
			own = slices.Insert(own, 0, *n.tasks[i].Owed)
		}
		alerts = append(alerts, own...)
	}
	for _, n := range r.Nodes {
		if n.state == skipped && n.inputs[failedLink] > 0 && !absorbed[n.Index] && n.Join != nil && len(n.Join.RequiresCompleted) > 0 {
			alerts = append(alerts, Alert{"missing_required_join", n.ID, "not all of " + strings.Join(n.Join.RequiresCompleted, ", ") + " passed"})
		}
	}
	if settled && !reached && len(alerts) == 0 {
		alerts = append(alerts, Alert{
			Code:    "missing_terminal_route",
			Message: "the run ended without reaching " + strings.Join(r.Contract.TerminalNodes, " or "),
		})
	}
	return alerts
}

// NodeStatus is the status of the node's result or, without one, what the node is doing.
func (r *Run) NodeStatus(n *Node) Status {
	has := func(state taskState) bool {
		return slices.ContainsFunc(n.Tasks(), func(t *Task) bool { return t.state == state })
	}
	switch ended := r.halt != nil || r.cancel != nil; {
	case n.Result != nil:
		return n.Result.Status
	case n.state == cancelled, ended && n.state == active:
		return Cancelled
	case n.state == skipped, ended:
		return Skipped
	case has(runningTask):
		return Running
	case n.state == active && (n.IsGate() || has(heldTask) || has(askingTask)):
		return Waiting
	}
	return Pending
}

// Absorbed returns the failed nodes that a join has made up for.
func (r *Run) Absorbed() (nodes []*Node) {
	for i, absorbed := range r.absorbed() {
		if n := r.Nodes[i]; absorbed && n.Result != nil {
			nodes = append(nodes, n)
		}
	}
	return nodes
}

// Owing returns the tasks for which a person must settle something.
func (r *Run) Owing() (tasks []*Task) {
	for _, n := range r.Nodes {
		for _, t := range n.tasks {
			if t.Owed != nil {
				tasks = append(tasks, t)
			}
		}
	}
	return tasks
}

// Superseded reports whether the node has run, and a loop or a repair has since made that count for nothing.
func (n *Node) Superseded() bool { return n.Visits > 0 && (n.state == undecided || n.state == skipped) }

// Status is how the task stands in its node's present visit.
func (t *Task) Status() Status {
	return cmp.Or(map[taskState]Status{
		runningTask: Running,
		heldTask:    Waiting,
		askingTask:  Waiting,
		passedTask:  Pass,
		failedTask:  Fail,
	}[t.state], Pending)
}
