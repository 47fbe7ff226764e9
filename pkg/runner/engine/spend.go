package engine

import (
	"fmt"
	"math"
	"time"
)

// BudgetExceeded is the code of a run that has met one of its own caps.
const BudgetExceeded Code = "budget_exceeded"

type spend struct {
	input, output int64
	cost          float64
}

// add takes an attempt's running total, which can only grow.
func (s *spend) add(a *Attempt, total Usage) {
	was := a.Usage
	a.Usage.InputTokens = max(was.InputTokens, total.InputTokens)
	a.Usage.OutputTokens = max(was.OutputTokens, total.OutputTokens)
	if total.CostUSD != nil {
		a.Usage.CostUSD = new(max(was.Cost(), total.Cost()))
	}
	s.input += a.Usage.InputTokens - was.InputTokens
	s.output += a.Usage.OutputTokens - was.OutputTokens
	s.cost = RoundCost(s.cost + a.Usage.Cost() - was.Cost())
}

// RoundCost makes ten times 0.1 meet a cap of 1.
func RoundCost(usd float64) float64 { return math.Round(usd*1e9) / 1e9 }

// KnownCost is the sum of the costs that have been reported or priced.
func (r *Run) KnownCost() float64 { return r.spend.cost }

// Usage is the whole run's. Its cost is nil unless that of every attempt that used a model is known.
func (r *Run) Usage() Usage {
	total := Usage{InputTokens: r.spend.input, OutputTokens: r.spend.output}
	for _, a := range r.History {
		if a.Usage.CostUSD != nil {
			total.CostUSD = new(r.spend.cost)
		} else if a.Usage != (Usage{}) || a.Task.Node.Traits.Model {
			total.CostUSD = nil
			break
		}
	}
	return total
}

// overBudget reports a cap that has been passed or, before a dispatch, reached.
func (r *Run) overBudget(dispatching bool) *Alert {
	over := func(used, limit float64) bool { return limit > 0 && (used > limit || dispatching && used == limit) }
	limits := r.Contract.Limits
	tokens := r.spend.input + r.spend.output
	switch {
	case over(r.spend.cost, limits.MaxCostUSD):
		return &Alert{
			Code:    BudgetExceeded,
			Message: fmt.Sprintf("the run has cost $%g, and limits.max_cost_usd is %g", r.spend.cost, limits.MaxCostUSD),
		}
	case over(float64(tokens), float64(limits.MaxTokens)):
		return &Alert{
			Code:    BudgetExceeded,
			Message: fmt.Sprintf("the run has used %d tokens, and limits.max_tokens is %d", tokens, limits.MaxTokens),
		}
	}
	return nil
}

func (r *Run) deadlineAlert() *Alert {
	return &Alert{Code: "deadline_exceeded", Message: "the deadline was " + r.Deadline.UTC().Format(time.RFC3339)}
}
