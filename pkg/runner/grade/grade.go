// Package grade decides whether a check holds, from the tests that it runs on up to four trees.
// It knows nothing of runs: it needs a source of workspaces, and somewhere to keep logs.
package grade

import (
	"cmp"
	"context"
	"slices"

	"github.com/tau-run/tau-run/internal/base/git"
	"github.com/tau-run/tau-run/pkg/contract"
	"github.com/tau-run/tau-run/pkg/runner/engine"
	"github.com/tau-run/tau-run/pkg/runner/workspace"
)

// The codes with which a check refuses.
const (
	CannotStart  engine.Code = "check_cannot_start"
	Failed       engine.Code = "check_failed"
	Inconclusive engine.Code = "check_inconclusive"
	PassedBefore engine.Code = "check_passed_before"
	TestsLost    engine.Code = "tests_lost"
	ProveNothing engine.Code = "tests_prove_nothing"
)

// Grader runs checks for one node. It is for one goroutine.
type Grader struct {
	Node       string
	Workspaces *workspace.Source
	// Keep stores a file as evidence, and Mask takes the secrets out of a text.
	Keep     func(name string, content []byte) (engine.Evidence, error)
	Mask     func(string) string
	Progress func(message string)
	// Prepare, if set, is called with each check's workspace before its command runs.
	Prepare func(*workspace.Workspace) error

	// Bases shares runs on a base among all the graders whose workspaces have the same terms and environment.
	Bases *Bases

	// own has the runs on a base that this grader has been given, and logs counts the logs of each name.
	own  map[baseName]*run
	logs map[string]int
}

// Change is two commits of the target.
type Change struct{ Base, Commit string }

// Baseline runs a check on the commit from which work is about to start. It refuses only a check that could never run.
func (g *Grader) Baseline(ctx context.Context, check *contract.Check, commit string, result *engine.Result) error {
	t, stop := g.begin(ctx, check, Change{Base: commit})
	defer stop()
	if err := t.runBase(); err != nil {
		return err
	}
	refusal := cmp.Or(t.cannotStart(), t.baseDoesNotRun())
	if refusal == nil {
		return nil
	}
	if err := t.record(result); err != nil {
		return err
	}
	return refusal
}

// Commit runs a check on one commit, or in place if there is no target. No test may fail.
func (g *Grader) Commit(ctx context.Context, check *contract.Check, commit string, result *engine.Result) error {
	t, stop := g.begin(ctx, check, Change{Commit: commit})
	defer stop()
	return t.judge(result, t.runAfter, t.heldOutRan)
}

// Change holds a change to every rule of a check. A refusal is the error. What only a person can settle is added to the result's questions.
func (g *Grader) Change(ctx context.Context, check *contract.Check, change Change, result *engine.Result) error {
	t, stop := g.begin(ctx, check, change)
	defer stop()
	return t.judge(result, t.divide, t.runBase, t.runAfter,
		t.requireNamed,
		t.heldOutRan,
		t.refuseFocusMarks,
		t.runOldTests,
		t.findRewritten,
		t.runBefore, t.runMutants, t.settleExpectations, t.notePins)
}

// Final holds what later nodes did, from a node's own commit to the run's last, to the node's check.
// Nobody can be asked any more, so approved names the changed expectations that have been accepted.
func (g *Grader) Final(ctx context.Context, check *contract.Check, change Change, approved func(id string) bool, result *engine.Result) error {
	final := *check
	final.FailsBefore = false
	final.Mutants = 0
	t, stop := g.begin(ctx, &final, change)
	defer stop()
	t.phase = engine.Final
	t.approved = approved
	return t.judge(result, t.divide, t.runBase, t.runAfter,
		t.heldOutRan,
		t.refuseFocusMarks,
		t.runOldTests,
		t.findRewritten,
		t.settleExpectations)
}

// notePins records the ways in which pinned protects less than its author may think.
func (t *trial) notePins() error {
	if len(t.check.Pinned) == 0 {
		return nil
	}
	repo := t.Workspaces.Repo
	files, err := repo.Files(t.ctx, t.change.Commit)
	if err != nil {
		return err
	}
	t.after.PinsNothing = !slices.ContainsFunc(files, func(file string) bool {
		return t.check.Pinned.Covers(repo.Relative(file))
	})
	if t.after.PinsNothing {
		t.Progress("warning: pinned in the check " + t.check.Name + ` matches no file; a pattern for every depth starts with "**/"`)
	}
	return nil
}

// AlteredPins lists the check's pinned files that a change has edited or removed.
func (g *Grader) AlteredPins(ctx context.Context, check *contract.Check, change Change) (altered []string, err error) {
	if len(check.Pinned) == 0 || change.Base == change.Commit {
		return nil, nil
	}
	entries, err := g.Workspaces.Repo.Diff(ctx, change.Base, change.Commit)
	for _, e := range entries {
		name := g.Workspaces.Repo.Relative(e.Path)
		if e.OldMode != git.Absent && check.Pinned.Covers(name) && len(altered) < engine.MostNamesListed {
			altered = append(altered, name)
		}
	}
	return altered, err
}
