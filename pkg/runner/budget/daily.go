package budget

import (
	"fmt"
	"time"

	"github.com/tau-run/tau-run/internal/base/config"
	"github.com/tau-run/tau-run/internal/base/home"
	"github.com/tau-run/tau-run/pkg/runner/engine"
)

// DailyExceeded is the code of a run that waits for tomorrow's budget.
const DailyExceeded engine.Code = "daily_budget_exceeded"

// Daily is what all runs together may spend on one UTC day. It is for one goroutine.
type Daily struct {
	Ledger
	// Limit is 0 if there is none.
	Limit float64
}

// NewDaily returns the budget of a home.
func NewDaily(h home.Home, settings *config.Settings) *Daily {
	return &Daily{Ledger: Ledger{Dir: h.Path("spend")}, Limit: settings.Budget.USDPerDay}
}

// Reached returns an alert if nothing more may be started today.
func (d *Daily) Reached() (*engine.Alert, error) { return d.alertIf(reaches) }

func (d *Daily) alertIf(isOver func(spent, limit float64) bool) (*engine.Alert, error) {
	if d.Limit == 0 {
		return nil, nil
	}
	spent, err := d.Spent(time.Now())
	if err != nil || !isOver(spent, d.Limit) {
		return nil, err
	}
	const message = "all runs have cost $%g today (UTC), and budget.usd_per_day is %g; go on tomorrow, or raise it"
	return &engine.Alert{Code: DailyExceeded, Message: fmt.Sprintf(message, spent, d.Limit)}, nil
}
