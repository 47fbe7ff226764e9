package watchdog

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/tau-run/tau-run/internal/base/config"
	"github.com/tau-run/tau-run/internal/base/durable"
	"github.com/tau-run/tau-run/internal/queue/backlog"
	"github.com/tau-run/tau-run/internal/queue/inbox"
	"github.com/tau-run/tau-run/pkg/contract"
)

const stateName = "schedules.json"

// lateAfter is how long after its slot a submission counts as a catch-up, beyond the wait for the next sweep.
const lateAfter = 10 * time.Minute

type state struct {
	Schedules map[string]slotState `json:"schedules"`
	// Inboxes lists every inbox that a sweep has been told of.
	Inboxes []inbox.Inbox `json:"inboxes"`
}

// slotState is how far one schedule has come.
type slotState struct {
	// Spec tells when the expression or its zone has been edited.
	Spec string    `json:"spec"`
	Last time.Time `json:"last_slot"`
	// Entry is the last submission's name in Inbox.
	Entry string      `json:"entry,omitempty"`
	Inbox inbox.Inbox `json:"inbox,omitempty"`
	// Missed says what went wrong, until a slot goes right.
	Missed string `json:"missed,omitempty"`
}

func specOf(entry config.Schedule) string { return entry.Cron + " " + entry.Slots.Zone.String() }

// submitSchedules submits what is due, and returns the inboxes to look at.
func (s *sweep) submitSchedules() ([]inbox.Inbox, error) {
	var stored state
	if err := readJSON(s.path(stateName), &stored); err != nil {
		return []inbox.Inbox{s.Inbox}, err
	}
	now := state{Schedules: map[string]slotState{}, Inboxes: append(slices.Clone(stored.Inboxes), s.Inbox)}
	slices.Sort(now.Inboxes)
	now.Inboxes = slices.DeleteFunc(slices.Compact(now.Inboxes), func(in inbox.Inbox) bool {
		_, err := os.Stat(string(in))
		return errors.Is(err, os.ErrNotExist) && in != s.Inbox
	})
	maps.Copy(now.Schedules, stored.Schedules)
	maps.DeleteFunc(now.Schedules, func(name string, _ slotState) bool {
		return s.Settings.Fault == nil && !slices.ContainsFunc(s.Settings.Schedules, func(entry config.Schedule) bool {
			return entry.Name == name
		})
	})
	var errs []error
	for _, entry := range s.Settings.Schedules {
		errs = append(errs, s.advance(entry, now))
		if missed := now.Schedules[entry.Name].Missed; missed != "" {
			s.raise(Alert{
				Code:     "schedule_missed",
				Subject:  entry.Name,
				Expected: fmt.Sprintf("%s runs at each slot of %s", entry.Name, specOf(entry)),
				Seen:     missed,
				Next:     "tau-run watchdog ack schedule_missed",
			})
		}
	}
	if !reflect.DeepEqual(now, stored) {
		errs = append(errs, durable.WriteJSON(s.path(stateName), now))
	}
	return now.Inboxes, errors.Join(errs...)
}

// advance stages the contract, records the slot, and only then releases it, so that no crash can lose or repeat a slot.
func (s *sweep) advance(entry config.Schedule, all state) error {
	at := all.Schedules[entry.Name]
	if at.Entry != "" {
		if _, err := at.Inbox.Release(at.Entry, at.Entry); err != nil {
			return err
		}
	}
	if at.Spec != specOf(entry) {
		at.Spec = specOf(entry)
		at.Last = s.now
		at.Missed = ""
		all.Schedules[entry.Name] = at
	}
	slot, due := entry.Slots.Due(at.Last, s.now)
	if due == 0 {
		return nil
	}
	when := slot.Format(time.RFC3339)
	at.Last = slot.UTC()
	at.Missed = ""
	if due > 1 || s.now.After(s.Settings.Watchdog.Slots.Next(slot).Add(lateAfter)) {
		at.Missed = fmt.Sprintf("%d slots passed with no sweep, up to %s; one run catches up", due, when)
	}
	c, reason, err := s.readyToSubmit(entry, at)
	if err != nil {
		return err
	}
	if c == nil {
		at.Missed = fmt.Sprintf("the slot at %s was skipped: %s", when, reason)
		all.Schedules[entry.Name] = at
		s.happened("%s: %s", entry.Name, at.Missed)
		return nil
	}
	at.Inbox = s.Inbox
	at.Entry = entry.Name + "-" + slot.UTC().Format("20060102T150405Z") + filepath.Ext(entry.Contract)
	if err := s.Inbox.Stage(c, at.Entry, backlogOf(entry)); err != nil {
		return err
	}
	all.Schedules[entry.Name] = at
	if err := durable.WriteJSON(s.path(stateName), all); err != nil {
		return err
	}
	s.happened("submitted %s for %s", entry.Name, when)
	_, err = s.Inbox.Release(at.Entry, at.Entry)
	return err
}

func (s *sweep) readyToSubmit(entry config.Schedule, at slotState) (c *contract.Contract, whyNot string, err error) {
	if !entry.Overlap && at.Entry != "" {
		unfinished, err := at.Inbox.Unfinished()
		if err != nil || slices.ContainsFunc(unfinished, func(e inbox.Unfinished) bool {
			// The rows of a batch are named after the entry that it was made of.
			return strings.HasPrefix(e.Name, strings.TrimSuffix(at.Entry, filepath.Ext(at.Entry)))
		}) {
			return nil, at.Entry + " has not finished", err
		}
	}
	if err := termsOf(entry).Check(); err != nil {
		return nil, err.Error(), nil //nolint:nilerr // It is this schedule's fault, and not the sweep's.
	}
	c, found := s.load(entry)
	if c == nil {
		return nil, found.Error(), nil
	}
	return c, "", nil
}

// load leaves env() to the watcher's environment, which may have more than cron's.
func (w *Watchdog) load(entry config.Schedule) (*contract.Contract, contract.Diagnostics) {
	options := w.ContractOptions()
	options.Vars = entry.Vars
	options.LateEnv = true
	options.Capped = entry.BudgetUSD > 0
	options.Preview = entry.Each != "" // The rows have the other variables.
	return contract.Load(entry.Contract, options)
}

func termsOf(entry config.Schedule) backlog.Terms {
	return backlog.Terms{Until: contract.Deadline(entry.Until), BudgetUSD: entry.BudgetUSD, Land: entry.Land}
}

// backlogOf returns nil for a schedule whose slots are plain runs.
func backlogOf(entry config.Schedule) *inbox.Backlog {
	asked := inbox.Backlog{Path: entry.Each, Terms: termsOf(entry)}
	if asked == (inbox.Backlog{}) {
		return nil
	}
	return &asked
}
