package engine

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/tau-run/tau-run/internal/base/digest"
)

// ChangeRejected is the code of a change that a person has turned down.
const ChangeRejected Code = "change_rejected"

// ask holds an attempt whose checks have left questions. Its commit stays off the branch meanwhile.
func (r *Run) ask(a *Attempt) {
	a.unsettled = true
	a.Task.state = askingTask
	r.asking = append(r.asking, a.Task)
}

func (r *Run) stopAsking(t *Task) {
	t.state = idleTask
	r.asking = slices.DeleteFunc(r.asking, func(other *Task) bool { return other == t })
}

// Asking returns the tasks whose change waits for a decision.
func (r *Run) Asking() []*Task {
	if r.halt != nil || r.cancel != nil {
		return nil
	}
	return r.asking
}

// Questions returns what a person is being asked about the task's latest attempt.
func (t *Task) Questions() []Question {
	if t.state != askingTask {
		return nil
	}
	return t.Latest.Result.Questions
}

// waitsForDecision keeps other changes off the branch, so that the one that a person is asked about still follows the tip.
func (r *Run) waitsForDecision(n *Node) bool { return len(r.asking) > 0 && n.RunsAlone() }

// heldBack counts the queued tasks that only wait for a decision.
func (r *Run) heldBack() (count int) {
	if len(r.asking) == 0 {
		return 0
	}
	for _, waiting := range r.lane(r.asking[0].Node).waiting {
		if waiting.task.state == queuedTask && waiting.task.ticket == waiting.number {
			count++
		}
	}
	return count
}

// ChangeBinding names exactly what is being asked about a task: this attempt and its commit.
func (r *Run) ChangeBinding(t *Task) string {
	state := fmt.Sprintln(r.ID, t.Name(), t.Latest.Number, t.Latest.PendingCommit())
	return digest.Of([]byte(state)).Short(16)
}

// PendingCommit is the commit that the attempt's questions are about, or "".
func (a *Attempt) PendingCommit() string {
	if a.Task.state != askingTask || a.Task.Latest != a || a.Result.Change == nil {
		return ""
	}
	return a.Result.Change.Commit
}

func (r *Run) decideChange(e Event) error {
	t := r.Task(e)
	if e.Decision == nil || !slices.Contains(r.Asking(), t) {
		return fmt.Errorf("%s has no change that waits for a decision", e.Node)
	}
	if e.Decision.Binding != r.ChangeBinding(t) {
		return fmt.Errorf("the change of %s is not the one that this decision was asked for", t.Name())
	}
	a := t.Latest
	outdated := a.PendingCommit() != "" && a.Result.Change.Before != r.Tip
	a.Decision = e.Decision
	if !r.Deadline.IsZero() && !r.Busy() {
		// The person's time is not the run's. A night's deadline would otherwise refuse what follows a morning's approval.
		r.Deadline = r.Deadline.Add(r.Now.Sub(t.Node.Since))
	}
	r.stopAsking(t)
	switch {
	case !e.Decision.Approved:
		reason := cmp.Or(e.Decision.Reason, "no reason was given")
		a.Result = a.Result.Refuse(ChangeRejected, fmt.Sprintf("a person rejected the change (%s): %s", reason, a.Result.Questions[0].Message))
		r.settleAttempt(a)
	case outdated:
		// A node with a lock, which was running already, has moved the tip. The work must be done again on top of that.
		r.refund(t)
		r.enqueue(t, time.Time{})
	default:
		a.unsettled = false
		r.settleAttempt(a)
	}
	return nil
}
