package watchdog

import (
	"cmp"
	"context"
	"os"
	"path/filepath"

	"github.com/tau-run/tau-run/internal/base/git"
	"github.com/tau-run/tau-run/internal/landing/review"
	"github.com/tau-run/tau-run/pkg/runner/attempt"
	"github.com/tau-run/tau-run/pkg/runner/engine"
	"github.com/tau-run/tau-run/pkg/runner/receipt"
	"github.com/tau-run/tau-run/pkg/runner/store"
)

// keeper is asked about runs, the oldest first.
type keeper struct {
	*Watchdog
	alerted map[string]bool
	// blockedJobs has those with a blocked run that stays, whose alert would open again without a later pass.
	blockedJobs map[string]bool
}

func (k keeper) reason(ctx context.Context, stored store.Entry) string {
	r, run, err := store.Read(stored.Dir)
	if err == nil && !run.Over() {
		return "it is " + string(r.Status)
	}
	if err == nil && store.IsUnsealed(stored.Dir) {
		return "its runner died before it had written the receipt; tau-run resume does that"
	}
	if _, _, unverified := k.Store.Verify(stored.Dir); err != nil || unverified != nil {
		return "it does not verify, which someone should look at"
	}
	job := jobOf(run.Contract)
	reason := workToKeep(ctx, stored.Dir, r, run)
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
	if cut := cutShort(run, dir); len(cut) > 0 && r.Status != engine.Cancelled {
		return "it holds work that " + cut[0].Task.Name() + " had not finished; take that with tau-run diff, and remove the folder yourself"
	}
	if r.Branch == "" {
		return ""
	}
	if standing := review.Of(ctx, r); standing != nil && !standing.IsOpen() {
		return ""
	}
	if merged, err := isMerged(ctx, run); err != nil {
		return "there is no telling whether " + r.Branch + " is merged: " + err.Error()
	} else if !merged {
		return r.Branch + " is not merged; land or drop it first"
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

// cutShort returns the attempts that were stopped with work in hand, and that no later attempt has followed.
func cutShort(run *engine.Run, dir string) (attempts []*engine.Attempt) {
	for _, a := range run.History {
		ranToItsEnd := a.Result != nil && !a.Void && a.Result.RetryAfterSeconds == 0
		if a != a.Task.Latest || !a.Task.Node.Mutates || ranToItsEnd {
			continue
		}
		if _, err := os.Stat(filepath.Join(dir, a.Dir(), attempt.PatchName)); err == nil {
			attempts = append(attempts, a)
		}
	}
	return attempts
}
