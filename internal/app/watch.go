package app

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/tau-run/tau-run/internal/base/parallel"
	"github.com/tau-run/tau-run/internal/queue"
	"github.com/tau-run/tau-run/internal/queue/backlog"
	"github.com/tau-run/tau-run/internal/queue/inbox"
	"github.com/tau-run/tau-run/internal/queue/tickets"
	"github.com/tau-run/tau-run/pkg/runner"
	"github.com/tau-run/tau-run/watchdog"
)

const (
	// Timers stand still while a machine sleeps, so the wall clock is read at least this often.
	lookEvery = 15 * time.Second
	// mostResumed bounds the interrupted runs that go on at once.
	mostResumed = 4
)

// SweepReport hears of each sweep, and of each fault.
type SweepReport func(*watchdog.Receipt, error)

// Watchdog returns the watchdog of the service's home.
func (s *Service) Watchdog() *watchdog.Watchdog {
	r := s.Runner
	return &watchdog.Watchdog{
		Home:            r.Home,
		Settings:        r.Settings,
		Store:           r.Store,
		Inbox:           s.Inbox,
		ContractOptions: r.ContractOptions,
		Clear:           r.Clear,
	}
}

// Surroundings is how the inbox and the watchdog stand.
type Surroundings struct {
	Inbox    map[string]int
	Watchdog watchdog.Status
}

// Surroundings changes nothing.
func (s *Service) Surroundings() (Surroundings, error) {
	counts, inboxErr := s.Inbox.Counts()
	status, err := s.Watchdog().Status(time.Now())
	return Surroundings{counts, status}, errors.Join(inboxErr, err)
}

// Tick sweeps, goes on with the runs that safely can and with tickets, and then sweeps again.
// The watchdog's lock is free meanwhile, so a long run holds no sweep up.
func (s *Service) Tick(ctx context.Context, report SweepReport) (*watchdog.Receipt, error) {
	settings := s.Runner.Settings
	swept, err := s.Watchdog().Sweep(ctx, time.Now())
	// Without its settings, a run would go on with no budget.
	if err != nil || len(swept.Mendable)+len(settings.Tickets) == 0 || settings.Fault != nil {
		return swept, err
	}
	report(swept, nil)
	if err := s.mend(ctx, swept.Mendable); err != nil {
		report(nil, err)
	}
	if err := s.workTickets(ctx, report); err != nil {
		report(nil, err)
	}
	return s.Watchdog().Sweep(ctx, time.Now())
}

func (s *Service) mend(ctx context.Context, dirs []string) error {
	errs := make([]error, len(dirs))
	parallel.Each(len(dirs), mostResumed, func(i int) {
		_, err := queue.Dispatcher{Runner: s.Runner}.Continue(ctx, dirs[i], queue.Mend, runner.Resume{})
		if !errors.Is(err, queue.ErrLater) && ctx.Err() == nil {
			errs[i] = err
		}
	})
	return errors.Join(errs...)
}

func (s *Service) workTickets(ctx context.Context, report SweepReport) error {
	watched := s.Runner.Settings.Tickets
	tell := func(event string) { report(&watchdog.Receipt{Events: []string{event}}, nil) }
	errs := make([]error, len(watched))
	parallel.Each(len(watched), len(watched)+1, func(i int) {
		desk := tickets.Desk{Tickets: watched[i], Runner: s.Runner, Tell: tell}
		errs[i] = desk.Work(ctx)
	})
	return errors.Join(errs...)
}

// KeepWatch ticks at once, then on the watchdog's own schedule and at each slot of the others, until ctx is done.
func (s *Service) KeepWatch(ctx context.Context, report SweepReport) {
	var ticking sync.WaitGroup
	defer ticking.Wait()
	for ctx.Err() == nil {
		// With older settings, a sweep would undo what cron's sweeps have recorded.
		current := s.reloaded()
		// Without its monotonic reading, a time is compared by the wall clock.
		due := current.Watchdog().NextDue(time.Now().Round(0))
		ticking.Go(func() {
			swept, err := current.Tick(ctx, report)
			if ctx.Err() == nil {
				report(swept, err)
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

// Watch runs what arrives in the inbox. Unless sweeps is nil, the watchdog is kept going beside it.
func (s *Service) Watch(ctx context.Context, w *inbox.Watcher, sweeps SweepReport) error {
	w.Inbox = s.Inbox
	w.Runner = s.Runner
	w.RowFiled = func(ctx context.Context, b *backlog.Batch) error { return s.reloaded().reportBatch(ctx, b, b.Stopped) }
	var sweeping sync.WaitGroup
	defer sweeping.Wait()
	sweepCtx, stop := context.WithCancel(ctx)
	defer stop()
	if sweeps != nil {
		sweeping.Go(func() { s.KeepWatch(sweepCtx, sweeps) })
	}
	return w.Watch(ctx)
}
