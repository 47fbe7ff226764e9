// Package workspace makes checkouts that are set up, for a commit and a purpose, and measures what was changed in one.
// It knows nothing of runs.
package workspace

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/tau-run/tau-run/internal/durable"
	"github.com/tau-run/tau-run/internal/git"
	"github.com/tau-run/tau-run/internal/logs"
	"github.com/tau-run/tau-run/pkg/runner/guard"
)

// SetupFailed is the code of a workspace that could not be set up.
const SetupFailed = "setup_failed"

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

// Shell runs a command in the sandbox that suits its workspace. The exit code is nil after a timeout.
type Shell func(context.Context, Command) (exit *int, err error)

// Source makes workspaces.
type Source struct {
	// Repo is nil if there is no target. Every workspace then is the folder InPlace.
	Repo    *git.Repo
	InPlace string
	// Dir is a private folder, which holds the workspaces.
	Dir          string
	Setup        string
	SetupTimeout time.Duration
	Shell        Shell
}

// Workspace is where commands run.
type Workspace struct {
	Purpose Purpose
	// Work is the folder in which commands start, and Scratch one for their temporary files.
	Work, Scratch string
	// Worktree is nil if there is no target.
	Worktree *git.Worktree

	source      *Source
	dir, commit string
	// prepared is the tree as the set-up left it.
	prepared string
}

// Checkout makes a workspace of commit that is not set up.
func (s *Source) Checkout(ctx context.Context, commit string, purpose Purpose) (*Workspace, error) {
	dir, err := os.MkdirTemp(s.Dir, "")
	if err != nil {
		return nil, err
	}
	w := &Workspace{Purpose: purpose, Work: s.InPlace, Scratch: filepath.Join(dir, "tmp"), source: s, dir: dir, commit: commit, prepared: commit}
	if err := os.Mkdir(w.Scratch, 0o700); err != nil {
		return nil, err
	}
	if s.Repo == nil {
		return w, nil
	}
	if w.Worktree, err = s.Repo.Checkout(ctx, dir, commit); err != nil {
		return nil, err
	}
	w.Work = filepath.Join(w.Worktree.Top, s.Repo.Prefix)
	return w, os.MkdirAll(w.Work, 0o755)
}

// Open makes a workspace of commit, and sets it up. The set-up's output goes to log.
func (s *Source) Open(ctx context.Context, commit string, purpose Purpose, log *logs.File) (*Workspace, error) {
	w, err := s.Checkout(ctx, commit, purpose)
	if err != nil || s.Setup == "" {
		return w, err
	}
	if err := w.setUp(ctx, log); err != nil {
		w.Close()
		return nil, err
	}
	return w, nil
}

func (w *Workspace) setUp(ctx context.Context, log *logs.File) error {
	s := w.source
	exit, err := s.Shell(ctx, Command{Script: s.Setup, In: w, IsSetup: true, Timeout: s.SetupTimeout, Log: log})
	if err != nil {
		return err
	}
	if exit == nil || *exit != 0 {
		refusal := guard.Refuse(SetupFailed, "target.setup %s", Ending(exit, log.Tail.String()))
		refusal.Detail = logs.Last(log.Tail.String(), DetailBytes)
		return refusal
	}
	w.prepared, err = w.Worktree.Tree(ctx)
	if git.Refused(err) {
		return guard.Refuse(SetupFailed, "git cannot read what target.setup left: %v", err)
	}
	return err
}

// SetupChanges lists what the set-up did to the files that git does not ignore.
func (w *Workspace) SetupChanges(ctx context.Context) ([]git.Entry, error) {
	if w.prepared == w.commit {
		return nil, nil
	}
	entries, err := w.source.Repo.Diff(ctx, w.commit, w.prepared)
	if err != nil {
		return nil, err
	}
	return w.Worktree.Edits(ctx, entries)
}

// Close removes the workspace. What it cannot remove goes with the source's folder.
func (w *Workspace) Close() { _ = durable.RemoveAll(w.dir) }

// Ending says how a command ended, with the last line that it printed.
func Ending(exit *int, printed string) string {
	if exit == nil {
		return "timed out"
	}
	return strings.TrimSuffix(fmt.Sprintf("exited %d: %s", *exit, guard.LastLine(logs.WithoutColours(printed))), ": ")
}
