package workspace

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"

	"github.com/tau-run/tau-run/internal/base/durable"
	"github.com/tau-run/tau-run/pkg/runner/confine"
)

// What was made of the base's code must not answer for a change. Few tools can be trusted to see that their output is out of date:
// make does not after an edit to its own flags, and hardly any removes what it no longer makes.

// undoSetup removes the output of the snapshot's set-up, before the set-up runs for another commit. Only the toolchains' caches stay.
func (w *Workspace) undoSetup(ctx context.Context) error {
	if !w.snapshot.IsSetUp {
		return nil
	}
	w.FreshHome = true
	targets := w.cargoTargets()
	for _, target := range targets {
		if err := w.removeCargoPrograms(target); err != nil {
			return err
		}
	}
	return w.blame(ctx, w.dropSetupOutput(ctx, targets), SetupFailed, "git cannot remove what target.setup left")
}

// dropSetupOutput leaves the caches in the home, and the given folders in the tree.
func (w *Workspace) dropSetupOutput(ctx context.Context, kept []string) error {
	if err := w.worktree.Clean(ctx, kept); err != nil {
		return err
	}
	if err := w.removeAllButCaches("."); err != nil {
		return err
	}
	return w.source.copyIncluded(w.Tree)
}

// removeAllButCaches clears a folder of the home.
func (w *Workspace) removeAllButCaches(dir string) (err error) {
	entries, _ := os.ReadDir(filepath.Join(w.Home, dir)) // There may be no home yet.
	for _, entry := range entries {
		name := filepath.Join(dir, entry.Name())
		isCache := func(c confine.Cache) bool { return c.InHome == name }
		holdsCache := func(c confine.Cache) bool { return confine.Within(name, c.InHome) }
		switch {
		case !entry.IsDir() || !slices.ContainsFunc(confine.Caches, holdsCache):
			err = errors.Join(err, durable.RemoveAll(filepath.Join(w.Home, name)))
		case !slices.ContainsFunc(confine.Caches, isCache):
			err = errors.Join(err, w.removeAllButCaches(name))
		}
	}
	return err
}
