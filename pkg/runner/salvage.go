package runner

import (
	"context"
	"encoding/json"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/tau-run/tau-run/internal/base/git"
	"github.com/tau-run/tau-run/pkg/contract"
	"github.com/tau-run/tau-run/pkg/runner/engine"
	"github.com/tau-run/tau-run/pkg/runner/guard"
	"github.com/tau-run/tau-run/pkg/runner/workspace"
)

// PatchName is the file, in an attempt's folder, that holds what it changed. An attempt that was interrupted has one that no event names.
const PatchName = "change.patch"

// whereaboutsName is the file, in a job's folder, that says where its node's work is.
const whereaboutsName = "workspace.json"

// whereabouts is what it takes to keep a node's work if its runner dies.
type whereabouts struct {
	workspace.State
	AttemptDir string
	// Measured is the tree that the node left, once that is known. The workspace may be gone by then.
	Measured string
}

func (j *job) noteWhereabouts() error {
	left := whereabouts{State: j.workspace.State(), AttemptDir: j.attempt.Dir()}
	if j.change != nil {
		left.Measured = j.change.Tree
	}
	name := filepath.Join(j.root, whereaboutsName)
	if err := os.WriteFile(name+".new", contract.JSON(left), 0o600); err != nil {
		return err
	}
	return os.Rename(name+".new", name)
}

// salvage keeps, as patches, what nodes had written in the workspaces that a dead runner has left.
func (r *Runner) salvage(f *folder) error {
	notes, _ := fs.Glob(os.DirFS(f.temp()), "*/"+whereaboutsName)
	if len(notes) == 0 || f.run == nil || f.run.Target == nil {
		return nil
	}
	ctx, s := context.Background(), r.newSession(f, f.run.Contract)
	s.origin = f.run.Target.Commit
	if s.openTarget(ctx) != nil {
		return nil //nolint:nilerr // No patch can be made without the target, and that must not keep a run from being cancelled.
	}
	if err := s.openWorkspaces(ctx); err != nil {
		return err
	}
	for _, name := range notes {
		var left whereabouts
		text, _ := os.ReadFile(f.temp(name))
		if json.Unmarshal(text, &left) != nil {
			continue // A power cut has taken the workspace's files too.
		}
		if err := s.keepLeftWork(ctx, left); err != nil && !git.Refused(err) {
			return err
		}
	}
	return nil
}

func (s *session) keepLeftWork(ctx context.Context, left whereabouts) error {
	if _, err := os.Stat(filepath.Join(s.dir, left.AttemptDir, PatchName)); err == nil {
		return nil
	}
	if left.Measured == "" {
		source := &workspace.Source{Target: s.target, Dir: s.temp()}
		change, err := source.Reopen(left.State).Measure(ctx, time.Minute)
		if err := guard.Apply(&engine.Result{}, err); err != nil || change == nil {
			return err
		}
		left.Measured = change.Tree
	}
	files := &guard.Files{RunDir: s.dir, Dir: left.AttemptDir, Mask: s.mask}
	if _, err := files.Keep(PatchName, func(w io.Writer) error { return s.repo.Patch(ctx, left.Commit, left.Measured, w) }); err != nil {
		return err
	}
	return files.Sync()
}

// CutShort returns the attempts that were stopped with work in hand, and that no later attempt has followed.
func CutShort(run *engine.Run, dir string) (attempts []*engine.Attempt) {
	for _, a := range run.History {
		if a != a.Task.Latest || !a.Task.Node.Mutates || a.Result != nil && !a.Void && a.Result.RetryAfterSeconds == 0 {
			continue
		}
		if _, err := os.Stat(filepath.Join(dir, a.Dir(), PatchName)); err == nil {
			attempts = append(attempts, a)
		}
	}
	return attempts
}
