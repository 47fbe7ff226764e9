// Package workspace makes checkouts that are set up, for a commit and a purpose, and measures what was changed in one.
// It knows nothing of runs.
//
// A snapshot is a base commit, checked out and set up once. A slot has the files of one, and is put back to it before
// each use, by comparing ctimes with a manifest. A workspace is a slot that has been moved to the wanted commit.
package workspace

import (
	"context"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/tau-run/tau-run/internal/base/durable"
	"github.com/tau-run/tau-run/internal/base/git"
	"github.com/tau-run/tau-run/internal/base/logs"
	"github.com/tau-run/tau-run/pkg/runner/confine"
	"github.com/tau-run/tau-run/pkg/runner/engine"
	"github.com/tau-run/tau-run/pkg/runner/guard"
)

// SetupFailed is the code of a workspace that could not be set up.
const SetupFailed engine.Code = "setup_failed"

// DetailBytes is how much of the end of a command's output explains its failure.
const DetailBytes = 8 << 10

// Purpose is what a workspace is for, which decides how far its commands are trusted.
type Purpose int

// The purposes.
const (
	// Work is for a node's own commands.
	Work Purpose = iota
	Check
	// HeldOutCheck is for a check with tests that the node must not learn.
	HeldOutCheck
)

// Command is shell text that the runner itself runs in a workspace.
type Command struct {
	Script string
	In     *Workspace
	// IsSetup is set for the target's set-up, which always has the network.
	IsSetup bool
	// WithoutInputs withholds the node's inputs, so that the result may stand for other nodes too.
	WithoutInputs bool
	// Adjust, if set, has the last word on the environment.
	Adjust  func(env []string) ([]string, error)
	Timeout time.Duration
	Log     *logs.File
}

// Ending is how a command ended.
type Ending struct {
	// ExitCode is nil after a timeout.
	ExitCode *int
	Took     time.Duration
	// Hint says how the sandbox may have caused a failure, or is "".
	Hint string
}

// IsZero reports whether the command exited 0.
func (e Ending) IsZero() bool { return e.ExitCode != nil && *e.ExitCode == 0 }

// Describe says how the command ended, with the last line that it printed.
func (e Ending) Describe(printed string) string {
	if e.ExitCode == nil {
		return "timed out"
	}
	return strings.TrimSuffix(fmt.Sprintf("exited %d: %s", *e.ExitCode, guard.LastLine(logs.WithoutColours(printed))), ": ")
}

// WithHint adds the hint, if there is one, to a message.
func (e Ending) WithHint(message string) string {
	if e.Hint == "" {
		return message
	}
	return message + " (" + e.Hint + ")"
}

// Shell runs a command in the sandbox that suits its workspace.
type Shell func(context.Context, Command) (Ending, error)

// Source makes workspaces for one node. It is for one goroutine.
type Source struct {
	*Target
	// InPlace is the folder of every workspace if the target has no repository.
	InPlace string
	// Dir is a private folder, which holds the workspaces. Temp returns a new one with a short path.
	Dir  string
	Temp func() (string, error)

	Shell        Shell
	SetupTimeout time.Duration
	// Environ is the user's own environment.
	Environ   []string
	Machine   func() *confine.Machine
	Isolation func(Purpose) confine.Isolation
	// Environment returns the variables that a command of that purpose gets, without those that name its folders.
	Environment func(Purpose) []string
	// PassesVariables is set if confined commands get variables or inputs that may hold a secret.
	PassesVariables bool
	// Terms is whatever else decides what a command does, such as what its sandbox shows.
	Terms string
	// Inputs stands for the node's inputs, or is "". Owner is unique to the node in its run.
	Inputs, Owner string
	// Batch is the same only for the runs that one process makes of the contracts in one folder.
	Batch string
	// HasOwnNetwork reports whether commands of that purpose can reach no other command's port.
	HasOwnNetwork func(Purpose) bool

	// failed has why the set-up of the origin failed.
	failed map[confine.Isolation]*failedSetup
	// takesTurns is set once a check has met another's server on its port.
	takesTurns bool
	// removals are of the workspaces that have been closed.
	removals sync.WaitGroup
}

// Close waits for the workspaces that have been closed to be gone.
func (s *Source) Close() { s.removals.Wait() }

// Workspace is where commands run.
type Workspace struct {
	Purpose   Purpose
	Isolation confine.Isolation
	confine.Folders
	// Work is the folder in which commands start.
	Work string
	// PutBack has the tracked files that the set-up changed, and that were put back. It is set for checks.
	PutBack []string

	source *Source
	// dir holds all that is thrown away with the workspace.
	dir      string
	commit   string
	worktree *git.Worktree
	snapshot *snapshot
	slot     *slot
	// sinceSnapshot is how the commit differs from the snapshot's.
	sinceSnapshot []git.Entry
	// prepared is the tree as the set-up left it, and submodules has their files as it left them.
	prepared   string
	submodules map[string]map[string]string
	ignored    ignoredOutput
	// staged is set once the index may hold more than the commit does.
	staged bool
	// spoilt is set if something may still be running in it, so that it must not be used again.
	spoilt, closed bool
}

func (s *Source) newWorkspace(purpose Purpose, commit string) (*Workspace, error) {
	dir, err := os.MkdirTemp(s.Dir, "")
	if err != nil {
		return nil, err
	}
	w := &Workspace{
		Purpose:   purpose,
		Isolation: s.Isolation(purpose),
		Work:      s.InPlace,
		source:    s,
		dir:       dir,
		commit:    commit,
		prepared:  commit,
	}
	w.Scratch = filepath.Join(dir, "tmp")
	w.Layers = filepath.Join(dir, layersName)
	w.Home = filepath.Join(w.Layers, confine.HomeLayer)
	if w.Isolation == confine.Landlock {
		if w.Temp, err = s.Temp(); err != nil {
			return nil, err
		}
	}
	if err := os.Mkdir(w.Scratch, 0o700); err != nil {
		return nil, err
	}
	return w, os.Mkdir(w.Layers, 0o700)
}

// Open makes a workspace of commit that is set up. The set-up's output goes to log.
func (s *Source) Open(ctx context.Context, commit string, purpose Purpose, log *logs.File) (*Workspace, error) {
	return s.open(ctx, commit, purpose, s.Setup != "", log)
}

// OpenBare makes a workspace of commit that is not set up.
func (s *Source) OpenBare(ctx context.Context, commit string, purpose Purpose) (*Workspace, error) {
	return s.open(ctx, commit, purpose, false, nil)
}

// MakeReady leaves a slot of the origin for the next workspace. It is for a caller who has to wait, and a failure only costs time.
func (s *Source) MakeReady(ctx context.Context, purpose Purpose) {
	w, err := s.newWorkspace(purpose, s.Origin)
	if err != nil {
		return
	}
	defer w.Close()
	if w.snapshot, err = s.snapshotFor(ctx, w, s.Setup != "", io.Discard); err != nil {
		return
	}
	// A new snapshot's one slot is for the workspace that the caller is waiting for.
	slot := w.newSlot()
	if w.snapshot.isNew || !slot.takeIdle() {
		err = slot.create()
	}
	if err == nil {
		w.slot = slot
	}
}

func (s *Source) open(ctx context.Context, commit string, purpose Purpose, setUp bool, log *logs.File) (*Workspace, error) {
	w, err := s.newWorkspace(purpose, commit)
	if err != nil {
		return nil, err
	}
	if s.Repo == nil {
		err = w.fillHome()
	} else {
		err = w.fill(ctx, setUp, log)
	}
	if err != nil {
		w.Close()
		return nil, err
	}
	return w, nil
}

func (w *Workspace) fill(ctx context.Context, setUp bool, log *logs.File) (err error) {
	if w.snapshot, err = w.source.snapshotFor(ctx, w, setUp, log); err != nil {
		return err
	}
	if err := w.takeSlot(); err != nil {
		return err
	}
	if err := w.moveToCommit(ctx); err != nil {
		return err
	}
	setsUpHere := setUp && w.needsSetup()
	// What a command edits is found by the index, which must be older than the edit.
	if w.Purpose == Work || setsUpHere {
		if err := w.worktree.SaveIndex(); err != nil {
			return err
		}
	}
	if err := w.outdateCrates(); err != nil {
		return err
	}
	if setsUpHere {
		if err := w.undoSetup(ctx); err != nil {
			return err
		}
	}
	if err := w.addOwnFiles(); err != nil {
		return err
	}
	if setsUpHere {
		if err := w.setUp(ctx, log, false); err != nil {
			return err
		}
	} else if setUp {
		w.PutBack = w.snapshot.PutBack
		if w.Purpose == Work {
			w.snapshot.replayLog(log)
		}
	}
	if w.Purpose != Work {
		return nil
	}
	if err := w.notePrepared(ctx, setsUpHere || w.snapshot.LeftFiles); err != nil {
		return err
	}
	return w.noteIgnored(ctx, setsUpHere)
}

func (w *Workspace) moveToCommit(ctx context.Context) (err error) {
	repo := w.source.Repo
	w.worktree = repo.Attach(w.Tree, filepath.Join(w.dir, indexName), w.snapshot.Commit)
	if err := w.worktree.MoveTo(ctx, w.slot.index, w.commit); err != nil || w.commit == w.snapshot.Commit {
		return err
	}
	if w.sinceSnapshot, err = repo.Diff(ctx, w.snapshot.Commit, w.commit); err != nil {
		return err
	}
	for _, e := range w.sinceSnapshot {
		if e.OldMode == git.Submodule && !git.IsFile(e.NewMode) && e.NewMode != git.Symlink {
			err = w.emptyFolder(e.Path, e.NewMode == git.Submodule)
		}
		if err == nil && e.NewMode == git.Submodule {
			err = w.worktree.FillSubmodule(ctx, e.Path, e.NewID)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (w *Workspace) emptyFolder(name string, keep bool) error {
	root, err := os.OpenRoot(w.Tree)
	if err != nil {
		return err
	}
	defer root.Close()
	if err := root.RemoveAll(name); err != nil || !keep {
		return err
	}
	return root.Mkdir(name, 0o755)
}

// addOwnFiles adds what does not come from the snapshot: a repository, a home, and the folders beside the tree.
func (w *Workspace) addOwnFiles() error {
	s := w.source
	w.Work = filepath.Join(w.Tree, s.Repo.Prefix)
	root, err := os.OpenRoot(w.Tree)
	if err != nil {
		return err
	}
	defer root.Close()
	if err := root.MkdirAll(path.Clean(s.Repo.Prefix), 0o755); err != nil {
		return err
	}
	if err := w.worktree.WriteOwnRepository(s.Git, s.Borrowed); err != nil {
		return err
	}
	w.linkPathDependencies()
	if err := w.coverOwnPackages(); err != nil {
		return err
	}
	return w.fillHome()
}

// Seen returns the path at which the workspace's commands have one of its files.
func (w *Workspace) Seen(name string) string {
	if w.Isolation == confine.Namespaces && confine.Within(w.Tree, name) {
		return filepath.Join(w.Checkout, strings.TrimPrefix(name, w.Tree))
	}
	return confine.Real(name)
}

// Named lists the commit's manifests that have one of the names, from the top of the tree.
func (w *Workspace) Named(names []string) []string {
	found := slices.Clone(w.snapshot.Manifests)
	for _, e := range w.sinceSnapshot {
		found = append(found, e.Path)
	}
	return slices.DeleteFunc(found, func(file string) bool { return !slices.Contains(names, path.Base(file)) })
}

// Spoil keeps the workspace from being used again, as after a command that was killed.
func (w *Workspace) Spoil() { w.spoilt = true }

// run runs a command. One that ended by a signal may have been its own supervisor, whose daemons then live on.
func (w *Workspace) run(ctx context.Context, c Command) (Ending, error) {
	ending, err := w.source.Shell(ctx, c)
	if err != nil || ending.ExitCode == nil || *ending.ExitCode > 128 {
		w.Spoil()
	}
	return ending, err
}

// mayHoldSecrets reports whether what was written must not lie in an idle slot: held-out files, a login, or a variable's value.
func (w *Workspace) mayHoldSecrets() bool {
	return w.Purpose != Check || w.Isolation == confine.None || w.source.PassesVariables
}

// Close gives the workspace up. What it cannot remove goes with the source's folder.
func (w *Workspace) Close() {
	if w.closed {
		return
	}
	w.closed = true
	if w.slot != nil && !w.spoilt && (!w.mayHoldSecrets() || w.slot.restore() == nil) {
		w.slot.park()
	}
	if w.snapshot != nil {
		w.snapshot.release()
	}
	if w.Temp != "" {
		_ = durable.RemoveAll(w.Temp)
	}
	remove := func() { _ = durable.RemoveAll(w.dir) }
	// Removing folders is mostly waiting for the disk, which the next command need not do. It must not find these, though.
	if w.Purpose == HeldOutCheck || w.Isolation == confine.None {
		remove()
		return
	}
	w.source.removals.Go(remove)
}
