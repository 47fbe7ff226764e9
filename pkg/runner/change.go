package runner

import (
	"io"
	"slices"
	"time"

	"github.com/tau-run/tau-run/internal/base/git"
	"github.com/tau-run/tau-run/internal/base/secret"
	"github.com/tau-run/tau-run/pkg/contract"
	"github.com/tau-run/tau-run/pkg/runner/engine"
	"github.com/tau-run/tau-run/pkg/runner/guard"
	"github.com/tau-run/tau-run/pkg/runner/workspace"
)

const (
	mostPathsListed = 100
	// packName is the file, in an attempt's folder, from which its commit enters the user's repository once it is accepted.
	packName = "commit.pack"
	// Reading a workspace gets the node's own time limit, and at least this.
	leastMeasuringTime = 5 * time.Second
)

// measure computes the node's change from the files in its workspace.
func (j *job) measure(result *engine.Result) (err error) {
	j.measured = true
	if j.change, err = j.workspace.Measure(j.ctx, max(contract.Seconds(j.node.TimeoutSeconds), leastMeasuringTime)); err != nil {
		return err
	}
	if err := j.noteWhereabouts(); err != nil {
		return err
	}
	return j.describeChange(result)
}

func (j *job) describeChange(result *engine.Result) (err error) {
	if j.change == nil {
		return nil
	}
	j.changed = j.workspaces.Paths(j.change.Entries)
	result.Change = &engine.Change{Before: j.attempt.Tip, Paths: firstPaths(j.changed)}
	result.Change.Diffstat, err = j.diffstat(j.attempt.Tip, j.change.Tree)
	return err
}

func firstPaths(paths []string) []string { return paths[:min(len(paths), mostPathsListed)] }

// gradeCommit takes a commit that somebody else made for the node's change.
func (j *job) gradeCommit(result *engine.Result) error {
	result.Status, result.Unclaimed, j.graded = engine.Pass, false, j.node.Commit
	entries, err := j.repo.Diff(j.ctx, j.attempt.Tip, j.graded)
	if git.Refused(err) {
		return &guard.Refusal{Code: "invalid_target", Final: true, Message: "the target has no commit " + j.graded}
	}
	if err != nil {
		return err
	}
	if len(entries) == 0 {
		return &guard.Refusal{Code: "no_change", Final: true, Message: "the commit has the same files as its base"}
	}
	j.change = &workspace.Change{Entries: entries, Tree: j.graded}
	if err := j.describeChange(result); err != nil {
		return err
	}
	if refusal := guard.AllowedPaths(j.contract.Target, j.changed); refusal != nil {
		return refusal
	}
	result.Change.Commit, result.Total = j.graded, new(result.Change.Diffstat)
	return j.Checks(result)
}

func (j *job) diffstat(from, to string) (stat engine.Diffstat, err error) {
	stat.Files, stat.Insertions, stat.Deletions, err = j.repo.Stat(j.ctx, from, to)
	return stat, err
}

// Change implements guard.Work. It leaves in j.graded the commit that may be kept.
func (j *job) Change(result *engine.Result) error {
	j.graded = j.attempt.Tip
	if !j.makesChange() || result.Status != engine.Pass {
		return nil
	}
	if err := j.measure(result); err != nil {
		return err
	}
	if err := j.permit(); err != nil {
		return err
	}
	kept, restored, err := j.withoutPinned()
	if err != nil {
		return err
	}
	if err := j.land(); err != nil {
		return err
	}
	if len(restored) > 0 {
		result.Change.Restored = firstPaths(restored)
	}
	switch {
	case len(kept) > 0:
		return j.commit(result, kept)
	case j.node.MayBeEmpty:
		return nil
	case len(restored) > 0:
		return guard.Refuse("no_change", "it changed only pinned files, which were put back: %s", guard.Some(restored))
	}
	return guard.Refuse("no_change", "it claimed success and changed nothing")
}

// land waits for a locked node's turn. Its change goes on top of what the others have added, and is graded there.
func (j *job) land() error {
	if j.node.Lock == nil && j.remote != nil && j.attempt.Tip != j.tip.Load() {
		return guard.Refuse("change_outdated", "another node changed the branch while its worker could not be reached")
	} else if j.node.Lock == nil {
		return nil
	}
	select {
	case j.landing <- struct{}{}:
	case <-j.ctx.Done():
		return j.ctx.Err()
	}
	j.landed, j.onto = true, j.tip.Load().(string)
	// Or a check that another's change has mended would count as this one's proof.
	if j.graded = j.onto; j.firstChange {
		j.base = j.onto
	}
	return nil
}

func (j *job) permit() error {
	if err := j.workspace.Intact(j.ctx); err != nil || j.change == nil {
		return err
	}
	if refusal := guard.AllowedPaths(j.contract.Target, j.changed); refusal != nil {
		return refusal
	}
	if lock := j.node.Lock; lock != nil {
		if refusal := guard.AllowedPaths(contract.Target{AllowedPaths: lock.Paths}, j.changed); refusal != nil {
			refusal.Message += " of the lock " + lock.ID
			return refusal
		}
	}
	if err := j.refuseSecrets(); err != nil {
		return err
	}
	return j.workspaces.StaysInside(j.ctx, j.change)
}

// refuseSecrets keeps a secret off the branch, where no mask could follow it.
func (j *job) refuseSecrets() error {
	if j.certain.IsEmpty() || j.change == nil {
		return nil
	}
	added, err := j.repo.Added(j.ctx, j.attempt.Tip, j.change.Tree)
	if err == nil && (j.certain.Finds(added) || slices.ContainsFunc(j.changed, j.certain.Finds)) {
		return guard.Refuse("secret_in_change", "the change holds the value of a secret; the patch shows %s where", secret.Mask)
	}
	return err
}

func (j *job) withoutPinned() (kept []git.Entry, restored []string, err error) {
	if j.change == nil {
		return nil, nil, nil
	}
	// A file that the node added on an earlier visit is still a new one.
	added := map[string]bool{}
	if j.base != j.attempt.Tip {
		since, err := j.repo.Diff(j.ctx, j.base, j.attempt.Tip)
		if err != nil {
			return nil, nil, err
		}
		for _, e := range since {
			added[e.Path] = e.OldMode == git.Absent
		}
	}
	kept, pinned := j.change.Split(func(e git.Entry) bool {
		return guard.Pins(j.node.Checks, j.repo.Relative(e.Path), e.OldMode == git.Absent || added[e.Path])
	})
	return kept, j.workspaces.Paths(pinned), nil
}

func (j *job) commit(result *engine.Result, kept []git.Entry) (err error) {
	tip, tree, change := j.onto, j.change.Tree, result.Change
	change.Before = tip
	if len(change.Restored) > 0 || tip != j.attempt.Tip {
		variant, err := j.repo.Apply(j.ctx, tip, kept)
		if err != nil {
			return err
		}
		tree = variant.Tree
		if change.Diffstat, err = j.diffstat(tip, tree); err != nil {
			return err
		}
	}
	if j.graded, change.Unsigned, err = j.makeCommit(tree, tip); err != nil {
		return err
	}
	change.Commit, change.Paths = j.graded, firstPaths(j.workspaces.Paths(kept))
	total := change.Diffstat
	if tip != j.origin {
		total, err = j.diffstat(j.origin, j.graded)
	}
	result.Total = &total
	return err
}

// review looks at what the attempt did to files, however it ended, and keeps as a patch what no commit holds.
func (j *job) review(result *engine.Result) error {
	if alert, err := j.breach(j.ctx); err != nil || alert != nil {
		if alert != nil {
			err = &guard.Refusal{Code: alert.Code, Message: alert.Message, Drift: true}
		}
		return guard.Apply(result, err)
	}
	return j.keepChange(result)
}

// keepChange stores what the node wrote as a patch, whatever has become of the attempt.
func (j *job) keepChange(result *engine.Result) error {
	if j.workspace != nil && j.repo != nil && (!j.measured || j.calledOff && result.Change == nil) {
		if err := j.measure(result); guard.Apply(&engine.Result{}, err) != nil {
			return err
		}
	}
	change := result.Change
	if change == nil || j.change == nil {
		return nil
	}
	for _, paths := range [][]string{change.Paths, change.Restored} {
		for i := range paths {
			paths[i] = j.mask.String(paths[i])
		}
	}
	if result.Status != engine.Pass {
		change.Commit, result.Total = "", nil
	}
	if change.Commit != "" && j.node.Commit == "" {
		if err := j.keepCommit(change); err != nil {
			return err
		}
	}
	// Routing may yet refuse a commit, so there is always a patch.
	patch, err := j.files.Keep(PatchName, func(w io.Writer) error { return j.repo.Patch(j.ctx, j.attempt.Tip, j.change.Tree, w) })
	change.Patch = &patch
	return err
}
