package gate

import (
	"github.com/tau-run/tau-run/pkg/runner/engine"
	"github.com/tau-run/tau-run/plugins/github"
)

// The labels that say who has an issue.
const ActiveLabel, BlockedLabel, DoneLabel = "agent-active", "agent-blocked", "agent-done"

// HoldLabels keep agents away from an issue.
var HoldLabels = []string{BlockedLabel, DoneLabel, "needs-human", "maintainer-blocked", "next:human", "status:deferred"}

// PremiseOf is what must still be true for work on a ticket to have an effect.
func PremiseOf(ticket engine.Ticket) github.Premise {
	return github.Premise{Number: ticket.Number, Text: ticket.Text, Label: ticket.Label, Holds: HoldLabels}
}

// For has each step look at the ticket again before it sends anything.
func For(ticket engine.Ticket, steps ...Step) []Step {
	for _, step := range steps {
		step["for_issue"] = PremiseOf(ticket)
	}
	return steps
}
