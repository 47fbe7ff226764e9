package config

import (
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/tau-run/tau-run/internal/base/document"
	"github.com/tau-run/tau-run/internal/base/quantity"
	"github.com/tau-run/tau-run/internal/base/schedule"
)

// Schedule submits a contract on a cron expression.
type Schedule struct {
	document.Source
	Name     string         `json:"name" is:"required"`
	Cron     string         `json:"cron" is:"required"`
	TimeZone string         `json:"timezone"`
	Contract string         `json:"contract" is:"required"`
	Vars     map[string]any `json:"vars"`
	// Each is a backlog. Until, BudgetUSD and Land are the terms of each slot's batch.
	Each      string  `json:"each"`
	Until     string  `json:"until" is:"scalars,limit"`
	BudgetUSD float64 `json:"budget_usd" is:"positive"`
	Land      bool    `json:"land"`
	// Overlap submits although the last slot's run is still going.
	Overlap bool `json:"overlap"`

	Slots schedule.Schedule
}

// Watchdog says how often to sweep, and how long is too long.
type Watchdog struct {
	document.Source
	Cron          string        `json:"cron"`
	StalledAfter  quantity.Age  `json:"stalled_after"`
	ApprovalAfter quantity.Age  `json:"approval_overdue_after"`
	InboxAfter    quantity.Age  `json:"inbox_stuck_after"`
	MinFreeDisk   quantity.Size `json:"min_free_disk"`

	Slots schedule.Schedule
}

// Retention makes sweeps prune. A zero value is no limit.
type Retention struct {
	MaxAge  quantity.Age  `json:"max_age"`
	MaxSize quantity.Size `json:"max_size"`
}

func defaultWatchdog() Watchdog {
	w := Watchdog{
		Cron:          "*/5 * * * *",
		MinFreeDisk:   500e6,
		StalledAfter:  quantity.Age(time.Hour),
		ApprovalAfter: quantity.Age(12 * time.Hour),
		InboxAfter:    quantity.Age(15 * time.Minute),
	}
	w.Slots, _ = schedule.Parse(w.Cron, "")
	return w
}

// resolve anchors a path at the settings' folder, as cron starts anywhere.
func (s *Settings) resolve(path string) string {
	if rest, underHome := strings.CutPrefix(path, "~/"); underHome {
		home, _ := os.UserHomeDir()
		return filepath.Join(home, rest)
	} else if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(filepath.Dir(s.Path), path)
}

func (s *Settings) checkWatchdog(d *document.Document) {
	parse := func(source document.Source, expression, zone string) schedule.Schedule {
		slots, err := schedule.Parse(expression, zone)
		if err != nil && expression != "" {
			d.Error(source.At("cron"), "invalid_schedule", fmt.Sprintf("cannot use %q: %v", expression, err), `"0 2 * * *" is every night at two.`)
		}
		return slots
	}
	if s.Watchdog.Cron != "" {
		s.Watchdog.Slots = parse(s.Watchdog.Source, s.Watchdog.Cron, "")
	}
	for i, entry := range s.Schedules {
		s.Schedules[i].Slots = parse(entry.Source, entry.Cron, entry.TimeZone)
		s.Schedules[i].Contract = s.resolve(entry.Contract)
		if entry.Each != "" {
			s.Schedules[i].Each = s.resolve(entry.Each)
		}
	}
	if len(s.Notify) > 0 && strings.Contains(s.Notify[0], "/") {
		s.Notify[0] = s.resolve(s.Notify[0])
	}
	s.WantsWebhook = d.Root.Get("webhook") != nil
	if u, err := url.Parse(s.Webhook); s.Webhook != "" && (err != nil || u.Scheme != "http" && u.Scheme != "https") {
		d.Error(d.Root.Get("webhook").Pos, "invalid_value", "webhook is not an http or https URL", "Give the whole URL.")
	}
}
