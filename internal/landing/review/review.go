// Package review says what has become of the change of a run that passed. Git is asked each time, as people merge by hand too.
package review

import (
	"cmp"
	"context"
	"fmt"

	"github.com/tau-run/tau-run/internal/base/git"
	"github.com/tau-run/tau-run/pkg/runner/engine"
	"github.com/tau-run/tau-run/pkg/runner/receipt"
)

// State is where a passed change stands.
type State string

// The states.
const (
	ToReview State = "to_review"
	Landed   State = "landed"
	Dropped  State = "dropped"
	// Moved has a branch that is no longer the commit that was proved.
	Moved State = "moved"
)

// ProvedTrailer starts the line by which a landed commit names the proved commit that it stands for.
const ProvedTrailer = "Tau-Proved: "

// Standing is a state, and what a person should know about it.
type Standing struct {
	State State  `json:"state"`
	Note  string `json:"note,omitempty"`
	// ReplacedBy is the revision that has taken its place.
	ReplacedBy string `json:"replaced_by,omitempty"`
}

// IsOpen reports whether a person has still to land or drop the change. s may be nil.
func (s *Standing) IsOpen() bool { return s != nil && (s.State == ToReview || s.State == Moved) }

// Reader opens each repository once. The zero value is ready. It is for one goroutine, and one look.
type Reader struct {
	repos map[string]*repository
}

// Close releases the repositories.
func (r *Reader) Close() {
	for _, repo := range r.repos {
		if repo.err == nil {
			repo.objects.Close()
		}
	}
}

func (r *Reader) open(ctx context.Context, path string) *repository {
	if r.repos == nil {
		r.repos = map[string]*repository{}
	}
	if r.repos[path] == nil {
		r.repos[path] = openRepository(ctx, path)
	}
	return r.repos[path]
}

// Of returns nil for a run that has not passed with a branch, unless it has failed and a person has dropped it.
func (r *Reader) Of(ctx context.Context, run *receipt.Receipt) *Standing {
	if run.Status == engine.Blocked {
		return readMark(run.RunDir, dropMarkOf(run)).dropped()
	}
	if !run.OK || run.Branch == "" {
		return nil
	}
	if revision := Replacement(run.RunDir); revision != nil {
		return &Standing{State: Dropped, Note: "replaced by " + revision.RunID, ReplacedBy: revision.RunID}
	}
	repo := r.open(ctx, run.Target.Path)
	landed, err := repo.landing(ctx, run)
	at := repo.tips[run.Branch]
	switch dropped := readMark(run.RunDir, dropMarkOf(run)); {
	case landed != nil:
		landed.Note += movedNote(run, at, "; ")
		return landed
	case dropped != nil:
		return dropped.dropped()
	case repo.err == nil && at == "":
		return &Standing{State: Dropped, Note: "its branch has been deleted"}
	case at != "" && at != run.Target.Tip:
		return &Standing{State: Moved, Note: movedNote(run, at, "")}
	case err != nil:
		return &Standing{State: ToReview, Note: "there is no telling whether it has landed: " + err.Error()}
	}
	return &Standing{State: ToReview}
}

func movedNote(run *receipt.Receipt, at, prefix string) string {
	if at == "" || at == run.Target.Tip {
		return ""
	}
	return fmt.Sprintf("%s%s is at %.8s, and is no longer the commit that was proved, %.8s", prefix, run.Branch, at, run.Target.Tip)
}

// IsIn reports whether a local branch has a run's change.
func (r *Reader) IsIn(ctx context.Context, run *receipt.Receipt, branch string) bool {
	repo := r.open(ctx, run.Target.Path)
	if repo.tips[branch] == "" {
		return false
	}
	has, _ := repo.holds(ctx, repo.tips[branch], run.Target) // The merge will tell, if this cannot.
	return has
}

// Onto returns the branch that a run's change is meant for: the one that it started from, or else the one that is checked out.
func (r *Reader) Onto(ctx context.Context, run *receipt.Receipt) string {
	return cmp.Or(run.Target.Onto, r.open(ctx, run.Target.Path).checkedOut)
}

// Repo returns the repository of a run that has a target.
func (r *Reader) Repo(ctx context.Context, path string) (*git.Repo, error) {
	repo := r.open(ctx, path)
	return repo.Repo, repo.err
}

// Of is Reader.Of for one run.
func Of(ctx context.Context, run *receipt.Receipt) *Standing {
	var reader Reader
	defer reader.Close()
	return reader.Of(ctx, run)
}
