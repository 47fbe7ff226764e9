package watchdog

import (
	"time"
)

// Status is how the watchdog itself stands.
type Status struct {
	// LastSweep is nil if there has been none.
	LastSweep *Receipt `json:"last_sweep"`
	// Stopped is set when two sweeps in a row have not happened.
	Stopped   bool       `json:"stopped"`
	NextSweep time.Time  `json:"next_sweep"`
	Alerts    []Alert    `json:"alerts"`
	Schedules []Upcoming `json:"schedules"`
}

// Upcoming is a schedule's next three slots.
type Upcoming struct {
	Name     string      `json:"name"`
	Contract string      `json:"contract"`
	Next     []time.Time `json:"next"`
	// Problem is why its contract could not be submitted now.
	Problem string `json:"problem,omitempty"`
}

// Status reads what is on disk, and changes nothing.
func (w *Watchdog) Status(now time.Time) (Status, error) {
	last := w.Latest()
	sweeps := w.Settings.Watchdog.Slots
	status := Status{Stopped: true, NextSweep: sweeps.Next(now)}
	if !last.SweptAt.IsZero() {
		status.LastSweep, status.Stopped = &last, now.After(sweeps.Next(sweeps.Next(last.SweptAt)).Add(time.Minute))
	}
	status.Schedules = w.upcoming(now)
	for i, entry := range w.Settings.Schedules {
		if c, found := w.load(entry); c == nil {
			status.Schedules[i].Problem = found.Error()
		}
	}
	var err error
	status.Alerts, err = w.Alerts()
	return status, err
}

func (w *Watchdog) upcoming(now time.Time) []Upcoming {
	all := []Upcoming{}
	var stored state
	_ = readJSON(w.path(stateName), &stored) // A sweep reports it if it is damaged.
	for _, entry := range w.Settings.Schedules {
		upcoming := Upcoming{Name: entry.Name, Contract: entry.Contract}
		from := now
		// @every counts from its last slot.
		if at := stored.Schedules[entry.Name]; at.Spec == specOf(entry) {
			if slot, due := entry.Slots.Due(at.Last, now); due > 0 {
				at.Last = slot
			}
			from = at.Last
		}
		for range 3 {
			from = entry.Slots.Next(from)
			upcoming.Next = append(upcoming.Next, from)
		}
		all = append(all, upcoming)
	}
	return all
}

// NextDue is when the next sweep, or the next slot of any schedule, is due.
func (w *Watchdog) NextDue(now time.Time) time.Time {
	due := w.Settings.Watchdog.Slots.Next(now)
	for _, upcoming := range w.upcoming(now) {
		if next := upcoming.Next[0]; !next.IsZero() && next.Before(due) {
			due = next
		}
	}
	return due
}
