package backlog

import (
	"cmp"
	"context"
	"errors"
	"path/filepath"
	"strconv"

	"github.com/tau-run/tau-run/internal/base/problem"
	"github.com/tau-run/tau-run/internal/queue"
	"github.com/tau-run/tau-run/pkg/runner"
	"github.com/tau-run/tau-run/pkg/runner/receipt"
	"github.com/tau-run/tau-run/pkg/runner/store"
)

// Run takes every row as far as it goes, in order and at most jobs at once. One that fails stops only those that come after it.
func (b *Batch) Run(ctx context.Context, r *runner.Runner, p *Plan, start runner.Start, jobs int) Outcomes {
	start.Batch = &runner.Batch{}
	outcomes := make(Outcomes, len(p.Rows))
	order := newOrder(p.Rows)
	finished := make(chan Row)
	running := 0
	for range p.Rows {
		for running < jobs {
			row, found := order.next()
			if !found {
				break
			}
			running++
			go func() {
				ended, err := b.runRow(ctx, r, p, row, start)
				outcomes[row.Number-1] = Outcome{Name: row.Name(), Receipt: ended, Err: err}
				finished <- row
			}()
		}
		order.finish(<-finished)
		running--
	}
	return outcomes
}

func (b *Batch) runRow(ctx context.Context, r *runner.Runner, p *Plan, row Row, start runner.Start) (*receipt.Receipt, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	switch outcome := b.Outcome(row.Number); {
	case outcome.isOver() && (outcome.Receipt == nil || outcome.Receipt.Signature != ""):
		return outcome.Receipt, outcome.Err
	case outcome.Receipt != nil:
		return b.continueRow(ctx, r, outcome.Receipt.RunDir, start.Apply)
	case problem.Of(outcome.Err).Code == store.Damaged:
		return nil, outcome.Err
	}
	c, found := p.Contract(row, r.ContractOptions())
	if c == nil {
		return nil, cmp.Or(b.Skip(row, found), error(found))
	}
	if p.RunDir != "" {
		start.Dir = filepath.Join(p.RunDir, strconv.Itoa(row.Number))
	}
	return b.Start(ctx, r, row, c, start, nil)
}

func (b *Batch) continueRow(ctx context.Context, r *runner.Runner, dir string, apply bool) (*receipt.Receipt, error) {
	ended, err := queue.Dispatcher{Runner: r}.Continue(ctx, dir, queue.Insist, runner.Resume{Apply: apply})
	if errors.Is(err, queue.ErrLater) {
		ended, _, err = store.Read(dir)
	}
	return ended, err
}
