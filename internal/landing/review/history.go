package review

import (
	"context"
	"errors"
	"strings"

	"github.com/tau-run/tau-run/internal/base/git"
	"github.com/tau-run/tau-run/internal/landing/stack"
	"github.com/tau-run/tau-run/pkg/runner/receipt"
)

// mostCommits is how far back a branch is searched for a change.
const mostCommits = 5000

// repository is one as it was when it was opened.
type repository struct {
	*git.Repo
	// err is set if it could not be opened, and nothing else is then.
	err        error
	objects    *git.Objects
	tips       map[string]string
	remoteTips map[string][]string
	checkedOut string
	histories  map[[2]string]*history
}

// history is what a branch has gained since a base.
type history struct {
	commits []git.Commit
	// has holds the id of each, and those of the proved commits that they stand for.
	has map[string]bool
}

func openRepository(ctx context.Context, path string) *repository {
	repo, err := git.Open(ctx, path)
	if err != nil {
		return &repository{err: err}
	}
	return &repository{
		Repo:       repo,
		objects:    repo.Objects(ctx),
		tips:       repo.Tips(),
		remoteTips: map[string][]string{},
		checkedOut: repo.BranchOf(ctx, "HEAD"),
		histories:  map[[2]string]*history{},
	}
}

// landing returns how a run stands if a branch has its change, here or on a remote, and otherwise nil.
func (r *repository) landing(ctx context.Context, run *receipt.Receipt) (*Standing, error) {
	if r.err != nil {
		return nil, r.err
	}
	// The branch that happens to be checked out does not count, as it may only be for a look at the change.
	names := []string{run.Target.Onto}
	if landed := readMark(run.RunDir, landedName); landed != nil {
		names = append(names, landed.Onto)
	}
	for _, name := range names {
		if r.remoteTips[name] == nil {
			r.remoteTips[name] = append([]string{}, r.RemoteTips(name)...)
		}
		for _, tip := range append([]string{r.tips[name]}, r.remoteTips[name]...) {
			if tip == "" || name == run.Branch {
				continue
			}
			has, err := r.holds(ctx, tip, run.Target)
			if err != nil {
				return nil, err
			}
			if has && tip != r.tips[name] {
				return &Standing{State: Landed, Note: "in " + name + " of a remote, which you have yet to pull"}, nil
			}
			if has {
				return &Standing{State: Landed, Note: "in " + name}, nil
			}
		}
	}
	return nil, nil
}

// holds reports whether a commit's history has a change: merged, landed by tau-run, or squashed or rebased by hand.
func (r *repository) holds(ctx context.Context, tip string, change *receipt.Target) (bool, error) {
	since, err := r.history(ctx, change.Base, tip)
	if err != nil || len(since.commits) == 0 || since.has[change.Tip] {
		return err == nil && since.has[change.Tip], err
	}
	entries, err := r.objects.Changes(change.Base, change.Tip)
	if err != nil {
		return false, err
	}
	for _, commit := range since.commits {
		touches, err := r.touches(commit, entries)
		if err == nil && touches {
			touches, err = stack.Contains(ctx, r.Repo, r.objects, commit.Tree, entries)
		}
		if touches || err != nil {
			return touches, err
		}
	}
	return false, nil
}

// touches reports whether a commit changes any of the entries' paths.
func (r *repository) touches(commit git.Commit, entries []git.Entry) (bool, error) {
	if len(commit.Parents) == 0 {
		return true, nil
	}
	parent, err := r.objects.Commit(commit.Parents[0])
	if err != nil {
		return true, nil //nolint:nilerr // A shallow clone ends here.
	}
	for _, e := range entries {
		was, wasErr := r.objects.Lookup(parent.Tree, e.Path)
		is, isErr := r.objects.Lookup(commit.Tree, e.Path)
		if err := errors.Join(wasErr, isErr); err != nil || was != is {
			return err == nil, err
		}
	}
	return false, nil
}

func (r *repository) history(ctx context.Context, base, tip string) (*history, error) {
	key := [2]string{base, tip}
	if known := r.histories[key]; known != nil {
		return known, nil
	}
	ids, err := r.Between(ctx, base, tip, mostCommits)
	if err != nil {
		return nil, err
	}
	since := &history{has: map[string]bool{}}
	for _, id := range ids {
		commit, err := r.objects.Commit(id)
		if err != nil {
			return nil, err
		}
		since.commits = append(since.commits, commit)
		since.has[id] = true
		for line := range strings.Lines(commit.Message) {
			if proved, isTrailer := strings.CutPrefix(strings.TrimSpace(line), ProvedTrailer); isTrailer {
				since.has[proved] = true
			}
		}
	}
	r.histories[key] = since
	return since, nil
}
