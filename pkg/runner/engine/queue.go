package engine

import (
	"cmp"
	"container/heap"
	"time"
)

// queue holds the tasks that are ready, in one lane for each limit on how many run at once.
type queue struct {
	lanes                    map[string]*lane
	queued, running, tickets int
}

func newQueue() queue { return queue{lanes: map[string]*lane{}} }

type lane struct {
	waiting           []ticket
	running, capacity int
	// holders has the running nodes, in the lane of those that run alone.
	holders map[*Node]bool
}

// ticket is a place in a lane. It is stale once its task has a newer one or is no longer queued.
type ticket struct {
	task      *Task
	number    int
	notBefore time.Time
}

func (a ticket) before(b ticket) bool {
	return cmp.Or(a.notBefore.Compare(b.notBefore), a.number-b.number) < 0
}

func (l *lane) Len() int           { return len(l.waiting) }
func (l *lane) Less(i, j int) bool { return l.waiting[i].before(l.waiting[j]) }
func (l *lane) Swap(i, j int) {
	l.waiting[i], l.waiting[j] = l.waiting[j], l.waiting[i]
}
func (l *lane) Push(t any) { l.waiting = append(l.waiting, t.(ticket)) }

func (l *lane) Pop() any {
	l.waiting = l.waiting[:len(l.waiting)-1]
	return nil
}

func (r *Run) lane(n *Node) *lane {
	name := ""
	capacity := cmp.Or(r.Contract.Limits.LocalConcurrency, r.Contract.Limits.MaxConcurrency)
	switch {
	case n.RunsAlone():
		name = "mutates"
		capacity = 1
	case n.Traits.MaxConcurrent > 0:
		name = "seat " + n.Seat
		capacity = n.Traits.MaxConcurrent
	case n.Queue != "":
		name = "queue"
		capacity = r.Contract.Limits.MaxConcurrency
	}
	if r.queue.lanes[name] == nil {
		r.queue.lanes[name] = &lane{capacity: capacity, holders: map[*Node]bool{}}
	}
	return r.queue.lanes[name]
}

func (r *Run) hasRoom(n *Node, now time.Time) bool {
	if r.waitsForDecision(n) {
		return false
	}
	l := r.lane(n)
	return (l.running < l.capacity || l.sharedByLocks(n, now)) && r.queue.running < r.Contract.Limits.MaxConcurrency
}

// sharedByLocks reports whether the node, and every other that is running, has a branch lock that still holds.
func (l *lane) sharedByLocks(n *Node, now time.Time) bool {
	shared := n.Lock != nil && now.Before(n.Lock.Expires)
	for other := range l.holders {
		shared = shared && other != n && other.Lock != nil && now.Before(other.Lock.Expires)
	}
	return shared
}

// line gives a queued task its place. It gets none while its last attempt is still ending.
func (r *Run) line(t *Task) {
	r.queue.tickets++
	t.ticket = r.queue.tickets
	if t.away != nil {
		t.ticket = -t.ticket // It is running already, so nothing may move the tip before it.
	}
	if t.state == queuedTask && t.running == nil {
		heap.Push(r.lane(t.Node), ticket{t, t.ticket, t.notBefore})
	}
}

// first is the task that will start soonest among the lanes with room.
func (r *Run) first(now time.Time) *Task {
	var best ticket
	for _, l := range r.queue.lanes {
		for l.Len() > 0 && (l.waiting[0].task.state != queuedTask || l.waiting[0].task.ticket != l.waiting[0].number) {
			heap.Pop(l)
		}
		if l.Len() > 0 && r.hasRoom(l.waiting[0].task.Node, now) && (best.task == nil || l.waiting[0].before(best)) {
			best = l.waiting[0]
		}
	}
	return best.task
}
