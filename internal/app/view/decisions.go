package view

import (
	"time"

	"github.com/tau-run/tau-run/internal/landing/review"
	"github.com/tau-run/tau-run/pkg/runner/engine"
	"github.com/tau-run/tau-run/pkg/runner/guard"
)

// Command is something to type. Blank is the word in it that a person must replace, or "".
type Command struct {
	Label string `json:"label"`
	Text  string `json:"text"`
	Blank string `json:"blank,omitempty"`
}

// Pending is a gate, or a change, that waits for a person.
type Pending struct {
	Node    string `json:"node"`
	Binding string `json:"binding"`
	// Commit is what an approval is of. It is "" for a run without a target.
	Commit string `json:"commit"`
	// Questions is a change's, and Inputs a gate's: the results that lead to it.
	Questions []engine.Question `json:"questions"`
	Inputs    []Opinion         `json:"inputs"`
	Commands  []Command         `json:"commands"`
}

// Decided is a person's answer to a gate.
type Decided struct {
	engine.Decision
	Node string    `json:"node"`
	Time time.Time `json:"time"`
}

// Pending lists what waits for a decision.
func (r *Run) Pending() []Pending {
	all := []Pending{}
	for _, t := range r.State.Asking() {
		p := r.pending(t.Node.ID, r.State.ChangeBinding(t), t.Latest.PendingCommit())
		p.Questions = t.Questions()
		all = append(all, p)
	}
	for _, gate := range r.State.Gates() {
		p := r.pending(gate.ID, r.State.Binding(gate), r.State.Tip)
		for _, in := range r.State.Inputs(gate) {
			p.Inputs = append(p.Inputs, Opinion{in.Node.ID, in.Result.Status, guard.ReplyOf(in.Result)})
		}
		all = append(all, p)
	}
	return all
}

func (r *Run) pending(node, binding, commit string) Pending {
	p := Pending{Node: node, Binding: binding, Commit: commit, Questions: []engine.Question{}, Inputs: []Opinion{}, Commands: []Command{}}
	if r.IsPast() {
		return p
	}
	bound := []string{"--node", node, "--binding", binding, "--resume"}
	p.Commands = []Command{
		{Label: "Approve", Text: r.command("approve", bound...)},
		{Label: "Reject", Text: r.command("reject", append(bound, "--reason", "WHY")...), Blank: "WHY"},
	}
	return p
}

// Settling lists the ways to settle a change that has passed, or that will have once it is approved.
func (r *Run) Settling(standing *review.Standing) []Command {
	waits := r.Receipt.AwaitsDecision() && r.Receipt.Target != nil
	if r.IsPast() || !standing.IsOpen() && !waits {
		return []Command{}
	}
	return []Command{
		{Label: "Land", Text: r.command("land")},
		{Label: "Revise", Text: r.command("revise", "COMMENT"), Blank: "COMMENT"},
		{Label: "Drop", Text: r.command("drop")},
	}
}

// Decisions lists what people have decided, the earliest first.
func (r *Run) Decisions() []Decided {
	all := []Decided{}
	for _, e := range r.State.Decisions {
		all = append(all, Decided{*e.Decision, e.Node, e.Time})
	}
	return all
}
