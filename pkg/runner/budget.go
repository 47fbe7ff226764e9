package runner

import (
	"context"
	"fmt"
	"time"

	"github.com/gofrs/flock"

	"github.com/tau-run/tau-run/pkg/executor"
	"github.com/tau-run/tau-run/pkg/runner/budget"
	"github.com/tau-run/tau-run/pkg/runner/engine"
)

// DailyBudgetExceeded is the code of a run that waits for tomorrow's budget.
const DailyBudgetExceeded = "daily_budget_exceeded"

const (
	seatPoll = 25 * time.Millisecond
	// mostTokens and mostUSD keep a wild report from overflowing the sums.
	mostTokens, mostUSD = 1 << 40, 1e9
)

// SpentToday is what all runs together have cost on this UTC day.
func (r *Runner) SpentToday() (float64, error) {
	return (&budget.Ledger{Dir: r.Home.Path("spend")}).Spent(time.Now())
}

// checkDailyBudget pauses the run once the budget is passed or, before a dispatch, reached.
func (s *session) checkDailyBudget(dispatching bool) error {
	limit := s.Settings.Budget.USDPerDay
	if limit == 0 {
		return nil
	}
	spent, err := s.ledger.Spent(time.Now())
	if spent > limit || dispatching && spent == limit {
		s.pause = &engine.Alert{Code: DailyBudgetExceeded, Message: fmt.Sprintf(
			"all runs have cost $%g today (UTC), and budget.usd_per_day is %g; go on tomorrow, or raise it", spent, limit)}
	}
	return err
}

// reportUsage prices an attempt's running total and sends it to be recorded. While it streams, a spent budget ends the work.
func (j *job) reportUsage(said executor.Usage, streaming bool) {
	usage := engine.Usage{InputTokens: min(max(said.InputTokens, 0), mostTokens), OutputTokens: min(max(said.OutputTokens, 0), mostTokens)}
	if price := j.seat.Price; said.CostUSD != nil {
		usage.CostUSD = new(min(max(*said.CostUSD, 0), mostUSD))
	} else if usage == (engine.Usage{}) {
		return
	} else if price != nil {
		usage.CostUSD = new((float64(usage.InputTokens)*price.Input + float64(usage.OutputTokens)*price.Output) / 1e6)
	}
	for _, counted := range j.usedBefore {
		usage.InputTokens, usage.OutputTokens = max(usage.InputTokens-counted.InputTokens, 0), max(usage.OutputTokens-counted.OutputTokens, 0)
		if usage.CostUSD != nil {
			usage.CostUSD = new(max(*usage.CostUSD-counted.Cost(), 0))
		}
	}
	j.unpriced = usage.CostUSD == nil
	if j.unpriced && j.hasMoneyCap() && streaming {
		j.stopCommand(errCostUnknown)
	}
	j.inbox <- func() error {
		if more := usage.Cost() - j.attempt.Usage.Cost(); more > 0 {
			if err := j.ledger.Add(time.Now(), j.order.RunID, more); err != nil {
				return err
			}
			if err := j.checkDailyBudget(false); err != nil {
				return err
			}
			if j.pause != nil && streaming && j.overDailyBudget() {
				j.stopWork()
			}
		}
		e := j.attempt.Event(engine.UsageReported)
		e.Usage = &usage
		return j.apply(e)
	}
}

func (s *session) overDailyBudget() bool {
	spent, _ := s.ledger.Spent(time.Now())
	return spent > s.Settings.Budget.USDPerDay
}

func (s *session) hasMoneyCap() bool {
	return s.contract.Limits.MaxCostUSD > 0 || s.Settings.Budget.USDPerDay > 0
}

// takeSeat waits for one of a seat's places, which all runs and processes share.
func (j *job) takeSeat(ctx context.Context, progress func(string)) (leave func(), err error) {
	if j.seat.MaxConcurrent == 0 || j.remote != nil {
		return func() {}, nil
	}
	if _, err := j.home.Make("seats"); err != nil {
		return nil, err
	}
	for waited := false; ; waited = true {
		for i := range j.seat.MaxConcurrent {
			place := flock.New(j.home.Path("seats", fmt.Sprintf("%s.%d", j.seat.Name, i)))
			if taken, err := place.TryLock(); taken || err != nil {
				return func() { _ = place.Close() }, err
			}
		}
		if !waited {
			progress("waiting for the seat " + j.seat.Name)
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(seatPoll):
		}
	}
}
