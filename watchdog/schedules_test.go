package watchdog

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/tau-run/tau-run/internal/base/config"
	"github.com/tau-run/tau-run/internal/base/durable"
	"github.com/tau-run/tau-run/internal/base/home"
	"github.com/tau-run/tau-run/internal/queue/inbox"
	"github.com/tau-run/tau-run/pkg/contract"
	"github.com/tau-run/tau-run/pkg/runner/store"
)

// scheduled returns a function that sweeps at a given time, with a new watchdog each time as under cron, and takes what was submitted.
func scheduled(t *testing.T, settings string) (w *Watchdog, sweepAt func(time.Time) (*Receipt, []string)) {
	dir := t.TempDir()
	for name, text := range map[string]string{"config.hcl": settings, "c.yaml": "dag_id: d\ngoal: {summary: x}\nnodes: [{id: a, run: x}]"} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	t.Setenv("TAU_CONFIG", filepath.Join(dir, "config.hcl"))
	loaded, err := config.Load()
	if err != nil {
		t.Fatal(err)
	}
	loaded.Watchdog.MinFreeDisk, loaded.Watchdog.InboxAfter = 0, 1<<62
	w = &Watchdog{
		Home:            home.Home(dir),
		Settings:        loaded,
		Store:           store.Store{Home: home.Home(dir)},
		ContractOptions: func() contract.Options { return contract.Options{} },
		Inbox:           inbox.Inbox(filepath.Join(dir, "inbox")),
	}
	return w, func(now time.Time) (*Receipt, []string) {
		r, err := w.Sweep(t.Context(), now)
		if err != nil {
			t.Fatal(err)
		}
		entries, _ := filepath.Glob(filepath.Join(dir, "inbox", "*.yaml"))
		for i, entry := range entries {
			entries[i] = filepath.Base(entry)
			_ = os.Remove(entry)
		}
		return r, entries
	}
}

func block(name, cron string) string {
	return `schedule "` + name + "\" {\ncron = \"" + cron + "\"\ntimezone = \"America/New_York\"\ncontract = \"c.yaml\"\n}\n"
}

func TestAYearInADaylightSavingZone(t *testing.T) {
	_, sweepAt := scheduled(t, block("skipped", "30 2 * * *")+block("doubled", "30 1 * * *"))
	zone, _ := time.LoadLocation("America/New_York")
	sweepAt(time.Date(2027, 1, 1, 0, 0, 0, 0, zone))
	for day := time.Date(2027, 1, 1, 0, 0, 0, 0, zone); day.Year() == 2027; day = day.AddDate(0, 0, 1) {
		// Every half hour on the two days when the clocks change, and at the two slots on the others.
		first, last, step := 90*time.Minute, 150*time.Minute, time.Hour
		if day.AddDate(0, 0, 1).Sub(day) != 24*time.Hour {
			first, last, step = 0, 5*time.Hour, 30*time.Minute
		}
		var submitted []string
		for at := first; at <= last; at += step {
			r, entries := sweepAt(day.Add(at))
			submitted = append(submitted, entries...)
			if !r.OK {
				t.Fatalf("%s: %v", day.Add(at), r.Events)
			}
		}
		if len(submitted) != 2 || !strings.HasPrefix(submitted[0], "doubled-") || !strings.HasPrefix(submitted[1], "skipped-") {
			t.Fatalf("%s: submitted %q", day, submitted)
		}
	}
}

func TestDowntimeGivesOneCatchUpAndOneAlert(t *testing.T) {
	w, sweepAt := scheduled(t, block("nightly", "0 2 * * *"))
	start := time.Date(2027, 6, 1, 6, 0, 0, 0, time.UTC)
	sweepAt(start)
	for i, want := range []int{1, 0} {
		_, entries := sweepAt(start.AddDate(0, 0, 5).Add(time.Duration(i+1) * time.Hour))
		if alerts, _ := w.Alerts(); len(entries) != want || len(alerts) != 1 || !strings.HasPrefix(alerts[0].Seen, "5 slots") {
			t.Fatalf("submitted %q, with the alerts %+v", entries, alerts)
		}
	}
	if _, entries := sweepAt(start); len(entries) != 0 {
		t.Errorf("a clock that went back repeated %q", entries)
	}
	if r, entries := sweepAt(start.AddDate(0, 0, 6)); !r.OK || len(entries) != 1 {
		t.Errorf("the next slot did not close the alert: %v", r.Events)
	}
}

func TestASlotThatWasRecordedIsReleasedOnceAfterACrash(t *testing.T) {
	w, sweepAt := scheduled(t, block("nightly", "0 2 * * *"))
	entry, now := w.Settings.Schedules[0], time.Date(2027, 6, 1, 6, 0, 0, 0, time.UTC)
	sweepAt(now)
	c, _ := w.load(entry)
	crashed := state{Schedules: map[string]slotState{"nightly": {Spec: specOf(entry), Last: now, Entry: "staged.yaml", Inbox: w.Inbox}}}
	if w.Inbox.Stage(c, "staged.yaml", nil) != nil || durable.WriteJSON(w.path(stateName), crashed) != nil {
		t.Fatal("cannot set the crash up")
	}
	for _, want := range []int{1, 0} {
		if _, entries := sweepAt(now); len(entries) != want {
			t.Errorf("submitted %q", entries)
		}
	}
}
