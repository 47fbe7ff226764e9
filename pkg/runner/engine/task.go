package engine

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"strconv"
	"time"

	"github.com/tau-run/tau-run/pkg/contract"
)

// Codes that make a run wait for a person.
const (
	ApprovalRequired   Code = "approval_required"
	AttemptInterrupted Code = "attempt_interrupted"
	SearchRequired     Code = "brave_search_required_after_two_attempts"
	TestChurn          Code = "pointless_unit_test_drift"
	ReadyToResume      Code = "ready_to_resume"
)

// MaxAttemptsExceeded is the code of a node that has no attempt left.
const MaxAttemptsExceeded Code = "max_attempts_exceeded"

type taskState int

const (
	idleTask taskState = iota
	queuedTask
	runningTask
	heldTask
	// askingTask has a change that passed its checks, and that a person must approve.
	askingTask
	passedTask
	failedTask
)

// Task is what attempts are counted for: a node, or one item of its for_each.
type Task struct {
	Node *Node
	// Item is nil without for_each.
	Item  *int
	Value any
	// Started counts every start, and Spent those that were not refunded.
	Started, Spent int
	// Latest is the attempt that ended last, and Accepted the last that passed.
	Latest, Accepted *Attempt
	LastFailure      *Result
	Checkpoint       []byte
	Correction       *Correction
	// Owed is what a person must settle before the next attempt.
	Owed *Alert

	state   taskState
	running *Attempt
	// away is the attempt whose work may still be on a worker.
	away *Attempt
	// forgiven is how many of the spent attempts no longer count against the limits.
	forgiven, failures, interruptions, rateLimits int
	ticket                                        int
	// seatFailures counts the attempts whose fallback seat could not work.
	seatFailures int
	notBefore    time.Time
	rateLimited  time.Duration
	// limitLifts has, for each seat that has met a rate limit, when that ends. The node's own is "".
	limitLifts map[string]time.Time
}

// Name is the node's id, with the index of the item if there is one.
func (t *Task) Name() string {
	if t.Item == nil {
		return t.Node.ID
	}
	return fmt.Sprintf("%s[%d]", t.Node.ID, *t.Item)
}

// Attempt is one start of a task.
type Attempt struct {
	Task   *Task
	Number int
	// Previous is the task's attempt before this one, or nil.
	Previous *Attempt
	// Fallback is the seat that makes it, or "" for the node's own.
	Fallback string
	// Tip, Scope and Value are as they were when it started.
	Tip   string
	Scope *contract.Scope
	Value any
	// Result is nil while it runs, and if it was interrupted.
	Result *Result
	Usage  Usage
	// Sent is the attempt that gave the work to a worker: this one, or an earlier one that it attaches to.
	Sent *Attempt
	// Void is set when it was called off, so that its result counts for nothing.
	Void bool
	// Decision is a person's answer to its result's questions.
	Decision       *Decision
	Started, Ended time.Time

	// unsettled is set from its questions on, unless its change is then kept.
	unsettled bool
}

// Dir is the attempt's folder, from the run's.
func (a *Attempt) Dir() string {
	item := ""
	if a.Task.Item != nil {
		item = "item-" + strconv.Itoa(*a.Task.Item)
	}
	return path.Join("nodes", a.Task.Node.ID, item, strconv.Itoa(a.Number))
}

// Commit is the commit that the attempt added to the run's branch, or "".
func (a *Attempt) Commit() string {
	if a.Void || a.unsettled || a.Result == nil || a.Result.Status != Pass || a.Result.Change == nil {
		return ""
	}
	return a.Result.Change.Commit
}

// Event returns an event about the attempt.
func (a *Attempt) Event(eventType EventType) Event {
	return Event{Type: eventType, Node: a.Task.Node.ID, Item: a.Task.Item, Attempt: a.Number}
}

// Tasks returns the tasks of the node's present visit.
func (n *Node) Tasks() []*Task { return n.tasks[:n.current] }

// Attempts is how many the node has spent, on all its items together.
func (n *Node) Attempts() (spent int) {
	for _, t := range n.tasks {
		spent += t.Spent
	}
	return spent
}

// NeedsReport reports whether the task has failed so often that its next attempt should be told of all its failures.
func (r *Run) NeedsReport(t *Task) bool {
	after := r.Contract.Limits.SearchAfterFailures
	return t.Node.IsAgent() && after > 0 && t.failures >= after && t.LastFailure != nil
}

// Passed reports whether the task's accepted attempt still counts.
func (t *Task) Passed() bool { return t.state == passedTask }

// Task returns the task that an event is about, or nil.
func (r *Run) Task(e Event) *Task {
	n := r.Node(e.Node)
	i := 0
	if e.Item != nil {
		i = *e.Item
	}
	if n == nil || i < 0 || i >= len(n.tasks) {
		return nil
	}
	return n.tasks[i]
}

// spentUp says which limit leaves a task no attempt, or "".
func (r *Run) spentUp(t *Task) string {
	if total := r.Contract.Limits.MaxTotalAttempts; total > 0 && r.charged >= total {
		return fmt.Sprintf("the run has used its %d attempts (limits.max_total_attempts)", total)
	}
	if t.Spent-t.forgiven >= t.Node.MaxAttempts {
		return fmt.Sprintf("%s has used its %d attempts (max_attempts)", t.Name(), t.Node.MaxAttempts)
	}
	return ""
}

// enqueue charges the attempt now, so that the limits hold whatever the order of dispatch.
func (r *Run) enqueue(t *Task, notBefore time.Time) {
	if reason := r.spentUp(t); reason != "" {
		if sent := t.Node.Feedback; sent != nil {
			reason += fmt.Sprintf("; %s sent it back with %s: %s", sent.Node.ID, sent.Result.Status, sent.Result.Summary)
		}
		r.failTask(t, Result{}.Refuse(MaxAttemptsExceeded, reason))
		return
	}
	if t.Owed != nil {
		t.state = heldTask
		return
	}
	t.state = queuedTask
	t.notBefore = notBefore
	r.charged++
	r.queue.queued++
	r.line(t)
}

func (r *Run) refund(t *Task) {
	t.Spent--
	r.charged--
}

// withdraw takes a task out of the queue, or calls off and refunds its attempt.
func (r *Run) withdraw(t *Task) {
	t.away = nil
	switch t.state {
	case queuedTask:
		r.charged--
		r.queue.queued--
	case askingTask:
		r.stopAsking(t)
	case runningTask:
		r.refund(t)
		t.running.Void = true
		r.effects = append(r.effects, Effect{Cancel: t.running})
	}
	if t.state != passedTask && t.state != failedTask {
		t.state = idleTask
	}
}

func (r *Run) start(e Event) error {
	t := r.Task(e)
	if t == nil || t.state != queuedTask || t.running != nil || e.Attempt != t.Started+1 || !r.hasRoom(t.Node, r.Now) ||
		r.halt != nil || r.cancel != nil || r.stopped || r.interrupted {
		return fmt.Errorf("attempt %d of %s starts, but is not ready to", e.Attempt, e.Node)
	}
	t.Started++
	t.Spent++
	t.Node.Base = cmp.Or(t.Node.Base, r.Tip)
	fallback, _ := t.soonestSeat(r.Now)
	t.state = runningTask
	t.running = &Attempt{
		Task:     t,
		Previous: t.Latest,
		Fallback: fallback,
		Number:   t.Started,
		Tip:      r.Tip,
		Scope:    t.Node.scope,
		Value:    t.Value,
		Started:  r.Now,
	}
	if t.Node.Queue != "" {
		t.send(t.running)
	}
	r.queue.queued--
	r.queue.running++
	r.lane(t.Node).running++
	if t.Node.RunsAlone() {
		r.lane(t.Node).holders[t.Node] = true
	}
	r.History = append(r.History, t.running)
	r.effects = append(r.effects, Effect{Dispatch: t.running})
	return nil
}

func (r *Run) end(a *Attempt) {
	a.Ended = r.Now
	a.Task.running = nil
	a.Task.Latest = a
	a.Task.Node.Since = r.Now
	r.queue.running--
	r.lane(a.Task.Node).running--
	delete(r.lane(a.Task.Node).holders, a.Task.Node)
	r.line(a.Task)
}

// takeReport takes what a running attempt reports.
func (r *Run) takeReport(e Event) error {
	t := r.Task(e)
	if t == nil || t.running == nil || t.running.Number != e.Attempt {
		return fmt.Errorf("attempt %d of %s reports, but is not running", e.Attempt, e.Node)
	}
	a := t.running
	if e.Type == AttemptFinished && e.Result == nil {
		return errors.New("an attempt finishes without a result")
	}
	if e.Result != nil && e.Result.Change != nil && e.Result.Change.Commit != "" && !a.Void &&
		(r.Target == nil || !t.Node.Mutates || e.Result.Change.Before != r.Tip || e.Result.Total == nil) {
		return errors.New("an attempt brings a commit that does not follow the run's tip")
	}
	if e.Usage != nil {
		r.spend.add(a, *e.Usage)
	}
	if e.Type == CheckpointSaved && !a.Void {
		t.Checkpoint = e.Checkpoint
	}
	if e.Type == AttemptFinished {
		a.Result = e.Result
		if !a.Result.Pending {
			t.away = nil
		}
		r.end(a)
		if !a.Void {
			t.state = idleTask
			r.finish(a)
		}
	}
	if alert := r.overBudget(false); alert != nil && r.halt == nil {
		r.propagate()
		r.stopAll(alert)
	}
	return nil
}

// stopAll ends dispatch for the whole run. What was running stays in the count, but may start again after a repair.
func (r *Run) stopAll(reason *Alert) {
	r.halt = cmp.Or(r.halt, reason)
	for _, a := range r.runningAttempts() {
		if t := a.Task; !a.Void {
			r.withdraw(t)
			t.Spent++
			t.forgiven++
			r.enqueue(t, time.Time{})
		}
	}
}

func (r *Run) runningAttempts() (running []*Attempt) {
	for _, a := range r.History {
		if a.Task.running == a {
			running = append(running, a)
		}
	}
	return running
}
