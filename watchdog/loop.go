package watchdog

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/tau-run/tau-run/internal/base/config"
	"github.com/tau-run/tau-run/internal/base/problem"
	"github.com/tau-run/tau-run/pkg/runner"
)

// Timers stand still while a machine sleeps, so the wall clock is read at least this often.
const lookEvery = 15 * time.Second

// mostResumed bounds the interrupted runs that go on at once.
const mostResumed = 4

func (w *Watchdog) resume(ctx context.Context, dirs []string) error {
	var running sync.WaitGroup
	errs, slots := make([]error, len(dirs)), make(chan struct{}, mostResumed)
	for i, dir := range dirs {
		slots <- struct{}{}
		running.Go(func() {
			defer func() { <-slots }()
			if _, err := w.Resume(ctx, dir, runner.Resume{}); err != nil && problem.Of(err).Code != runner.RunActive && ctx.Err() == nil {
				errs[i] = err
			}
		})
	}
	running.Wait()
	return errors.Join(errs...)
}

// Tick sweeps, goes on with the runs that safely can and with tickets, and then sweeps again. The
// lock is free meanwhile, so a long run holds no sweep up. report hears of each sweep and fault.
func (w *Watchdog) Tick(ctx context.Context, report func(*Receipt, error)) (*Receipt, error) {
	r, err := w.Sweep(ctx, time.Now())
	// Without its settings, a run would go on with no budget.
	if err != nil || len(r.Resumable)+len(w.Settings.Tickets) == 0 || w.Settings.Fault != nil {
		return r, err
	}
	report(r, nil)
	if err := errors.Join(w.resume(ctx, r.Resumable), w.workTickets(ctx, report)); err != nil {
		report(nil, err)
	}
	return w.Sweep(ctx, time.Now())
}

// Keep ticks at once, then on the watchdog's own schedule and at each slot of the others, until ctx is done.
func (w *Watchdog) Keep(ctx context.Context, report func(*Receipt, error)) {
	var ticking sync.WaitGroup
	defer ticking.Wait()
	for ctx.Err() == nil {
		current := w.reloaded()
		// Without its monotonic reading, a time is compared by the wall clock.
		due := current.nextDue(time.Now().Round(0))
		ticking.Go(func() {
			if r, err := current.Tick(ctx, report); ctx.Err() == nil {
				report(r, err)
			}
		})
		for ctx.Err() == nil && time.Now().Before(due) {
			select {
			case <-ctx.Done():
			case <-time.After(min(time.Until(due), lookEvery)):
			}
		}
	}
}

// reloaded has the settings as they are now. With older ones, a sweep would undo what cron's sweeps have recorded.
func (w *Watchdog) reloaded() *Watchdog {
	settings, _ := config.Load() // a sweep reports their Fault
	return &Watchdog{Runner: &runner.Runner{Home: w.Home, Settings: settings, Plugins: w.Plugins, Observe: w.Observe}, Inbox: w.Inbox}
}

func (w *Watchdog) nextDue(now time.Time) time.Time {
	due := w.Settings.Watchdog.Slots.Next(now)
	for _, upcoming := range w.upcoming(now) {
		if next := upcoming.Next[0]; !next.IsZero() && next.Before(due) {
			due = next
		}
	}
	return due
}
