package budget

import (
	"github.com/tau-run/tau-run/internal/base/config"
	"github.com/tau-run/tau-run/pkg/executor"
	"github.com/tau-run/tau-run/pkg/runner/engine"
	"github.com/tau-run/tau-run/pkg/runner/guard"
)

// These keep a wild report from overflowing the sums.
const (
	mostTokens = 1 << 40
	mostUSD    = 1e9
)

// Meter prices what one attempt reports.
type Meter struct {
	// Price is nil if the settings have none.
	Price *config.Price
	// Before is what earlier attempts have reported of the same work.
	Before []engine.Usage
	// Capped is set if the run has a money cap, under which every token must have a price.
	Capped bool

	unpriced bool
}

// Read returns the attempt's own running total, or nil if the report says nothing.
// Tokens whose cost is to follow are priced only in the final report, as a total never shrinks to the true cost.
func (m *Meter) Read(said executor.Usage, isFinal bool) *engine.Usage {
	usage := engine.Usage{
		InputTokens:  min(max(said.InputTokens, 0), mostTokens),
		OutputTokens: min(max(said.OutputTokens, 0), mostTokens),
	}
	switch {
	case said.CostUSD != nil:
		usage.CostUSD = new(min(max(*said.CostUSD, 0), mostUSD))
	case usage == engine.Usage{}:
		return nil
	case m.Price != nil && (isFinal || !said.CostFollows):
		usage.CostUSD = new(m.Price.Of(usage.InputTokens, said.CachedTokens, usage.OutputTokens))
	}
	for _, counted := range m.Before {
		usage.InputTokens = max(usage.InputTokens-counted.InputTokens, 0)
		usage.OutputTokens = max(usage.OutputTokens-counted.OutputTokens, 0)
		if usage.CostUSD != nil {
			usage.CostUSD = new(max(*usage.CostUSD-counted.Cost(), 0))
		}
	}
	m.unpriced = usage.CostUSD == nil && !said.CostFollows
	return &usage
}

// Refusal says why the attempt may not go on after its last report, or is nil.
func (m *Meter) Refusal() error {
	if !m.unpriced || !m.Capped {
		return nil
	}
	return guard.RefuseFinally(
		"price_unknown",
		"it used tokens at an unknown price under a money cap: give its seat or executor a price in the settings",
	)
}
