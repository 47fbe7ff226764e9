// Package engine decides what a run does next. It is a state machine with no
// clock, disk or goroutine: running, resuming and verifying all fold the same
// events through Apply.
package engine

import (
	"errors"
	"fmt"
	"time"

	"github.com/tau-run/tau-run/pkg/contract"
)

// Run is the state of one run.
type Run struct {
	ID string
	// Format is that of the first event.
	Format   int
	Contract *contract.Contract
	Graph    *contract.Graph
	// Nodes is in file order.
	Nodes []*Node
	// History has every attempt, in order of starting.
	History []*Attempt

	Target   *Pin
	Tip      string
	Snapshot *Snapshot
	// Row and Revision are nil unless the run is one.
	Row      *Row
	Revision *Revision
	// LeftClean is set while every change since the snapshot is a person's.
	LeftClean  bool
	Unconfined bool
	Applying   bool
	// CanSearch is set if the settings have a search, and Searches has those that were made.
	CanSearch bool
	Searches  []*Search
	Successor *Successor
	// Decisions has each event that has decided a gate. A node forgets its own when a loop comes round.
	Decisions []Event
	// FinalChecks is what the last audit ran on the tip, and FinalSupporting what it ran to judge that.
	FinalChecks, FinalSupporting []CheckRun

	Started, Now, Deadline time.Time

	confinesAll bool
	// asking has the tasks whose change waits for a person's decision.
	asking     []*Task
	links      []linkState
	todo       []*Node
	timedJoins []*Node
	queue      queue
	effects    []Effect
	requests   map[string]bool
	spend      spend
	// charged counts the attempts spent or queued against max_total_attempts.
	charged int

	halt, cancel, pause, auditFailure *Alert
	audited, interrupted, stopped     bool
}

type nodeState int

const (
	undecided nodeState = iota
	active
	passed
	// routed is a result other than PASS that moved on along an edge.
	routed
	failed
	skipped
	cancelled
)

// Node is the state of a contract's node.
type Node struct {
	*contract.Vertex
	// Result is the result that counts, if the node has ended with one.
	Result *Result
	// Feedback is what the back edge that started this visit brought.
	Feedback *Input
	Decision *Decision
	// Base is the tip as it was at the first visit.
	Base string
	// Comment is what a person said when they last sent the work back.
	Comment string
	// Visits counts how often the node has become active.
	Visits int
	// Since is when the node last became active, or one of its attempts ended.
	Since time.Time

	state nodeState
	// tasks has one task, or one for each item there has ever been; current is how many count.
	tasks                      []*Task
	current, open, emptyVisits int
	inputs                     [linkStates]int
	scope                      *contract.Scope
	revisit, keepItems         bool
	released, exhausted        bool
	joinDeadline               time.Time
	carried                    *Result
}

// New starts a run from its first event.
func New(e Event) (*Run, error) {
	if e.Format > Format {
		return nil, fmt.Errorf("the run has format %d, and this tau-run reads up to %d: upgrade tau-run", e.Format, Format)
	}
	if e.Type != RunStarted || e.Contract == nil {
		return nil, errors.New("the first event does not start a run")
	}
	r := &Run{
		ID:         e.RunID,
		Target:     e.Target,
		Snapshot:   e.Snapshot,
		Row:        e.Row,
		Unconfined: e.Unconfined,
		Applying:   e.Apply,
		CanSearch:  e.Searches,
		Format:     e.Format,
		Started:    e.Time,
		Now:        e.Time,
		Deadline:   e.Deadline,
		requests:   map[string]bool{},
	}
	if e.Target != nil {
		r.Tip = e.Target.Commit
	}
	r.load(e.Contract)
	if e.Revision != nil && e.Target != nil {
		r.takeUp(e.Revision)
	}
	r.propagate()
	return r, nil
}

func (r *Run) load(c *contract.Contract) {
	if r.Format == 1 {
		addRolesOfFormat1(c)
	}
	r.Contract = c
	r.Graph = c.Graph()
	r.confinesAll = c.ConfinesAll()
	r.links = make([]linkState, len(r.Graph.Links))
	r.Nodes = make([]*Node, len(r.Graph.Vertices))
	r.queue = newQueue()
	r.charged = 0
	for i, v := range r.Graph.Vertices {
		r.Nodes[i] = &Node{Vertex: v}
		r.Nodes[i].inputs[pendingLink] = len(v.In)
	}
	r.todo = append(r.todo, r.Nodes...)
}

// Node returns the node with the given id, or nil.
func (r *Run) Node(id string) *Node {
	if v := r.Graph.ByID[id]; v != nil {
		return r.Nodes[v.Index]
	}
	return nil
}

// Confines reports whether a node's commands run in the sandbox.
func (r *Run) Confines(n *Node) bool {
	return !r.Unconfined && n.Confined(r.confinesAll)
}

// HasSeen reports whether a request has been applied already.
func (r *Run) HasSeen(requestID string) bool { return r.requests[requestID] }

// Apply moves the run on by one event. It refuses, changing nothing, an event
// that cannot happen in this state.
func (r *Run) Apply(e Event) ([]Effect, error) {
	before := r.Now
	r.Now = e.Time
	r.effects = nil
	if err := r.apply(e); err != nil {
		r.Now = before
		return nil, err
	}
	if e.RequestID != "" {
		r.requests[e.RequestID] = true
	}
	r.propagate()
	return r.effects, nil
}

func (r *Run) apply(e Event) error {
	switch e.Type {
	case AttemptStarted:
		return r.start(e)
	case UsageReported, CheckpointSaved, AttemptFinished:
		return r.takeReport(e)
	case SearchStarted:
		return r.startSearch(e)
	case SearchFinished:
		return r.finishSearch(e)
	case CourseCorrected:
		return r.correct(e)
	case JoinTimedOut:
		return r.timeOutJoin(e)
	case GateDecided:
		return r.decide(e)
	case ChangeDecided:
		return r.decideChange(e)
	case NodeRepaired:
		return r.repair(e)
	case ContractAmended:
		return r.amend(e)
	case RunCancelled, GoalChanged:
		return r.abandon(e)
	case RunAudited:
		if !r.NeedsAudit() {
			return errors.New("the run is audited before its work has passed")
		}
		r.audited = true
		r.auditFailure = e.Alert
		r.FinalChecks = e.Checks
		r.FinalSupporting = e.Supporting
	case RunHalted:
		if e.Alert == nil {
			return errors.New("the run is halted without a reason")
		}
		r.stopAll(e.Alert)
	case RunInterrupted:
		r.interrupt(e)
	case RunStopped:
		if r.queue.running > 0 {
			return errors.New("the run stops while attempts are running")
		}
		r.stopped = true
		r.LeftClean = e.Clean
	case RunResumed:
		r.resume(e)
	default:
		return fmt.Errorf("an event of type %q cannot happen here", e.Type)
	}
	return nil
}

// Next proposes the event that should happen now, if there is one.
func (r *Run) Next(now time.Time) (Event, bool) {
	if r.halt != nil || r.cancel != nil || r.stopped || r.interrupted {
		return Event{}, false
	}
	if r.Busy() && !r.Deadline.IsZero() && !now.Before(r.Deadline) {
		return Event{Type: RunHalted, Time: now, Alert: r.deadlineAlert()}, true
	}
	for _, n := range r.waitingJoins() {
		if !now.Before(n.joinDeadline) {
			return Event{Type: JoinTimedOut, Time: now, Node: n.ID}, true
		}
	}
	t := r.first(now)
	if t == nil || t.notBefore.After(now) {
		return Event{}, false
	}
	if alert := r.overBudget(true); alert != nil {
		return Event{Type: RunHalted, Time: now, Alert: alert}, true
	}
	return Event{Type: AttemptStarted, Time: now, Node: t.Node.ID, Item: t.Item, Attempt: t.Started + 1}, true
}

// Wake is when Next may have something new although no event has come, or the zero time.
func (r *Run) Wake(now time.Time) (at time.Time) {
	if r.halt != nil || r.cancel != nil {
		return at
	}
	consider := func(t time.Time) {
		if !t.IsZero() && (at.IsZero() || t.Before(at)) {
			at = t
		}
	}
	consider(r.Deadline)
	for _, n := range r.waitingJoins() {
		consider(n.joinDeadline)
	}
	if t := r.first(now); t != nil {
		consider(t.notBefore)
	}
	return at
}

// Busy reports whether any attempt is running or will start without a person's help.
func (r *Run) Busy() bool {
	return r.queue.running > 0 || r.queue.queued > r.heldBack() && r.halt == nil && r.cancel == nil
}
