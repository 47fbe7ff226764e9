// Package view is the one read model. Every front end shows runs from what is here, and none reads a journal itself.
package view

import (
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/tau-run/tau-run/internal/base/digest"
	"github.com/tau-run/tau-run/internal/base/problem"
	"github.com/tau-run/tau-run/pkg/runner/engine"
	"github.com/tau-run/tau-run/pkg/runner/receipt"
	"github.com/tau-run/tau-run/pkg/runner/store"
)

// Run is a run as it is, or as it was after some event.
type Run struct {
	Dir     string
	State   *engine.Run
	Receipt *receipt.Receipt
	// Length is that of the whole journal. Caption says what the event was, for a run as it was.
	Length  int
	Caption string

	digests sync.Map
}

// Open reads the run in dir.
func Open(dir string) (*Run, error) {
	r, state, err := store.Read(dir)
	if err != nil {
		return nil, err
	}
	return &Run{Dir: dir, State: state, Receipt: r, Length: r.Journal.Length}, nil
}

// At returns the run as it was after so many events, or as it is if it has no more.
func (r *Run) At(length int) (*Run, error) {
	if length <= 0 || length >= r.Length {
		return r, nil
	}
	then, err := store.ReadAt(r.Dir, length)
	if err != nil {
		return nil, err
	}
	caption := strings.ReplaceAll(string(then.Event.Type), "_", " ") + " " + then.Event.Node
	return &Run{
		Dir:     r.Dir,
		State:   then.Run,
		Receipt: then.Receipt,
		Length:  r.Length,
		Caption: strings.TrimSpace(caption),
	}, nil
}

// Source returns the run's contract as it was written.
func (r *Run) Source() ([]byte, error) {
	c := r.State.Contract
	source, err := os.ReadFile(filepath.Join(r.Dir, c.AdmittedName()))
	if err != nil || digest.Of(source) != c.Bound.SHA256 {
		return nil, problem.New(problem.Blocked, "evidence_changed", r.command("verify"), "the run's copy of its contract is missing or changed")
	}
	return source, nil
}

func (r *Run) command(verb string, args ...string) string {
	return receipt.Command(r.State, r.Dir, verb, args...)
}

// checkNode refuses an id that is neither "" nor a node's.
func (r *Run) checkNode(id string) error {
	if id == "" || r.State.Node(id) != nil {
		return nil
	}
	return problem.New(problem.Invalid, "unknown_node", r.command("status"), "the run has no node %q", id)
}

// IsPast reports whether this is the run as it was, whose files may be ahead of it.
func (r *Run) IsPast() bool { return r.Caption != "" }
