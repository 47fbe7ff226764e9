package runner

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tau-run/tau-run/internal/git"
	"github.com/tau-run/tau-run/internal/secret"
	"github.com/tau-run/tau-run/pkg/contract"
	"github.com/tau-run/tau-run/pkg/runner/engine"
	"github.com/tau-run/tau-run/pkg/runner/guard"
)

const patchName, mostPathsListed = "change.patch", 100

// measure computes the node's change from the files in its worktree.
func (j *job) measure(result *engine.Result) ([]git.Entry, error) {
	if _, err := os.Stat(j.worktree.Top); err != nil {
		return nil, guard.Refuse("worktree_tampered", "it removed its worktree")
	}
	tree, err := j.worktree.Tree(j.ctx)
	if git.Refused(err) {
		return nil, guard.Refuse("worktree_tampered", "git cannot read what it left: %v", err)
	} else if err != nil {
		return nil, err
	}
	entries, err := j.repo.Diff(j.ctx, j.prepared, tree)
	if err != nil || len(entries) == 0 {
		return nil, err
	}
	if j.whole = tree; j.prepared != j.attempt.Tip {
		if j.whole, err = j.repo.Apply(j.ctx, j.attempt.Tip, entries, j.root); err != nil {
			return nil, err
		}
	}
	j.changed = j.pathsOf(entries)
	result.Change = &engine.Change{Before: j.attempt.Tip, Paths: j.changed[:min(len(j.changed), mostPathsListed)]}
	result.Change.Diffstat, err = j.diffstat(j.attempt.Tip, j.whole)
	return entries, err
}

func (j *job) pathsOf(entries []git.Entry) (paths []string) {
	for _, e := range entries {
		paths = append(paths, j.repo.Relative(e.Path))
	}
	return paths
}

func (j *job) diffstat(from, to string) (stat engine.Diffstat, err error) {
	stat.Files, stat.Insertions, stat.Deletions, err = j.repo.Stat(j.ctx, from, to)
	return stat, err
}

// Change implements guard.Work. It leaves in j.graded the commit that may be kept.
func (j *job) Change(result *engine.Result) error {
	if j.graded = j.attempt.Tip; j.worktree == nil || !j.node.Mutates || result.Status != engine.Pass {
		return nil
	}
	entries, err := j.measure(result)
	if err == nil {
		err = j.permit(entries)
	}
	if err != nil {
		return err
	}
	kept, restored, err := j.withoutPinned(entries)
	if err == nil {
		err = j.land()
	}
	if err != nil {
		return err
	}
	if len(restored) > 0 {
		result.Change.Restored = restored[:min(len(restored), mostPathsListed)]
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

func (j *job) intact() error {
	err := j.worktree.Intact(j.ctx)
	if _, inSubmodule := errors.AsType[*git.SubmoduleError](err); inSubmodule {
		return guard.Refuse(guard.PathViolation, "%v", err)
	} else if errors.Is(err, git.ErrTampered) || git.Refused(err) {
		return guard.Refuse("worktree_tampered", "%v", err)
	}
	return err
}

func (j *job) permit(entries []git.Entry) error {
	err := j.intact()
	if err != nil {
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
	for _, e := range entries {
		link := ""
		if e.NewMode == git.Symlink {
			if link, err = j.repo.Blob(j.ctx, e.NewID); err != nil {
				return err
			}
		}
		if refusal := guard.Entry(e, link); refusal != nil {
			return refusal
		}
	}
	return nil
}

// refuseSecrets keeps a secret off the branch, where no mask could follow it.
func (j *job) refuseSecrets() error {
	if j.certain.IsEmpty() || j.whole == "" {
		return nil
	}
	added, err := j.repo.Added(j.ctx, j.attempt.Tip, j.whole)
	if err == nil && (j.certain.Finds(added) || slices.ContainsFunc(j.changed, j.certain.Finds)) {
		return guard.Refuse("secret_in_change", "the change holds the value of a secret; the patch shows %s where", secret.Mask)
	}
	return err
}

func (j *job) withoutPinned(entries []git.Entry) (kept []git.Entry, restored []string, err error) {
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
	files, folders := map[string]bool{}, map[string]bool{}
	for _, e := range entries {
		if path := j.repo.Relative(e.Path); guard.Pins(j.node.Checks, path, e.OldMode == git.Absent || added[e.Path]) {
			restored, files[e.Path] = append(restored, path), e.OldMode != git.Absent
			for dir := e.Path; e.OldMode != git.Absent && dir != "."; dir = filepath.Dir(dir) {
				folders[dir] = true
			}
		} else {
			kept = append(kept, e)
		}
	}
	// A file in the place of a pinned file's folder, or a folder in the place of the file, would push it out again.
	return slices.DeleteFunc(kept, func(e git.Entry) bool {
		dir := e.Path
		for dir != "." && !files[dir] {
			dir = filepath.Dir(dir)
		}
		return folders[e.Path] || dir != "."
	}), restored, nil
}

func (j *job) commit(result *engine.Result, kept []git.Entry) (err error) {
	tip, tree, change := j.onto, j.whole, result.Change
	if change.Before = tip; len(change.Restored) > 0 || tip != j.attempt.Tip {
		if tree, err = j.repo.Apply(j.ctx, tip, kept, j.root); err != nil {
			return err
		}
	}
	goal, _, _ := strings.Cut(strings.TrimSpace(j.contract.Goal.Summary), "\n")
	if goal == "" {
		goal = j.contract.ID
	}
	message := fmt.Sprintf("%.72s\n\nTau-Run: %s\nTau-Node: %s\nTau-Attempt: %d\n", goal, j.order.RunID, j.name, j.attempt.Number)
	if j.graded, err = j.repo.Commit(j.ctx, tree, tip, message); err != nil {
		return err
	}
	paths := j.pathsOf(kept)
	change.Commit, change.Paths = j.graded, paths[:min(len(paths), mostPathsListed)]
	if change.Diffstat, err = j.diffstat(tip, j.graded); err != nil {
		return err
	}
	total, err := j.diffstat(j.origin, j.graded)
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
	if j.worktree == nil {
		return nil
	}
	if result.Change == nil && (!j.node.Mutates || result.Status != engine.Pass) {
		if _, err := j.measure(result); guard.Apply(&engine.Result{}, err) != nil {
			return err
		}
	}
	change := result.Change
	if change == nil {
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
	// Routing may yet refuse a commit, so there is always a patch.
	patch, err := j.files.Keep(patchName, func(w io.Writer) error { return j.repo.Patch(j.ctx, j.attempt.Tip, j.whole, w) })
	change.Patch = &patch
	return err
}
