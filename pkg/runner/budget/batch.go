package budget

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/tau-run/tau-run/internal/base/durable"
	"github.com/tau-run/tau-run/internal/base/home"
	"github.com/tau-run/tau-run/pkg/runner/engine"
)

// BatchExceeded is the code of a run that waits because its batch has no money left.
const BatchExceeded engine.Code = "batch_budget_exceeded"

// Batch is what the runs of one batch may spend together. It is for one goroutine.
type Batch struct {
	ledger Ledger
}

// NewBatch returns the budget of the batch with that id.
func NewBatch(h home.Home, id string) *Batch {
	return &Batch{ledger: Ledger{Dir: h.Path("batches", id), File: "spend.jsonl"}}
}

func (b *Batch) limitPath() string { return filepath.Join(b.ledger.Dir, "budget-usd") }

// SetLimit stores the cap, which then holds for the runs that have started too.
func (b *Batch) SetLimit(usd float64) error {
	return durable.PutFile(b.limitPath(), fmt.Appendln(nil, usd))
}

// Limit is 0 if there is none.
func (b *Batch) Limit() (float64, error) {
	text, err := os.ReadFile(b.limitPath())
	if errors.Is(err, os.ErrNotExist) {
		return 0, nil
	}
	if err != nil {
		return 0, err
	}
	return strconv.ParseFloat(strings.TrimSpace(string(text)), 64)
}

// Reached returns an alert if nothing more may be started.
func (b *Batch) Reached() (*engine.Alert, error) { return b.alertIf(reaches) }

func (b *Batch) alertIf(isOver func(spent, limit float64) bool) (*engine.Alert, error) {
	limit, err := b.Limit()
	if err != nil || limit == 0 {
		return nil, err
	}
	spent, err := b.ledger.Spent(time.Now())
	if err != nil || !isOver(spent, limit) {
		return nil, err
	}
	const message = "the batch has cost $%g, and its budget is $%g; to go on, give its command again with a larger --budget"
	return &engine.Alert{Code: BatchExceeded, Message: fmt.Sprintf(message, spent, limit)}, nil
}
