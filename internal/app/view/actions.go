package view

import (
	"github.com/tau-run/tau-run/internal/base/lazy"
	"github.com/tau-run/tau-run/internal/base/shellword"
	"github.com/tau-run/tau-run/internal/landing/review"
	"github.com/tau-run/tau-run/internal/prove"
	"github.com/tau-run/tau-run/pkg/runner/engine"
	"github.com/tau-run/tau-run/pkg/runner/receipt"
)

// Actions is what a person can do next about a run, as commands to paste. All but Next may be "".
type Actions struct {
	Next string `json:"next"`
	// Reject turns down what Next approves.
	Reject string `json:"reject,omitempty"`
	// Retry gives the node that blocks the run fresh attempts, where Next only looks.
	Retry string `json:"retry,omitempty"`
	// Land, Revise and Drop are the ways to settle a change that has passed.
	Land   string `json:"land,omitempty"`
	Revise string `json:"revise,omitempty"`
	Drop   string `json:"drop,omitempty"`
}

var onlyLooks = lazy.Regexp(`^tau-run (logs|diff) `)

// ActionsOf says what comes next for a run. standing may be nil.
func ActionsOf(r *receipt.Receipt, standing *review.Standing) (a Actions) {
	command := func(verb string, args ...string) string {
		return shellword.Join(append([]string{"tau-run", verb, r.RunID}, args...)...)
	}
	switch {
	case len(r.Alerts) > 0:
		a.Next = r.Alerts[0].Next
	case r.Status == engine.Running:
		a.Next = command("logs", "-f")
	case r.Branch != "":
		a.Next = command("diff")
	default:
		a.Next = command("verify")
	}
	if standing.IsOpen() {
		a.Land = command("land")
		a.Revise = command("revise")
		a.Drop = command("drop")
	}
	if r.AwaitsDecision() {
		a.Reject = command("reject", "--reason")
	}
	// Grading the same commit again would change nothing.
	if BlockingNode(r) != "" && onlyLooks.MatchString(a.Next) && r.DagID != prove.DagID {
		a.Retry = command("repair")
	}
	return a
}

// BlockingNode returns the node that a blocked run has failed at, or "".
func BlockingNode(r *receipt.Receipt) string {
	if r.Status != engine.Blocked || len(r.Alerts) == 0 {
		return ""
	}
	return r.Alerts[0].Node
}
