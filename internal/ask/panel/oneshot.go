package panel

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/tau-run/tau-run/internal/base/problem"
	"github.com/tau-run/tau-run/internal/base/said"
)

const oneShotName = "one-shot-verdict.json"

// OneShot gets independent answers. It neither merges nor ranks them.
type OneShot struct {
	*Panel
	MinAnswered int
}

type oneShotVerdict struct {
	Schema string `json:"schema"`
	*Round
	Dishonest []string `json:"dishonest"`
	Readiness string   `json:"readiness"`
}

// Contracts is what Run would run.
func (o OneShot) Contracts() ([]json.RawMessage, error) {
	return o.contracts(o.Terms, o.Seats, o.Question)
}

// Run asks every seat once.
func (o OneShot) Run(ctx context.Context) (Outcome, error) {
	if err := o.open(oneShotName); err != nil {
		return Outcome{}, err
	}
	round, err := o.ask(ctx, o.Terms, o.Seats, o.Question)
	if err != nil {
		return Outcome{}, err
	}
	v := &oneShotVerdict{
		Schema:    "ask.one_shot_verdict.v1",
		Round:     round,
		Readiness: "READY",
		Dishonest: names(round.where(func(l *Lane) bool { return l.State != Answered && l.State != NamedBlocker })),
	}
	outcome := Outcome{Verdict: v}
	if round.Answered < max(o.MinAnswered, 1) {
		v.Readiness = "NOT_READY"
		outcome.Exit = problem.NotReady
	} else if round.Answered+len(v.Dishonest) < len(o.Seats) {
		v.Readiness = "DEGRADED"
	}
	for _, l := range round.inOrder {
		outcome.Text += fmt.Sprintf("%s: %s\n", l.Handler, l.status())
		if hasAnswered(l) {
			outcome.Text += said.Quote(l.Answer) + "\n"
		}
		outcome.Text += "\n"
	}
	outcome.Text += fmt.Sprintf("%s: %d of %d answered\n", v.Readiness, round.Answered, len(o.Seats))
	if len(v.Dishonest) > 0 {
		outcome.Exit = problem.Blocked
		outcome.Text += fmt.Sprintf("FAILED: neither an answer nor a named blocker came from %v\n", v.Dishonest)
	}
	return o.finish(oneShotName, outcome)
}
