package attempt

import (
	"context"
	"encoding/json"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/tau-run/tau-run/internal/base/durable"
	"github.com/tau-run/tau-run/internal/base/environ"
	"github.com/tau-run/tau-run/internal/base/git"
	"github.com/tau-run/tau-run/internal/base/secret"
	"github.com/tau-run/tau-run/pkg/contract"
	"github.com/tau-run/tau-run/pkg/runner/engine"
	"github.com/tau-run/tau-run/pkg/runner/guard"
	"github.com/tau-run/tau-run/pkg/runner/workspace"
)

// whereaboutsName is the file, in an attempt's private folder, that says where its node's work is.
const whereaboutsName = "workspace.json"

// whereabouts is what it takes to keep a node's work if its runner dies.
type whereabouts struct {
	workspace.State
	AttemptDir string
	// Measured is the tree that the node left, once that is known. The workspace may be gone by then.
	Measured string
	// Secrets lets a process that lacks them mask the patch all the same.
	Secrets secret.Prints
}

func (c *change) noteWhereabouts() error {
	left := whereabouts{State: c.workspace.State(), AttemptDir: c.Dir, Secrets: c.files.Mask.Prints()}
	if c.found != nil {
		left.Measured = c.found.Tree
	}
	name := filepath.Join(c.root, whereaboutsName)
	if err := os.WriteFile(name+".new", contract.JSON(left), 0o600); err != nil {
		return err
	}
	return os.Rename(name+".new", name)
}

// Unfinished is an attempt whose runner has died.
type Unfinished struct {
	Node *contract.Node
	Dir  string
}

// Salvage keeps what a dead runner's attempts had written: their changes as patches, and their files with secrets masked.
func (s *Site) Salvage(ctx context.Context, unfinished []Unfinished) error {
	defer s.Plugins.Close()
	notes, _ := fs.Glob(os.DirFS(s.Temp.Path()), "*/"+whereaboutsName)
	// No patch can be made without the target, and that must not keep a run from being cancelled.
	if len(notes) > 0 && s.Origin != "" && s.OpenRepo(ctx) == nil {
		if err := s.salvageChanges(ctx, notes); err != nil {
			return err
		}
	}
	for _, u := range unfinished {
		if err := s.salvageFiles(u); err != nil {
			return err
		}
	}
	return nil
}

func (s *Site) salvageChanges(ctx context.Context, notes []string) error {
	if err := s.PrepareWorkspaces(ctx); err != nil {
		return err
	}
	for _, name := range notes {
		var left whereabouts
		text, _ := os.ReadFile(s.Temp.Path(name))
		if json.Unmarshal(text, &left) != nil {
			continue // A power cut has taken the workspace's files too.
		}
		if err := s.salvageChange(ctx, left); err != nil && !git.Refused(err) {
			return err
		}
	}
	return nil
}

func (s *Site) salvageChange(ctx context.Context, left whereabouts) error {
	if _, err := os.Stat(filepath.Join(s.Dir, left.AttemptDir, PatchName)); err == nil {
		return nil
	}
	if left.Measured == "" {
		source := &workspace.Source{Target: s.target, Dir: s.Temp.Path()}
		found, err := source.Reopen(left.State).Measure(ctx, time.Minute)
		if err := guard.Apply(&engine.Result{}, err); err != nil || found == nil {
			return err
		}
		left.Measured = found.Tree
	}
	added, err := s.Repo.Added(ctx, left.Commit, left.Measured)
	if err != nil {
		return err
	}
	files := s.newFiles(left.AttemptDir)
	files.Mask = files.Mask.WithPrinted(left.Secrets, added)
	if _, err := keepPatch(ctx, s.Repo, files, left.Commit, left.Measured); err != nil {
		return err
	}
	return files.Sync()
}

// salvageFiles masks an attempt's artifacts. If this process lacks a secret that the attempt had, it can only remove them.
func (s *Site) salvageFiles(u Unfinished) error {
	files := s.newFiles(u.Dir)
	files.Paths.Artifacts = filepath.Join(s.Dir, u.Dir, ArtifactsDir)
	if _, err := os.Lstat(files.Paths.Artifacts); err != nil || durable.IsEmptyFolder(files.Paths.Artifacts) {
		return nil //nolint:nilerr // It has left nothing.
	}
	isUnknown := func(name string) bool { return !environ.Has(s.Machine.Environ, name) }
	if slices.ContainsFunc(slices.Concat(s.Contract.Secrets, s.Contract.Bound.EnvNames), isUnknown) {
		return durable.RemoveAll(files.Paths.Artifacts)
	}
	if !u.Node.RunsCommand() {
		description, _ := s.Plugins.Describe(u.Node.Executor) // Without it, the names of the keys have to tell.
		seat := s.Machine.Settings.Resolve(u.Node.Executor, u.Node.Seat)
		files.Mask = maskConfig(files.Mask, s.configOf(u.Node, seat), description)
	}
	_, err := files.Seal()
	return guard.Apply(&engine.Result{}, err)
}
