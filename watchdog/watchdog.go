// Package watchdog sweeps the home for drift, keeps alerts and receipts on disk, and submits scheduled contracts.
package watchdog

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/gofrs/flock"

	"github.com/tau-run/tau-run/internal/base/config"
	"github.com/tau-run/tau-run/internal/base/document"
	"github.com/tau-run/tau-run/internal/base/durable"
	"github.com/tau-run/tau-run/internal/base/home"
	"github.com/tau-run/tau-run/internal/queue/inbox"
	"github.com/tau-run/tau-run/pkg/contract"
	"github.com/tau-run/tau-run/pkg/runner/store"
)

const stampFormat = "20060102T150405.000Z"

// What a sweep came to.
const (
	Quiet   = "QUIET"
	Alerted = "ALERTS"
	Failed  = "FAILED"
	Skipped = "SKIPPED"
)

// Watchdog looks after one home. It reports and submits, and drives no run.
type Watchdog struct {
	Home     home.Home
	Settings *config.Settings
	Store    store.Store
	// ContractOptions says how contracts are read.
	ContractOptions func() contract.Options
	// Clear removes what a dead runner has left, and keeps the work in it.
	Clear func(store.Leftover) error
	// Inbox is where schedules submit.
	Inbox inbox.Inbox
}

func (w *Watchdog) path(parts ...string) string {
	return w.Home.Path(append([]string{"watchdog"}, parts...)...)
}

// Receipt is the record of one sweep.
type Receipt struct {
	Schema string `json:"schema"`
	// OK is set when no alert is open that nobody has acknowledged.
	OK       bool      `json:"ok"`
	Status   string    `json:"status"`
	SweptAt  time.Time `json:"swept_at"`
	Runs     int       `json:"runs"`
	Verified int       `json:"verified"`
	Open     int       `json:"open_alerts"`
	// Events says what happened. A sweep with none keeps no receipt of its own.
	Events        []string `json:"events"`
	Undelivered   int      `json:"undelivered,omitempty"`
	DeliveryError string   `json:"delivery_error,omitempty"`
	// Cursor and PrunedAt carry over to the next sweep.
	Cursor   string    `json:"verified_up_to,omitempty"`
	PrunedAt time.Time `json:"pruned_at,omitzero"`

	// Mendable has the folders of the runs whose runners have died, and that may go on unasked.
	Mendable []string `json:"-"`
}

// sweep is one tick.
type sweep struct {
	*Watchdog
	ctx     context.Context
	now     time.Time
	receipt *Receipt
	// alerts and notices hold the conditions that were seen.
	alerts, notices []Alert
	// unseen names the runs that could not be scanned, or "" if something wider could not.
	unseen map[string]bool
}

func (s *sweep) happened(format string, args ...any) {
	s.receipt.Events = append(s.receipt.Events, fmt.Sprintf(format, args...))
}

// check turns a failure to look into an alert. What it would have seen stays open.
func (s *sweep) check(what, runID string, err error) {
	if err != nil {
		s.unseen[runID] = true
		s.receipt.Status = Failed
		s.raise(Alert{
			Code:     "scan_failed",
			RunID:    runID,
			Subject:  what,
			Expected: "the watchdog can look at " + what,
			Seen:     err.Error(),
			Next:     "tau-run watchdog sweep",
		})
	}
}

func (s *sweep) raise(a Alert) { s.alerts = append(s.alerts, a) }

func readJSON(path string, target any) error {
	text, err := os.ReadFile(path)
	if errors.Is(err, os.ErrNotExist) {
		return nil
	} else if err == nil {
		err = document.UnmarshalJSON(text, target)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}

// Latest is the last sweep's receipt. Its time is zero if there has been none.
func (w *Watchdog) Latest() (r Receipt) {
	_ = readJSON(w.path("receipts", "latest.json"), &r) // The next sweep replaces a damaged one.
	return r
}

func (w *Watchdog) lock() (*flock.Flock, error) {
	for _, dir := range []string{"receipts", "outbox", alertsDir + "/closed", noticesDir} {
		if _, err := w.Home.Make("watchdog", dir); err != nil {
			return nil, err
		}
	}
	return flock.New(w.path("lock")), nil
}

// Sweep makes one tick. If another is under way, it does nothing.
func (w *Watchdog) Sweep(ctx context.Context, now time.Time) (*Receipt, error) {
	last := w.Latest()
	r := &Receipt{
		Schema:   "tau.watchdog_receipt.v1",
		Status:   Quiet,
		SweptAt:  now.UTC(),
		Events:   []string{},
		Cursor:   last.Cursor,
		PrunedAt: last.PrunedAt,
	}
	lock, err := w.lock()
	if err != nil {
		return nil, err
	}
	defer lock.Close()
	if held, err := lock.TryLock(); !held {
		r.OK = err == nil
		r.Status = Skipped
		return r, err
	}
	s := &sweep{Watchdog: w, ctx: ctx, now: r.SweptAt, receipt: r, unseen: map[string]bool{}}
	s.check("the settings", "", s.Settings.Fault)
	inboxes, err := s.submitSchedules()
	s.check("the schedules", "", err)
	s.check("what to prune", "", s.retain())
	s.check("the runs", "", s.scanRuns())
	s.check("what runners have left", "", s.scanLeftovers())
	s.check("the tickets", "", s.scanTickets())
	s.check("the disk", "", s.scanDisk())
	for _, in := range inboxes {
		s.check(string(in), "", s.scanInbox(in))
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if err := errors.Join(s.reconcile(alertsDir, s.alerts), s.reconcile(noticesDir, s.notices), s.deliver()); err != nil {
		s.sendDirectly()
		return nil, err
	}
	r.OK = r.Open == 0 && r.Status != Failed
	if r.Status == Quiet && !r.OK {
		r.Status = Alerted
	}
	if len(r.Events) > 0 {
		err = durable.WriteJSON(w.path("receipts", s.now.Format(stampFormat)+".json"), r)
	}
	return r, errors.Join(err, durable.WriteJSON(w.path("receipts", "latest.json"), r))
}

func (s *sweep) retain() error {
	if s.Settings.Retention == (config.Retention{}) || s.now.Sub(s.receipt.PrunedAt).Abs() < time.Hour {
		return nil
	}
	s.receipt.PrunedAt = s.now
	pruning, err := s.Prune(s.ctx, s.Settings.Retention, s.now, false)
	if removed := slices.DeleteFunc(pruning, func(p Pruned) bool { return p.Kept != "" }); len(removed) > 0 {
		s.happened("pruned %d runs and leftovers", len(removed))
	}
	return err
}
