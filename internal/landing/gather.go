package landing

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"runtime"

	"github.com/tau-run/tau-run/internal/base/parallel"
	"github.com/tau-run/tau-run/internal/base/problem"
	"github.com/tau-run/tau-run/internal/landing/grading"
	"github.com/tau-run/tau-run/internal/landing/review"
	"github.com/tau-run/tau-run/pkg/contract"
	"github.com/tau-run/tau-run/pkg/runner"
	"github.com/tau-run/tau-run/pkg/runner/engine"
	"github.com/tau-run/tau-run/pkg/runner/receipt"
	"github.com/tau-run/tau-run/pkg/runner/store"
)

// change is a run that verifies and has passed, as it is to be landed.
type change struct {
	*receipt.Receipt
	terms []grading.Terms
	// message is that of its commit on the branch, once that has been worked out.
	message string
	// retired has the tests that it was allowed to change, and those that it has removed.
	retired      grading.Retired
	allowedPaths contract.Patterns
	// needs has the changes of this landing that it was built on.
	needs []*change
	// hasLanded is set if the branch had it before this landing.
	hasLanded bool
}

// read returns the receipt even of a run that cannot be landed, if there is one to read.
func read(runs store.Store, dir string) (*change, error) {
	passed, run, err := runs.Verify(dir)
	if err != nil {
		unverified, _, _ := store.Read(dir)
		return &change{Receipt: unverified}, err
	}
	c := &change{Receipt: passed}
	if !passed.OK || passed.Branch == "" {
		next := receipt.Command(run, dir, "status")
		return c, problem.New(problem.Blocked, "nothing_to_land", next, "only a run that has passed with a branch can be landed")
	}
	if c.terms, err = grading.Of(run, dir); err != nil {
		return c, err
	}
	c.allowedPaths = run.Contract.Target.AllowedPaths
	c.retired, err = grading.RetiredBy(run, dir)
	return c, err
}

// gather verifies the runs, and sorts them by the branch that they are for.
func gather(ctx context.Context, r *runner.Runner, standings *review.Reader, dirs []string, options Options) (all []*landing, err error) {
	changes := make([]*change, len(dirs))
	faults := make([]error, len(dirs))
	parallel.Each(len(dirs), runtime.NumCPU(), func(i int) { changes[i], faults[i] = read(r.Store, dirs[i]) })

	byBranch := map[[2]string]*landing{}
	for i, c := range changes {
		if c.Receipt == nil || c.Target == nil {
			return nil, faults[i]
		}
		repo, err := standings.Repo(ctx, c.Target.Path)
		if err != nil {
			next := "put the repository back"
			if known, isKnown := errors.AsType[*problem.Problem](err); isKnown {
				next = known.Next
			}
			next += "; or drop " + c.RunID
			return nil, problem.New(problem.Invalid, "invalid_target", next, "cannot use %s: %v", c.Target.Path, err)
		}
		key := [2]string{repo.Dir, cmp.Or(options.Onto, standings.Onto(ctx, c.Receipt))}
		l := byBranch[key]
		if l == nil {
			l = &landing{Options: options, runner: r, repo: repo}
			l.Onto = key[1]
			byBranch[key] = l
			all = append(all, l)
		}
		if fault := cmp.Or(faults[i], l.admit(ctx, standings, c)); fault != nil {
			l.refused = append(l.refused, Aside{c.RunID, *problem.Of(fault)})
		} else {
			l.changes = append(l.changes, c)
		}
	}
	for _, l := range all {
		l.order(ctx, standings)
	}
	return all, nil
}

// admit refuses a change that a person has turned down or replaced.
func (l *landing) admit(ctx context.Context, standings *review.Reader, c *change) error {
	switch standing := standings.Of(ctx, c.Receipt); {
	case standing == nil:
	case standing.ReplacedBy != "":
		return problem.New(problem.Blocked, "run_replaced", "tau-run land "+standing.ReplacedBy, "it has been %s", standing.Note)
	case standing.State == review.Dropped:
		return problem.New(problem.Blocked, "run_dropped", "tau-run drop --undo "+c.RunID, "it has been dropped (%s)", standing.Note)
	case standing.State == review.Landed:
		c.hasLanded = standings.IsIn(ctx, c.Receipt, l.Onto)
	case standing.State == review.Moved:
		l.tell("%s, which is what is taken", standing.Note)
	}
	return nil
}

// order puts each change after those that it was built on, and refuses one whose foundation is neither here nor on the branch.
func (l *landing) order(ctx context.Context, standings *review.Reader) {
	byID := map[string]*change{}
	for _, c := range l.changes {
		for _, id := range append([]string{c.RunID}, c.Revises...) {
			byID[id] = c
		}
	}
	var ordered []*change
	isAdmitted := map[*change]bool{}
	var visit func(c *change) bool
	visit = func(c *change) bool {
		if admitted, isSeen := isAdmitted[c]; isSeen {
			return admitted
		}
		isAdmitted[c] = false
		for _, id := range cmp.Or(c.Row, &engine.Row{}).After {
			if earlier := byID[id]; earlier != nil && visit(earlier) {
				c.needs = append(c.needs, earlier)
			} else if !c.hasLanded && !l.hasLanded(ctx, standings, id) {
				l.refused = append(l.refused, Aside{c.RunID, *builtOn(id, c)})
				return false
			}
		}
		isAdmitted[c] = true
		ordered = append(ordered, c)
		return true
	}
	for _, c := range l.changes {
		visit(c)
	}
	l.changes = ordered
}

func builtOn(id string, c *change) *problem.Problem {
	next := fmt.Sprintf("land %s first, or tau-run drop %s", id, c.RunID)
	return problem.New(problem.Blocked, "dependency_not_landed", next, "it was built on %s, which is not landed", id)
}

// hasLanded takes a run that has been pruned for landed. If it was dropped instead, grading shows what is missing.
func (l *landing) hasLanded(ctx context.Context, standings *review.Reader, id string) bool {
	dir, _ := l.runner.Store.Dir(id)
	earlier, err := receipt.Read(dir)
	if err != nil {
		return errors.Is(err, fs.ErrNotExist)
	}
	return standings.IsIn(ctx, cmp.Or(review.Replacement(dir), earlier), l.Onto)
}
