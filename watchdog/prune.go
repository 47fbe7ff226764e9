package watchdog

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/tau-run/tau-run/internal/base/config"
	"github.com/tau-run/tau-run/internal/base/git"
	"github.com/tau-run/tau-run/internal/base/home"
	"github.com/tau-run/tau-run/pkg/runner"
	"github.com/tau-run/tau-run/pkg/runner/engine"
	"github.com/tau-run/tau-run/pkg/runner/receipt"
	"github.com/tau-run/tau-run/pkg/runner/workspace"
)

// Pruned is something that the limits would have go.
type Pruned struct {
	Path  string `json:"path"`
	Bytes int64  `json:"bytes"`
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
	leftovers, err := w.Leftovers()
	errs := []error{err}
	for _, l := range leftovers {
		if pruned = append(pruned, Pruned{Path: l.Dir, Bytes: sizeOf(l.Dir)}); !dryRun {
			errs = append(errs, w.Clear(l))
		}
	}
	runs, err := w.Home.Runs("")
	// A folder that the user chose may hold files of theirs.
	runs = slices.DeleteFunc(runs, func(run home.Run) bool { return run.Dir != w.Home.Path("runs", run.Name) })
	slices.SortStableFunc(runs, func(a, b home.Run) int { return a.Changed.Compare(b.Changed) })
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
		pruned, errs = append(pruned, p), append(errs, err)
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
		p := Pruned{Path: run.Dir, Bytes: sizeOf(run.Dir), Kept: k.reason(ctx, run)}
		if p.Kept == "" && !dryRun {
			if err := w.Remove(run.Dir); err != nil {
				p.Kept = err.Error()
			}
		}
		if pruned = append(pruned, p); p.Kept == "" {
			total -= p.Bytes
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

// keeper is asked about runs, the oldest first.
type keeper struct {
	*Watchdog
	alerted map[string]bool
	// blockedJobs has those with a blocked run that stays, whose alert would open again without a later pass.
	blockedJobs map[string]bool
}

func (k keeper) reason(ctx context.Context, stored home.Run) string {
	r, run, err := runner.Inspect(stored.Dir)
	if err == nil && !run.Over() {
		return "it is " + r.Status
	}
	key, _ := receipt.ReadPublicKey(k.Home.Path("keys", receipt.PublicKeyName))
	if _, unverified := receipt.Verify(stored.Dir, key); err != nil || unverified != nil {
		return "it does not verify, which someone should look at"
	}
	job, reason := jobOf(run.Contract), workToKeep(ctx, stored.Dir, r, run)
	if k.alerted[stored.Name] {
		reason = cmp.Or(reason, "it has an open alert; acknowledge that first")
	}
	if r.OK && k.blockedJobs[job] {
		reason = cmp.Or(reason, "it settles a blocked run that stays")
	}
	if reason != "" {
		k.blockedJobs[job] = !r.OK
	}
	return reason
}

func workToKeep(ctx context.Context, dir string, r *receipt.Receipt, run *engine.Run) string {
	if _, err := os.Stat(filepath.Join(dir, "previous")); err == nil {
		return "it holds earlier runs"
	}
	if cut := runner.CutShort(run, dir); len(cut) > 0 && r.Status != engine.Cancelled {
		return "it holds work that " + cut[0].Task.Name() + " had not finished; take that with tau-run diff, and remove the folder yourself"
	}
	if r.Branch == "" {
		return ""
	}
	if merged, err := isMerged(ctx, run); err != nil {
		return "there is no telling whether " + r.Branch + " is merged: " + err.Error()
	} else if !merged {
		return r.Branch + " is not merged; merge or delete it first"
	}
	return ""
}

// isMerged takes a branch that its owner has deleted, as after a squash merge, for dealt with.
func isMerged(ctx context.Context, run *engine.Run) (bool, error) {
	repo, err := git.Open(ctx, run.Target.Path)
	if err != nil {
		return false, err
	}
	if at, err := repo.Branch(ctx, run.Target.Branch); at == "" {
		return err == nil, err
	}
	return repo.IsMerged(ctx, run.Tip)
}
