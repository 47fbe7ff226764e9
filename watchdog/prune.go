package watchdog

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/tau-run/tau-run/internal/base/config"
	"github.com/tau-run/tau-run/internal/queue/backlog"
	"github.com/tau-run/tau-run/pkg/runner/store"
	"github.com/tau-run/tau-run/pkg/runner/workspace"
)

// Pruned is something that the limits would have go.
type Pruned struct {
	Path  string `json:"path"`
	Bytes int64  `json:"bytes"`
	// Branch is set if it is a branch of the repository at Path.
	Branch string `json:"branch,omitempty"`
	// Kept says why it stays all the same.
	Kept string `json:"kept,omitempty"`
}

func sizeOf(dir string) (bytes int64) {
	_ = filepath.Walk(dir, func(_ string, info fs.FileInfo, err error) error {
		if err == nil && info.Mode().IsRegular() {
			bytes += info.Size()
		}
		return nil
	})
	return bytes
}

// Prune removes what dead runners have left, the snapshots and runs that are too old, and then the oldest until the rest fit.
func (w *Watchdog) Prune(ctx context.Context, limits config.Retention, now time.Time, dryRun bool) ([]Pruned, error) {
	pruned := []Pruned{}
	leftovers, err := w.Store.Leftovers()
	errs := []error{err}
	for _, l := range leftovers {
		pruned = append(pruned, Pruned{Path: l.Dir, Bytes: sizeOf(l.Dir)})
		if !dryRun {
			errs = append(errs, w.Clear(l))
		}
	}
	runs, err := w.Store.List("")
	// A folder that the user chose may hold files of theirs.
	runs = slices.DeleteFunc(runs, func(run store.Entry) bool { return run.Dir != w.Home.Path("runs", run.Name) })
	stillborn := map[string]bool{}
	for _, entry := range w.Store.Stillborn() {
		stillborn[entry.Dir] = true
		// A run that is about to start has its folder a moment before it has its lock.
		if now.Sub(entry.Changed) > time.Minute {
			pruned = append(pruned, w.pruneRun(entry, "", dryRun))
		}
	}
	runs = slices.DeleteFunc(runs, func(run store.Entry) bool { return stillborn[run.Dir] })
	slices.SortStableFunc(runs, func(a, b store.Entry) int { return a.Changed.Compare(b.Changed) })
	total := int64(0)
	for i := 0; i < len(runs) && limits.MaxSize > 0; i++ {
		total += sizeOf(runs[i].Dir)
	}
	tooOld := func(changed time.Time) bool {
		return limits.MaxAge > 0 && now.Sub(changed) > time.Duration(limits.MaxAge)
	}
	// What only saves time goes first.
	cached := workspace.ListCached(w.Home.Path("cache"))
	for i := 0; i < len(cached) && limits.MaxSize > 0; i++ {
		total += sizeOf(cached[i].Dir)
	}
	for _, c := range cached {
		if !c.Used.IsZero() && !tooOld(c.Used) && total <= int64(limits.MaxSize) {
			break
		}
		p, err := pruneCached(c, dryRun)
		pruned = append(pruned, p)
		errs = append(errs, err)
		// One that is in use will go later, and no run should go in its place.
		if limits.MaxSize > 0 {
			total -= p.Bytes
		}
	}
	alerts, unread := w.Alerts()
	if unread != nil {
		return pruned, unread
	}
	k := keeper{Watchdog: w, alerted: map[string]bool{}, blockedJobs: map[string]bool{}}
	for _, a := range alerts {
		k.alerted[a.RunID] = k.alerted[a.RunID] || a.AcknowledgedAt.IsZero()
	}
	for _, run := range runs {
		if !tooOld(run.Changed) && total <= int64(limits.MaxSize) || ctx.Err() != nil {
			break
		}
		p := w.pruneRun(run, k.reason(ctx, run), dryRun)
		pruned = append(pruned, p)
		if p.Kept == "" {
			total -= p.Bytes
		}
	}
	for _, b := range backlog.List(w.Home) {
		if tooOld(b.Submitted) && !dryRun {
			errs = append(errs, b.RemoveIfEmpty())
		}
	}
	for _, dir := range []string{w.path("receipts"), w.path(alertsDir, "closed")} {
		entries, _ := os.ReadDir(dir)
		for _, entry := range entries {
			if info, err := entry.Info(); err == nil && tooOld(info.ModTime()) && entry.Name() != "latest.json" && !dryRun {
				errs = append(errs, os.Remove(filepath.Join(dir, entry.Name())))
			}
		}
	}
	return pruned, errors.Join(append(errs, err, ctx.Err())...)
}

// pruneRun removes a run, unless there is a reason to keep it.
func (w *Watchdog) pruneRun(run store.Entry, reason string, dryRun bool) Pruned {
	p := Pruned{Path: run.Dir, Bytes: sizeOf(run.Dir), Kept: reason}
	if reason != "" || dryRun {
		return p
	}
	if err := w.Store.Remove(run.Dir); err != nil {
		p.Kept = err.Error()
	}
	return p
}

func pruneCached(c workspace.Cached, dryRun bool) (Pruned, error) {
	p := Pruned{Path: c.Dir, Bytes: sizeOf(c.Dir)}
	if dryRun {
		return p, nil
	}
	removed, err := c.Remove()
	if !removed {
		p.Kept = "it is in use"
	}
	return p, err
}
