package engine

import (
	"slices"
	"time"

	"github.com/tau-run/tau-run/pkg/contract"
)

type linkState int

const (
	pendingLink linkState = iota
	takenLink
	// detourLink was taken by a result other than PASS.
	detourLink
	skippedLink
	failedLink
	linkStates
)

// Input is a result that a node is given.
type Input struct {
	Node   *Node
	Result *Result
	// Attempts made the result: one, or one for each item that passed.
	Attempts []*Attempt
}

func (r *Run) from(link *contract.Link) *Node { return r.Nodes[link.From.Index] }
func (r *Run) to(link *contract.Link) *Node   { return r.Nodes[link.To.Index] }

func (r *Run) setLink(link *contract.Link, state linkState) {
	target := r.to(link)
	target.inputs[r.links[link.Index]]--
	target.inputs[state]++
	r.links[link.Index] = state
	r.todo = append(r.todo, target)
}

// settle ends a node, and gives each forward link that is still open its state.
func (r *Run) settle(n *Node, state nodeState, result *Result, stateOf func(*contract.Link) linkState) {
	for _, t := range n.Tasks() {
		r.withdraw(t)
	}
	n.state = state
	n.Result = result
	for _, link := range n.Out {
		if !link.Back && r.links[link.Index] == pendingLink {
			r.setLink(link, stateOf(link))
		}
	}
}

func all(state linkState) func(*contract.Link) linkState {
	return func(*contract.Link) linkState { return state }
}

func (r *Run) fail(n *Node, result *Result) { r.settle(n, failed, result, all(failedLink)) }

func (r *Run) propagate() {
	for i := 0; i < len(r.todo); i++ {
		if n := r.todo[i]; n.state == undecided {
			r.consider(n)
		}
	}
	r.todo = r.todo[:0]
}

func (r *Run) consider(n *Node) {
	switch {
	case n.JoinPolicy() != "":
		r.considerJoin(n)
	case n.inputs[pendingLink] > 0:
	case n.inputs[failedLink] > 0:
		r.settle(n, skipped, nil, all(failedLink))
	case r.isCalled(n):
		r.activate(n)
	default:
		r.settle(n, skipped, nil, all(skippedLink))
	}
}

func (r *Run) isCalled(n *Node) bool {
	if len(n.In) == 0 {
		// A terminal that no edge leads to has not been reached.
		return n.revisit || !n.Terminal || n.Works() || n.IsGate() || len(r.Nodes) == 1
	}
	return (n.revisit || n.inputs[takenLink]+n.inputs[detourLink] > 0) &&
		!slices.ContainsFunc(n.In, func(link *contract.Link) bool { return link.Depends && r.from(link).state != passed })
}

func (r *Run) activate(n *Node) {
	n.state = active
	n.revisit = false
	n.Since = r.Now
	n.Visits++
	switch carried := n.carried; {
	case carried != nil:
		n.carried = nil
		r.conclude(n, carried)
	case n.Works():
		r.work(n)
	case !n.IsGate():
		r.conclude(n, &Result{Status: Pass})
	}
}

// conclude routes a result that no further attempt could replace.
func (r *Run) conclude(n *Node, result *Result) {
	taken, result := r.route(n, result)
	if result.Status != Pass && len(taken) == 0 {
		r.fail(n, result)
	} else {
		r.moveOn(n, result, taken)
	}
}

func (r *Run) moveOn(n *Node, result *Result, taken []*contract.Link) {
	if slices.ContainsFunc(taken, func(link *contract.Link) bool { return link.Back }) {
		r.goBack(n, result, taken)
		return
	}
	state := passed
	byTaken := takenLink
	byDependency := takenLink
	if result.Status != Pass {
		state = routed
		byTaken = detourLink
		byDependency = failedLink
	}
	isTaken := make(map[*contract.Link]bool, len(taken))
	for _, link := range taken {
		isTaken[link] = true
	}
	r.settle(n, state, result, func(link *contract.Link) linkState {
		switch {
		case link.Edge == nil || link.Depends && state == routed:
			return byDependency
		case isTaken[link]:
			return byTaken
		}
		return skippedLink
	})
}

func (r *Run) goBack(sender *Node, result *Result, taken []*contract.Link) {
	sender.Result = result
	feedback := sender.input()
	var targets []*Node
	for _, link := range taken {
		if link.Back {
			targets = append(targets, r.to(link))
		}
	}
	// Outside the loop, nothing can rest on a node that has not been decided.
	r.supersede(targets, func(n *Node) bool { return n.Loop == sender.Loop || n.state != undecided })
	for _, target := range targets {
		target.revisit = true
		target.Feedback = feedback
	}
}

// supersede forgets the results of roots and of what follows them, and returns those nodes.
func (r *Run) supersede(roots []*Node, follow func(*Node) bool) []*Node {
	nodes := slices.Clone(roots)
	seen := map[*Node]bool{}
	for _, n := range roots {
		seen[n] = true
	}
	for i := 0; i < len(nodes); i++ {
		for _, link := range nodes[i].Out {
			if link.Back {
				continue
			}
			r.setLink(link, pendingLink)
			if next := r.to(link); !seen[next] && follow(next) {
				seen[next] = true
				nodes = append(nodes, next)
			}
		}
	}
	for _, n := range nodes {
		for _, t := range n.Tasks() {
			r.withdraw(t)
			t.Checkpoint = nil
		}
		n.state = undecided
		n.Result = nil
		n.Feedback = nil
		n.Decision = nil
		n.joinDeadline = time.Time{}
		n.revisit = false
		n.released = false
		n.exhausted = false
		n.keepItems = false
		n.carried = nil
		for _, link := range n.In {
			// One turn is passed along in a sequential contract, and this link has passed it already.
			if r.Contract.Bound.Sequential && !seen[r.from(link)] && r.links[link.Index] != pendingLink {
				r.setLink(link, skippedLink)
			}
		}
	}
	r.todo = append(r.todo, nodes...)
	r.audited = false
	r.auditFailure = nil
	r.FinalChecks = nil
	r.FinalSupporting = nil
	return nodes
}

func (n *Node) input() *Input {
	in := &Input{Node: n, Result: n.Result}
	for _, t := range n.Tasks() {
		if t.Passed() {
			in.Attempts = append(in.Attempts, t.Accepted)
		} else if t.Item == nil && t.Latest != nil {
			in.Attempts = append(in.Attempts, t.Latest)
		}
	}
	return in
}

// Inputs returns the results that led to a node, looking through the nodes that only route.
func (r *Run) Inputs(n *Node) (inputs []*Input) {
	seen := map[*Node]bool{}
	var collect func(*Node)
	collect = func(n *Node) {
		for _, link := range n.In {
			source := r.from(link)
			state := r.links[link.Index]
			if seen[source] || state != takenLink && state != detourLink && (!link.Depends || source.state != passed) {
				continue
			}
			seen[source] = true
			if !source.Works() {
				collect(source)
			}
			if source.Works() || source.IsGate() {
				inputs = append(inputs, source.input())
			}
		}
	}
	collect(n)
	return inputs
}

// Took reports whether a PASS that still counts has moved along the link.
func (r *Run) Took(link *contract.Link) bool { return r.links[link.Index] == takenLink }
