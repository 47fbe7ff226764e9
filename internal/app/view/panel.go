package view

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tau-run/tau-run/internal/ask/panel"
	"github.com/tau-run/tau-run/internal/base/problem"
	"github.com/tau-run/tau-run/pkg/runner/engine"
	"github.com/tau-run/tau-run/pkg/runner/store"
)

// Panel is a question to several seats, and what has come of it.
type Panel struct {
	// Run holds it. It is "" for a panel of format 1.
	Run      string        `json:"run"`
	Mode     string        `json:"mode"`
	Question string        `json:"question"`
	Status   engine.Status `json:"status"`
	// Verdict is Markdown, and "" until there is one.
	Verdict string  `json:"verdict"`
	Rounds  []Round `json:"rounds"`
}

// Round is the answers to one packet, in no order of merit.
type Round struct {
	Title   string   `json:"title"`
	Answers []Answer `json:"answers"`
}

// Answer is one seat's reply. Why says why there is none.
type Answer struct {
	Run     string `json:"run"`
	Handler string `json:"handler"`
	State   string `json:"state"`
	Text    string `json:"text"`
	Why     string `json:"why"`
	Branch  string `json:"branch"`
}

// Panel returns the one that a row names.
func (r *Rows) Panel(name string) (*Panel, error) {
	rows, _, err := r.List(time.Minute)
	i := slices.IndexFunc(rows, func(row Row) bool { return row.plan != nil && row.Name == name || row.lane != nil && row.nonce == name })
	if i < 0 || err != nil {
		return nil, cmp.Or(err, error(problem.New(problem.Invalid, store.NotFound, "tau-run status", "there is no panel %q", name)))
	}
	chair := rows[i]
	if chair.plan == nil {
		return &Panel{Question: chair.Goal, Status: chair.Status, Rounds: []Round{{"Answers", answersTo(rows, name)}}}, nil
	}
	p := &Panel{Run: chair.Name, Mode: chair.plan.Mode, Question: chair.plan.Question, Status: chair.Status, Rounds: []Round{}}
	for i, nonce := range chair.nonces {
		if answers := answersTo(rows, nonce); len(answers) > 0 || i == 0 {
			p.Rounds = append(p.Rounds, roundOf(chair, i, answers))
		}
	}
	outcome, err := panel.OutcomeOf(chair.listed.Receipt)
	if outcome != nil {
		p.Verdict = outcome.Conclusion(p.Mode)
	} else if chair.Status != engine.Running {
		p.Verdict = "There is none: " + chair.Note
	}
	return p, err
}

func answersTo(rows []Row, nonce string) []Answer {
	answers := []Answer{}
	for _, row := range rows {
		if l := row.lane; l != nil && row.nonce == nonce {
			answers = append(answers, Answer{row.Name, l.Handler, l.State, l.Answer, whyNoAnswer(l), l.Branch})
		}
	}
	slices.SortFunc(answers, func(a, b Answer) int { return cmp.Compare(a.Handler, b.Handler) })
	return answers
}

func whyNoAnswer(l *panel.Lane) string {
	switch l.State {
	case panel.Answered:
		return ""
	case string(engine.Running):
		return "It is still at work."
	}
	return strings.Trim(fmt.Sprintf("%s: %s", l.FailureCode, cmp.Or(l.Error, l.Detail)), ": ")
}

// roundOf knows the judge and the writer of a synthesis by their being alone, after the first round.
func roundOf(chair Row, index int, answers []Answer) Round {
	plan := chair.plan
	switch {
	case index > 0 && plan.Mode == panel.CompeteMode:
		return Round{"The judge", answers}
	case index > 0 && len(answers) == 1:
		return Round{"The synthesis", answers}
	}
	for _, handler := range plan.Handlers {
		if !slices.ContainsFunc(answers, func(a Answer) bool { return a.Handler == handler }) {
			answers = append(answers, Answer{Handler: handler, State: string(engine.Pending), Why: "Its run has not started, or has been removed."})
		}
	}
	if plan.Mode == panel.RoundtableMode {
		return Round{fmt.Sprint("Round ", index+1), answers}
	}
	return Round{"Answers", answers}
}
