package engine

import (
	"fmt"
	"slices"

	"github.com/tau-run/tau-run/pkg/contract"
)

// tally is how a join's inputs stand.
type tally struct{ inputs, successes, adverse, pending int }

// judge says whether a join is released, and if it never can be, why not.
func judge(j *contract.Join, t tally) (released bool, code Code) {
	atLeast := func(needed int, code Code) (bool, Code) {
		if t.successes+t.pending < needed {
			return false, code
		}
		return t.successes >= needed, ""
	}
	switch j.Policy {
	case "all_success":
		return atLeast(t.inputs, "join_all_success_not_met")
	case "any_success":
		return atLeast(1, "join_any_success_not_met")
	case "minimum_success_count":
		return atLeast(j.RequiredSuccesses, "join_minimum_success_count_impossible")
	case "quorum":
		f := j.QuorumFraction
		return atLeast((t.inputs*f.Numerator+f.Denominator-1)/f.Denominator, "join_quorum_impossible")
	case "exact_success_count":
		if t.pending == 0 && t.successes != j.RequiredSuccesses {
			return false, "join_exact_success_count_not_met"
		}
		if t.successes > j.RequiredSuccesses || t.successes+t.pending < j.RequiredSuccesses {
			return false, "join_exact_success_count_impossible"
		}
	case "fail_fast":
		if t.adverse > 0 {
			return false, "join_fail_fast_adverse_input"
		}
	case "collect_failures":
		return t.pending == 0 && t.adverse > 0, ""
	}
	return t.pending == 0, ""
}

func (r *Run) considerJoin(n *Node) {
	t := tally{len(n.In), n.inputs[takenLink], n.inputs[failedLink] + n.inputs[detourLink], n.inputs[pendingLink]}
	released, code := judge(n.Join, t)
	switch {
	case t.successes+t.adverse == 0 && t.pending > 0:
		// All of its inputs may yet be skipped, and then so is the join.
	case t.successes+t.adverse == 0 || !released && code == "" && t.pending == 0:
		r.settle(n, skipped, nil, all(skippedLink))
	case code != "":
		r.fail(n, Result{}.Refuse(code, fmt.Sprintf("%d of its %d inputs passed, which does not meet %s", t.successes, t.inputs, n.Join.Policy)))
		r.dropInputs(n, nil)
	case released:
		n.released = true
		r.dropInputs(n, nil)
		r.activate(n)
	case n.Join.TimeoutSeconds > 0 && n.joinDeadline.IsZero():
		n.joinDeadline = r.Now.Add(contract.Seconds(n.Join.TimeoutSeconds))
		r.timedJoins = append(r.timedJoins, n)
	}
}

// dropInputs ends the unfinished nodes that lead nowhere but to a join: as failures if there is a cause.
func (r *Run) dropInputs(join *Node, cause *Result) {
	useless := map[*Node]int{}
	for dropped := []*Node{join}; len(dropped) > 0; dropped = dropped[1:] {
		for _, link := range dropped[0].In {
			source := r.from(link)
			useless[source]++
			if source.state > active || useless[source] < len(source.Out) {
				continue
			}
			dropped = append(dropped, source)
			if cause == nil {
				r.settle(source, cancelled, nil, all(skippedLink))
			} else {
				r.fail(source, cause)
			}
		}
	}
}

func (r *Run) waitingJoins() []*Node {
	r.timedJoins = slices.DeleteFunc(r.timedJoins, func(n *Node) bool { return n.state != undecided || n.joinDeadline.IsZero() })
	return r.timedJoins
}

func (r *Run) timeOutJoin(e Event) error {
	n := r.Node(e.Node)
	if n == nil || n.state != undecided || n.joinDeadline.IsZero() {
		return fmt.Errorf("join %s times out, but is not waiting", e.Node)
	}
	r.dropInputs(n, Result{}.Refuse("join_timeout", fmt.Sprintf("join %s stopped waiting for it after %g s", n.ID, n.Join.TimeoutSeconds)))
	for _, link := range n.In {
		if r.links[link.Index] == pendingLink {
			r.setLink(link, failedLink)
		}
	}
	return nil
}

// absorbed marks the nodes whose failure reaches only joins that were released with some input passed.
func (r *Run) absorbed() []bool {
	absorbed := make([]bool, len(r.Nodes))
	for _, v := range slices.Backward(r.Graph.Sorted) {
		for _, link := range v.Out {
			if state := r.links[link.Index]; link.Back || state != failedLink && state != detourLink {
				continue
			}
			next := r.to(link)
			absorbed[v.Index] = next.released && next.inputs[takenLink] > 0 || next.state == cancelled ||
				!next.released && (next.state == skipped || next.JoinPolicy() != "") && absorbed[next.Index]
			if !absorbed[v.Index] {
				break
			}
		}
	}
	return absorbed
}
