package budget

import (
	"time"

	"github.com/tau-run/tau-run/pkg/runner/engine"
)

// Shared is the caps that a run shares with others. It is for one goroutine.
type Shared struct {
	Daily *Daily
	// Batch is nil for a run by itself.
	Batch *Batch
}

func reaches(spent, limit float64) bool { return spent >= limit }

func passes(spent, limit float64) bool { return spent > limit }

// Caps reports whether there is any cap, under which every token must have a price.
func (s Shared) Caps() bool {
	if s.Batch == nil || s.Daily.Limit > 0 {
		return s.Daily.Limit > 0
	}
	limit, _ := s.Batch.Limit() // Reached reports a fault.
	return limit > 0
}

// Add records spending durably.
func (s Shared) Add(runID string, usd float64) error {
	if err := s.Daily.Add(time.Now(), runID, usd); err != nil || s.Batch == nil {
		return err
	}
	return s.Batch.ledger.Add(time.Now(), runID, usd)
}

// Reached returns an alert if nothing more may be started.
func (s Shared) Reached() (*engine.Alert, error) { return s.alertIf(reaches) }

// Passed returns an alert if more has been spent than may be.
func (s Shared) Passed() (*engine.Alert, error) { return s.alertIf(passes) }

func (s Shared) alertIf(isOver func(spent, limit float64) bool) (*engine.Alert, error) {
	if alert, err := s.Daily.alertIf(isOver); alert != nil || err != nil || s.Batch == nil {
		return alert, err
	}
	return s.Batch.alertIf(isOver)
}
