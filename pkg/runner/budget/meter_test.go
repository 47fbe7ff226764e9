package budget

import (
	"testing"

	"github.com/tau-run/tau-run/internal/base/config"
	"github.com/tau-run/tau-run/pkg/executor"
)

func TestTokensWhoseCostFollowsArePricedOnlyIfItNeverComes(t *testing.T) {
	said := executor.Usage{InputTokens: 1_000_000, CostFollows: true}
	priced := Meter{Price: &config.Price{Input: 3}, Capped: true}
	if usage := priced.Read(said, false); usage.CostUSD != nil || priced.Refusal() != nil {
		t.Errorf("on the way: got %+v and %v", usage, priced.Refusal())
	}
	if usage := priced.Read(said, true); usage.Cost() != 3 {
		t.Errorf("at the end: got %v", usage.Cost())
	}
	unpriced := Meter{Capped: true}
	if usage := unpriced.Read(said, true); usage.InputTokens != said.InputTokens || unpriced.Refusal() != nil {
		t.Errorf("with no price: got %+v and %v", usage, unpriced.Refusal())
	}
}
