package watchdog

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/tau-run/tau-run/internal/base/digest"
	"github.com/tau-run/tau-run/internal/base/durable"
	"github.com/tau-run/tau-run/internal/base/problem"
	"github.com/tau-run/tau-run/pkg/runner/engine"
)

// A notice is delivered like an alert, but says only that a run waits, which is no drift.
const alertsDir, noticesDir = "alerts", "notices"

// Alert is one condition, for as long as it lasts.
type Alert struct {
	Schema string      `json:"schema"`
	ID     string      `json:"id"`
	Code   engine.Code `json:"code"`
	RunID  string      `json:"run_id"`
	// Subject tells conditions with the same code and run apart.
	Subject  string `json:"subject,omitempty"`
	Expected string `json:"expected"`
	Seen     string `json:"seen"`
	Next     string `json:"next"`

	FirstSeen      time.Time `json:"first_seen"`
	LastSeen       time.Time `json:"last_seen"`
	AcknowledgedAt time.Time `json:"acknowledged_at,omitzero"`
	ClosedAt       time.Time `json:"closed_at,omitzero"`
	// Queued lists the channels that it has been handed to.
	Queued []string `json:"queued_for,omitempty"`
}

// Alerts lists the alerts whose conditions still hold, the oldest first.
func (w *Watchdog) Alerts() ([]Alert, error) { return w.read(alertsDir) }

func (w *Watchdog) read(dir string) ([]Alert, error) {
	alerts := []Alert{}
	entries, err := os.ReadDir(w.path(dir))
	if errors.Is(err, os.ErrNotExist) {
		return alerts, nil
	}
	for _, entry := range entries {
		var a Alert
		// One that cannot be read is raised afresh if its condition holds.
		if id, isAlert := strings.CutSuffix(entry.Name(), ".json"); isAlert && readJSON(w.path(dir, entry.Name()), &a) == nil && a.ID == id {
			alerts = append(alerts, a)
		}
	}
	slices.SortStableFunc(alerts, func(a, b Alert) int { return a.FirstSeen.Compare(b.FirstSeen) })
	return alerts, err
}

// reconcile opens an alert for each new condition, and closes those whose conditions have cleared.
func (s *sweep) reconcile(dir string, conditions []Alert) error {
	stored, err := s.read(dir)
	if err != nil {
		return err
	}
	known := map[string]Alert{}
	errs := []error{}
	for _, a := range stored {
		known[a.ID] = a
	}
	for _, a := range conditions {
		a.Schema = "tau.watchdog_alert.v1"
		a.ID = string(a.Code) + "-" + digest.Of(fmt.Appendln(nil, a.RunID, a.Subject)).Short(8)
		was, isKnown := known[a.ID]
		delete(known, a.ID)
		if !was.AcknowledgedAt.IsZero() {
			continue
		}
		a.FirstSeen = was.FirstSeen
		a.LastSeen = s.now
		a.Queued = was.Queued
		if !isKnown {
			a.FirstSeen = s.now
			s.happened("opened %s: %s", a.ID, strings.TrimSpace(a.RunID+" "+a.Seen))
		}
		if dir == alertsDir {
			s.receipt.Open++
		}
		errs = append(errs, s.queue(&a))
		errs = append(errs, durable.WriteJSON(s.path(dir, a.ID+".json"), a))
	}
	for _, a := range known {
		if (s.unseen[""] || s.unseen[a.RunID]) && a.Code != "scan_failed" {
			if dir == alertsDir && a.AcknowledgedAt.IsZero() {
				s.receipt.Open++
			}
			continue
		}
		a.ClosedAt = s.now
		if dir == alertsDir {
			s.happened("closed %s", a.ID)
			errs = append(errs, durable.WriteJSON(s.path(dir, "closed", a.FirstSeen.Format(stampFormat)+"-"+a.ID+".json"), a))
		}
		errs = append(errs, os.Remove(s.path(dir, a.ID+".json")))
	}
	return errors.Join(errs...)
}

// Acknowledge quietens the alerts that start with an id or are about a run, or all of them, until their conditions clear.
func (w *Watchdog) Acknowledge(ctx context.Context, refs []string, all bool) ([]Alert, error) {
	lock, err := w.lock()
	if err == nil {
		_, err = lock.TryLockContext(ctx, 20*time.Millisecond)
	}
	if err != nil {
		return nil, err
	}
	defer lock.Close()
	alerts, err := w.Alerts()
	matches := func(a Alert, ref string) bool { return ref != "" && (strings.HasPrefix(a.ID, ref) || a.RunID == ref) }
	for _, ref := range refs {
		if !slices.ContainsFunc(alerts, func(a Alert) bool { return matches(a, ref) }) {
			return nil, problem.New(problem.Invalid, "alert_not_found", "tau-run watchdog status", "there is no open alert %q", ref)
		}
	}
	alerts = slices.DeleteFunc(alerts, func(a Alert) bool {
		return !all && !slices.ContainsFunc(refs, func(ref string) bool { return matches(a, ref) })
	})
	for i := range alerts {
		alerts[i].AcknowledgedAt = time.Now().UTC()
		err = errors.Join(err, durable.WriteJSON(w.path(alertsDir, alerts[i].ID+".json"), alerts[i]))
	}
	return alerts, err
}
