package workspace

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tau-run/tau-run/internal/base/logs"
	"github.com/tau-run/tau-run/pkg/runner/confine"
	"github.com/tau-run/tau-run/pkg/runner/guard"
)

// setUpOrigin runs the set-up for a new snapshot, and notes what it has left.
func (w *Workspace) setUpOrigin(ctx context.Context, snap *snapshot, withoutInputs bool) error {
	s := w.source
	reach := Reach{Script: s.Setup, Env: s.Environment(w.Purpose)}
	snap.Install = kindOfInstall(reach, w.Tree, snap.Manifests)
	snap.NamedModules = modulesNamedIn(w.Tree, snap.Manifests)
	w.snapshot = snap
	defer func() { w.snapshot = nil }()
	if err := w.addOwnFiles(); err != nil {
		return err
	}
	log := &logs.File{Path: filepath.Join(w.dir, setupLogName)}
	err := w.setUp(ctx, log, withoutInputs)
	if closeErr := log.Close(); closeErr != nil {
		return closeErr
	}
	if refusal, refused := errors.AsType[*guard.Refusal](err); refused {
		text, _ := os.ReadFile(log.Path)
		if s.failed == nil {
			s.failed = map[confine.Isolation]*failedSetup{}
		}
		s.failed[w.Isolation] = &failedSetup{refusal, text}
	}
	if err != nil {
		return err
	}
	return w.noteSetupOutput(ctx, snap, reach)
}

// noteSetupOutput leaves the snapshot bare if the output could serve no other workspace. Each then runs the set-up itself.
func (w *Workspace) noteSetupOutput(ctx context.Context, snap *snapshot, reach Reach) (err error) {
	wereInstalled, err := w.dropOwnPackages()
	if err != nil {
		return err
	}
	// Without a view, each workspace has another path. Output that names this one, as a virtual environment does, cannot be copied.
	isTiedToPath := w.Isolation != confine.Namespaces && (findsEnvironmentByPath(reach) || w.namesItsOwnPath())
	if wereInstalled || isTiedToPath {
		return w.dropSetupOutput(ctx, nil)
	}
	if snap.Ignored, err = w.worktree.Ignored(ctx); err != nil {
		return err
	}
	left, err := w.worktree.Untracked(ctx)
	if snap.HasPython && snap.Install != unknownInstall && w.hasPythonCopy(slices.Concat(snap.Ignored, left)) {
		snap.Install = unknownInstall
	}
	snap.IsSetUp = true
	snap.LeftFiles = len(left) > 0
	snap.PutBack = w.PutBack
	return err
}

// findsEnvironmentByPath reports whether a set-up uses a tool that keeps a virtual environment for each path of a project, outside it.
func findsEnvironmentByPath(reach Reach) bool {
	for _, argv := range reach.Commands() {
		if slices.Contains([]string{"poetry", "pipenv", "hatch"}, path.Base(argv[0])) {
			return true
		}
	}
	return false
}

func (w *Workspace) namesItsOwnPath() (found bool) {
	const mostBytes = 64 << 20
	own := filepath.Base(w.source.Dir) + "/" + filepath.Base(w.dir) + "/"
	_ = filepath.WalkDir(w.Tree, func(path string, entry fs.DirEntry, err error) error {
		content := ""
		switch {
		case err != nil || entry.IsDir():
		case entry.Type()&fs.ModeSymlink != 0:
			content, _ = os.Readlink(path)
		case entry.Type().IsRegular():
			content = string(startOfFile(path, mostBytes))
		}
		found = strings.Contains(content, own)
		if found {
			return fs.SkipAll
		}
		return nil
	})
	return found
}
