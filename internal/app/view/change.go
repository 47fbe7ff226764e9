package view

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tau-run/tau-run/internal/base/git"
	"github.com/tau-run/tau-run/internal/landing/review"
	"github.com/tau-run/tau-run/pkg/runner/attempt"
	"github.com/tau-run/tau-run/pkg/runner/engine"
	"github.com/tau-run/tau-run/pkg/runner/receipt"
)

// ChangeKind says what has become of a change.
type ChangeKind string

// The kinds of change.
const (
	NoChange   ChangeKind = "none"
	Accepted   ChangeKind = "accepted"
	Waiting    ChangeKind = "waiting"
	Refused    ChangeKind = "refused"
	Unfinished ChangeKind = "unfinished"
)

// Change is a patch, and what is known about it.
type Change struct {
	Kind    ChangeKind `json:"kind"`
	Node    string     `json:"node,omitempty"`
	Attempt int        `json:"attempt,omitempty"`
	Reason  string     `json:"reason,omitempty"`
	// Proof is what the tests show about it, and what was put back.
	Proof []string `json:"proof,omitempty"`
	// Review is set for the whole change of a run that has passed.
	Review *review.Standing `json:"review,omitempty"`
	Patch  string           `json:"patch"`

	// made is the attempt that left it, or nil for all that the run has accepted.
	made *engine.Attempt
}

// ChangeQuery chooses the last change that matches. The zero value chooses all that the run has accepted or, without that, its last change.
type ChangeQuery struct {
	Node    string
	Attempt int
	// Item chooses among those of a for_each. It may be nil.
	Item *int
	// Whole chooses all that the run has accepted, even while a later change waits for a decision.
	Whole bool
	// Refused leaves out the changes that were kept.
	Refused bool
}

func (q ChangeQuery) matches(a *engine.Attempt) bool {
	if q.Item != nil && (a.Task.Item == nil || *a.Task.Item != *q.Item) {
		return false
	}
	return (!q.Refused || a.Commit() == "") && (q.Node == "" || q.Node == a.Task.Node.ID) && (q.Attempt == 0 || q.Attempt == a.Number)
}

// Change returns one of the run's changes.
func (r *Run) Change(ctx context.Context, q ChangeQuery) (Change, error) {
	if err := r.checkNode(q.Node); err != nil {
		return Change{}, err
	}
	wantsAll := q == ChangeQuery{}
	if r.Receipt.HasChange() && (q.Whole || wantsAll && len(r.State.Asking()) == 0) {
		return r.acceptedChange(ctx)
	}
	for _, a := range slices.Backward(r.State.History) {
		if q.matches(a) && r.hasPatch(a) {
			return r.changeOf(a)
		}
	}
	if wantsAll {
		return Change{Kind: NoChange, Reason: "the run has changed no file"}, nil
	}
	return Change{Kind: NoChange, Reason: "there is no such change"}, nil
}

func (r *Run) acceptedChange(ctx context.Context) (Change, error) {
	pin := r.State.Target
	repo, err := git.Open(ctx, pin.Path)
	if err != nil {
		return Change{}, err
	}
	var patch strings.Builder
	err = repo.Patch(ctx, pin.Commit, r.State.Tip, &patch)
	return Change{
		Kind:   Accepted,
		Reason: "accepted on " + cmp.Or(pin.Branch, r.State.Tip),
		Proof:  r.Receipt.Proof(),
		Review: review.Of(ctx, r.Receipt),
		Patch:  patch.String(),
	}, err
}

func (r *Run) hasPatch(a *engine.Attempt) bool {
	if a.Result != nil {
		return a.Result.Change != nil && a.Result.Change.Patch != nil
	}
	if a.Ended.IsZero() && r.IsPast() {
		return false
	}
	_, err := os.Stat(filepath.Join(r.Dir, a.Dir(), attempt.PatchName))
	return err == nil
}

func (r *Run) changeOf(a *engine.Attempt) (Change, error) {
	change := Change{Node: a.Task.Name(), Attempt: a.Number, made: a}
	kind, fate := fateOf(a)
	change.Kind = kind
	change.Reason = fmt.Sprintf("attempt %d of %s%s", a.Number, change.Node, fate)
	if a.Result != nil {
		change.Proof = proofOf(a.Result)
	}
	f, err := r.OpenFile(path.Join(a.Dir(), attempt.PatchName))
	if err != nil {
		return change, err
	}
	defer f.Close()
	patch, err := io.ReadAll(f)
	change.Patch = string(patch)
	return change, err
}

func fateOf(a *engine.Attempt) (ChangeKind, string) {
	switch {
	case a.Result == nil || a.Void:
		return Unfinished, ", as far as it had come when it was stopped"
	case a.Commit() != "":
		return Accepted, ", as it left it; accepted"
	case a.PendingCommit() != "":
		return Waiting, "; it waits for a decision: " + a.Result.Questions[0].Message
	case a.Result.Status == engine.Pass:
		return Refused, "; not kept"
	}
	return Refused, fmt.Sprintf("; refused: %s [%s]", a.Result.Summary, a.Result.Reason())
}

func proofOf(result *engine.Result) (lines []string) {
	if tests := receipt.TestsOf(result.Checks); tests != nil && result.Status == engine.Pass {
		lines = append([]string{"tests: " + receipt.Summarise(tests)}, receipt.Survivors(tests)...)
	}
	if restored := result.Change.Restored; len(restored) > 0 {
		lines = append(lines, "put back, as they are pinned, and so not graded or kept: "+strings.Join(restored, ", "))
	}
	return lines
}
