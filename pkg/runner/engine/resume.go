package engine

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tau-run/tau-run/pkg/contract"
)

const freeInterruptions = 3

// Codes of a plugin that was lost. A person's resume gives its nodes another chance.
const (
	PluginCrashed Code = "plugin_crashed"
	PluginHung    Code = "plugin_hung"
)

// interrupt accounts for the attempts that ended with their runner. With an
// alert, the runner stopped on purpose and the run waits.
func (r *Run) interrupt(e Event) {
	r.interrupted = true
	r.pause = e.Alert
	for _, a := range r.runningAttempts() {
		r.end(a)
		if e.Recalled {
			a.Task.away = nil
		}
		if !a.Void {
			r.startAgain(a, a.Sent == nil && r.Confines(a.Task.Node), "")
		}
	}
}

// startAgain queues the task of an interrupted attempt, or holds it for a person if that could repeat an effect.
func (r *Run) startAgain(a *Attempt, confined bool, cause string) {
	t := a.Task
	t.interruptions++
	if t.interruptions <= freeInterruptions {
		r.refund(t)
	}
	t.state = idleTask
	if !r.restartsSafely(t, confined) {
		t.Owed = &Alert{AttemptInterrupted, t.Node.ID, fmt.Sprintf(
			"attempt %d of %s was interrupted%s, and may have had effects that starting it again would repeat", a.Number, t.Name(), cause)}
	}
	r.enqueue(t, time.Time{})
}

// RestartsSafely reports whether the run could go on after its runner's death, with no person to say that an effect may be repeated.
func (r *Run) RestartsSafely() bool {
	isUnsafe := func(a *Attempt) bool {
		return !a.Void && !r.restartsSafely(a.Task, a.Sent == nil && r.Confines(a.Task.Node))
	}
	isHeld := func(t *Task) bool { return t.Owed.Code == AttemptInterrupted }
	return !slices.ContainsFunc(r.runningAttempts(), isUnsafe) && !slices.ContainsFunc(r.Owing(), isHeld)
}

func (r *Run) restartsSafely(t *Task, confined bool) bool {
	n := t.Node
	offline := n.Network != nil && !*n.Network || n.Network == nil && n.Traits.Contained
	return n.Idempotent || t.Checkpoint != nil || t.away != nil ||
		(n.Traits.RunsNothing || n.Traits.Governed) && len(n.Checks) == 0 && r.Contract.Target.Setup == "" ||
		r.Target != nil && confined && offline && len(n.Writable) == 0
}

func (r *Run) resume(e Event) {
	r.stopped = false
	r.interrupted = false
	r.pause = nil
	r.Unconfined = e.Unconfined
	r.Applying = r.Applying || e.Apply
	r.CanSearch = e.Searches
	r.LeftClean = false
	if e.Snapshot != nil {
		r.Snapshot = e.Snapshot
	}
	for _, n := range r.waitingJoins() {
		n.joinDeadline = r.Now.Add(contract.Seconds(n.Join.TimeoutSeconds))
	}
	if r.cancel != nil {
		return
	}
	for _, n := range r.Nodes {
		for _, t := range n.tasks {
			if t.Owed == nil || !settles(e, t.Owed.Code) {
				continue
			}
			if t.Owed.Code == SearchRequired || t.Owed.Code == TestChurn {
				t.Correction = e.Correction
			}
			t.Owed = nil
			if t.state == heldTask {
				r.enqueue(t, time.Time{})
			}
		}
	}
	if e.GoAhead {
		for _, n := range r.LostToPlugins() {
			r.restart(n)
		}
	}
}

// AwaitsResearch reports whether the task is held until it has a blocker report and a search receipt.
func (t *Task) AwaitsResearch() bool { return t.state == heldTask && t.Owed.Code == SearchRequired }

func (r *Run) correct(e Event) error {
	t := r.Task(e)
	if t == nil || !t.AwaitsResearch() || !settles(e, SearchRequired) {
		return fmt.Errorf("%s is given research, but is not waiting for any", e.Node)
	}
	t.Correction = e.Correction
	t.Owed = nil
	r.enqueue(t, time.Time{})
	return nil
}

func settles(e Event, code Code) bool {
	switch c := e.Correction; code {
	case AttemptInterrupted:
		return e.GoAhead
	case SearchRequired:
		return c != nil && c.BlockerReport != "" && c.SearchReceipt != ""
	case TestChurn:
		return c != nil && c.BlockerReport != ""
	}
	return true
}

// LostToPlugins returns the nodes that stand in the run's way only because their plugin died or hung.
func (r *Run) LostToPlugins() (lost []*Node) {
	absorbed := r.absorbed()
	for _, n := range r.Nodes {
		if n.state == failed && !absorbed[n.Index] && r.cancel == nil && (n.Result.Code == PluginCrashed || n.Result.Code == PluginHung) {
			lost = append(lost, n)
		}
	}
	return lost
}

// amend replaces a generic spec with a later reading of it. Accepted nodes are
// carried over unless they, or a node before them, have changed.
func (r *Run) amend(e Event) error {
	if c := e.Contract; c == nil || !c.Generic() || !r.Contract.Generic() || c.Goal.Hash != r.Contract.Goal.Hash || r.queue.running > 0 {
		return errors.New("only a generic spec that is not running can be amended, and its goal must stay the same")
	}
	old := *r
	r.load(e.Contract)
	r.halt = nil
	r.cancel = nil
	r.audited = false
	r.auditFailure = nil
	r.timedJoins = nil
	r.Deadline = e.Deadline
	for _, v := range r.Graph.Sorted {
		n := r.Nodes[v.Index]
		was := old.Node(v.ID)
		if was == nil || len(was.tasks) == 0 {
			continue
		}
		t := was.tasks[0]
		t.Node = n
		n.tasks = was.tasks
		n.Visits = was.Visits
		t.forgive()
		same := was.Identity() == n.Identity() && !slices.ContainsFunc(n.In, func(link *contract.Link) bool {
			return r.from(link).carried == nil
		})
		if same && was.state == passed && old.auditFailure == nil && readSameInput(n, was.Result) {
			n.carried = was.Result
			n.current = 1
			continue
		}
		t.state = idleTask
		if !same {
			t.Checkpoint = nil
		}
	}
	// A node that the edit removed may come back, and must not reuse its attempts' folders.
	for _, a := range r.History {
		if n := r.Node(a.Task.Node.ID); n != nil && len(n.tasks) == 0 {
			a.Task.Node = n
			a.Task.state = idleTask
			a.Task.Checkpoint = nil
			n.tasks = []*Task{a.Task}
			a.Task.forgive()
		}
	}
	return nil
}

// readSameInput reports whether a skill node's input file is still the one that its result was made from.
func readSameInput(n *Node, result *Result) bool {
	output, _ := result.Output.(map[string]any)
	return n.Generic == nil || n.Generic.InputSHA256.IsZero() || output["input_sha256"] == n.Generic.InputSHA256.String()
}
