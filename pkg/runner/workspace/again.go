package workspace

import (
	"context"
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"slices"

	"github.com/tau-run/tau-run/internal/base/git"
	"github.com/tau-run/tau-run/internal/base/logs"
	"github.com/tau-run/tau-run/pkg/runner/guard"
)

// setUpAgain runs the set-up for the workspace's own commit. What it made of the base's code is removed first, as a build
// may not see that it is out of date: make does not, after an edit to its own flags. Only dependencies may stay.
func (w *Workspace) setUpAgain(ctx context.Context, log *logs.File) error {
	kept := w.lastingOutput()
	if err := w.clearForSetup(ctx, kept); err != nil {
		return err
	}
	err := w.setUp(ctx, log, false)
	refusal, refused := errors.AsType[*guard.Refusal](err)
	if !refused || refusal.Final || w.spoilt || len(kept) == 0 {
		return err
	}
	// Some cannot run twice in one folder.
	fmt.Fprintln(log, "tau-run: running the set-up again, without what it installed for the base")
	if _, err := w.worktree.PutBack(ctx); err != nil {
		return refusal
	}
	if err := w.clearForSetup(ctx, nil); err != nil {
		return err
	}
	return w.setUp(ctx, log, false)
}

// clearForSetup makes the tree as a fresh clone is, but for the folders that are kept.
func (w *Workspace) clearForSetup(ctx context.Context, kept []string) error {
	// A rule of make may have a manifest's time decide whether a kept folder is installed again.
	w.renew(w.snapshot.Manifests)
	if !w.snapshot.hasOutput() {
		return nil
	}
	return w.blame(ctx, w.dropSetupOutput(ctx, kept), SetupFailed, "git cannot remove what target.setup left")
}

func (snap *snapshot) hasOutput() bool { return len(snap.Ignored) > 0 || snap.LeftFiles }

// lastingOutput lists the folders of the base's set-up that are right for the workspace's commit too.
func (w *Workspace) lastingOutput() []string {
	if !w.snapshot.hasOutput() || slices.ContainsFunc(w.sinceSnapshot, w.mayOutdateAll) {
		return nil
	}
	// Cargo knows what each thing was built from.
	kept := w.cargoTargets()
	// The files in setup_inputs may be what a dependency's install script reads.
	if len(w.source.SetupInputs) > 0 {
		return kept
	}
	for _, name := range w.snapshot.Ignored {
		if w.holdsOnlyDependencies(name) {
			kept = append(kept, name)
		}
	}
	return kept
}

// mayOutdateAll is true of a manifest and of a source that is gone. pip keeps a package that is no longer required, and Cargo a program.
func (w *Workspace) mayOutdateAll(e git.Entry) bool {
	return w.source.isSetupInput(w.snapshot, e) && (e.NewMode == git.Absent || isManifest(e.Path))
}

// holdsOnlyDependencies reports whether a folder is one of installed packages, with no copy of the project's own code among them.
func (w *Workspace) holdsOnlyDependencies(name string) bool {
	if path.Base(name) == "node_modules" {
		return !copiesNodePackage(w.Tree, w.snapshot.Manifests)
	}
	// Any other set-up may install a wheel that it has built, which pip would not do again for the same version.
	return w.snapshot.Install == editableInstall && isEnvironment(filepath.Join(w.Tree, name))
}
