// Package memory answers a question from what is remembered, before anything else is asked.
package memory

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/tau-run/tau-run/internal/base/problem"
)

// Route is what a turn does with a question.
type Route string

// The routes, under Tau's names.
const (
	Answer   Route = "ANSWER"
	Clarify  Route = "CLARIFY"
	Deflect  Route = "DEFLECT"
	Research Route = "RESEARCH"
	// Compliance is for a request for work.
	Compliance Route = "COMPLIANCE"
)

const mostQuestionRunes = 4000

// Turn is a question, and all that came of it.
type Turn struct {
	Question string `json:"question"`
	// Intent, Entities and Recalled are what its three stages found.
	Intent   string   `json:"intent"`
	Entities []string `json:"entities"`
	Recalled []Item   `json:"recalled"`
	Route    Route    `json:"route"`
	Text     string   `json:"answer"`
	// Handoff and Contract are for Compliance. Nothing has been started.
	Handoff  map[string]any `json:"handoff,omitempty"`
	Contract string         `json:"contract,omitempty"`
	// Mocked is set if a stand-in had a part in it.
	Mocked bool `json:"mocked,omitempty"`
	// Refusal is why there is no answer, although there should be one.
	Refusal *problem.Problem `json:"refusal,omitempty"`
	// RunID is that of the turn's own run. A turn that calls nothing has none.
	RunID string `json:"run_id,omitempty"`
}

// Item is something that is remembered. An answer cites it by its ID.
type Item struct {
	ID   string `json:"id"`
	Text string `json:"text"`
}

// Stages says what each of the three has found, one a line.
func (t *Turn) Stages() []string {
	return []string{
		"intent:   " + t.Intent,
		"entities: " + cmp.Or(strings.Join(t.Entities, ", "), "none"),
		fmt.Sprintf("recall:   %d found, so %s", len(t.Recalled), cmp.Or(t.Route, "no route")),
	}
}

// Shown is all that a person is to read of the turn.
func (t *Turn) Shown() string {
	parts := []string{t.Text}
	if t.Refusal != nil {
		parts = []string{fmt.Sprintf("no answer: %s [%s]", t.Refusal.Message, t.Refusal.Code)}
	}
	if t.Handoff != nil {
		handoff, _ := json.MarshalIndent(t.Handoff, "", "  ") // It is made of plain values.
		parts = append(parts, string(handoff), strings.TrimSpace(t.Contract))
	}
	if t.Mocked {
		parts = append(parts, "(mocked: a stand-in gave this)")
	}
	if t.RunID != "" {
		parts = append(parts, "receipt: tau-run status "+t.RunID)
	}
	return strings.Join(parts, "\n\n")
}

func listed(items []Item) string {
	var lines []string
	for _, item := range items {
		lines = append(lines, fmt.Sprintf("- [%s] %s", item.ID, item.Text))
	}
	return strings.Join(lines, "\n")
}
