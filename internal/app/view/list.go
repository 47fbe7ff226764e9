package view

import (
	"cmp"
	"context"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/tau-run/tau-run/internal/base/parallel"
	"github.com/tau-run/tau-run/internal/base/problem"
	"github.com/tau-run/tau-run/internal/landing/review"
	"github.com/tau-run/tau-run/internal/queue/backlog"
	"github.com/tau-run/tau-run/pkg/contract"
	"github.com/tau-run/tau-run/pkg/runner/engine"
	"github.com/tau-run/tau-run/pkg/runner/receipt"
	"github.com/tau-run/tau-run/pkg/runner/store"
)

// latestRuns is how many runs are listed whether they have ended or not.
const latestRuns = 20

// Query chooses runs. The zero value chooses the latest, and all that have not ended.
type Query struct {
	// Since chooses all that changed within that time.
	Since time.Duration
	// Todo chooses those that need a person: to review, to decide, or failed.
	Todo bool
	// Repo is a repository's git directory, and Batch a batch's id.
	Repo, Batch string
	All         bool
}

// Listed is a run in a list.
type Listed struct {
	*receipt.Receipt
	// Review is nil unless it has passed with a branch.
	Review *review.Standing
	// UsedModel is set if a model had a part in it, and IsOpinion if it is a colleague's review or answer.
	UsedModel, IsOpinion bool
}

// List is some of a home's runs, the latest first.
type List struct {
	Runs []Listed
	// Total counts all runs, listed or not, and Older those that are left out only for their age.
	Total, Older int
	// NotRun has the rows of a chosen batch that have no run.
	NotRun backlog.Outcomes
}

// NotRunOf returns the rows of a batch that were skipped, or are still to come. runs spares it the look at those that are known to have run.
func NotRunOf(batch *backlog.Batch, runs []Listed) (rows backlog.Outcomes) {
	hasRun := map[int]bool{}
	for _, run := range runs {
		hasRun[run.Row.Number] = true
	}
	for number := 1; number <= batch.Count; number++ {
		if hasRun[number] {
			continue
		}
		if outcome := batch.Outcome(number); outcome.Err != nil {
			rows = append(rows, outcome)
		}
	}
	return rows
}

// Latest lists the runs that a query chooses.
func Latest(ctx context.Context, runs store.Store, q Query) (List, error) {
	entries, err := runs.List("")
	list := List{Total: len(entries)}
	var standings review.Reader
	defer standings.Close()
	var chosen []store.Entry
	switch {
	case q == Query{}:
		chosen = latestAndUnfinished(entries)
		list.Older = len(entries) - len(chosen)
	case q.Since > 0:
		chosen = slices.DeleteFunc(entries, func(entry store.Entry) bool {
			return time.Since(entry.Changed) > q.Since && !store.Alive(entry.Dir)
		})
	default:
		list.Runs = q.fromIndex(ctx, runs, entries, &standings)
		return list, err
	}
	opened := make([]*Listed, len(chosen))
	parallel.Each(len(chosen), runtime.NumCPU(), func(i int) { opened[i] = listed(openListed(chosen[i])) })
	for _, run := range opened {
		if run != nil && q.admits(ctx, &standings, run) {
			list.Runs = append(list.Runs, *run)
		}
	}
	return list, err
}

func latestAndUnfinished(entries []store.Entry) (chosen []store.Entry) {
	isOld := make([]bool, len(entries))
	parallel.Each(len(entries), runtime.NumCPU(), func(i int) { isOld[i] = i >= latestRuns && entries[i].SeemsOver() })
	for i, entry := range entries {
		if !isOld[i] {
			chosen = append(chosen, entry)
		}
	}
	return chosen
}

// fromIndex chooses among all runs by their rows, and reads the receipts of the chosen only.
func (q Query) fromIndex(ctx context.Context, runs store.Store, entries []store.Entry, standings *review.Reader) []Listed {
	kept := openIndex(runs)
	defer kept.save()
	rows := make([]*Row, len(entries))
	parallel.Each(len(entries), runtime.NumCPU(), func(i int) { rows[i] = kept.row(entries[i]) })
	var chosen []Listed
	var places []store.Entry
	for i, row := range rows {
		if row != nil && q.admits(ctx, standings, &row.listed) {
			chosen = append(chosen, row.listed)
			places = append(places, entries[i])
		}
	}
	parallel.Each(len(chosen), runtime.NumCPU(), func(i int) { chosen[i].Receipt = wholeReceipt(places[i], chosen[i].Receipt) })
	return chosen
}

// wholeReceipt returns the receipt of which a row has a part. The row has held the signed one against the journal already.
func wholeReceipt(entry store.Entry, part *receipt.Receipt) *receipt.Receipt {
	if whole, err := receipt.Read(entry.Dir); err == nil && part.Signature != "" && whole.Signature == part.Signature {
		return whole
	}
	if run := openListed(entry); run != nil {
		return run.Receipt
	}
	return part
}

// admits reports whether the query chooses a run. If so, the run has its Review.
func (q Query) admits(ctx context.Context, standings *review.Reader, run *Listed) bool {
	if !q.chooses(ctx, standings, run.Receipt) {
		return false
	}
	run.Review = standings.Of(ctx, run.Receipt)
	return !q.Todo || run.needsAPerson()
}

// listed returns nil for a run that another command made on its way, and has reported on, unless that is a landing's.
func listed(run *Run) *Listed {
	if run == nil {
		return nil
	}
	l := &Listed{Receipt: run.Receipt}
	if run.State == nil {
		return l
	}
	c := run.State.Contract
	if c.Extensions[contract.Incidental] == true && !run.Receipt.OK && run.Receipt.Status != engine.Running {
		return nil
	}
	l.UsedModel = slices.ContainsFunc(run.State.History, func(a *engine.Attempt) bool { return a.Task.Node.Traits.Model })
	l.IsOpinion = c.Target.BranchPrefix == "colleague" && c.Bound.Source == "" && !slices.ContainsFunc(c.Nodes, func(n *contract.Node) bool {
		return n.Mutates
	})
	return l
}

func (q Query) chooses(ctx context.Context, repos *review.Reader, r *receipt.Receipt) bool {
	if q.Batch != "" && (r.Row == nil || r.Row.Batch != q.Batch) {
		return false
	}
	if q.Repo == "" || r.Target == nil {
		return q.Repo == ""
	}
	if repo, err := repos.Repo(ctx, r.Target.Path); err == nil {
		return repo.Dir == q.Repo
	}
	// A run that began in a linked worktree, which is gone, has left its branch.
	chosen, err := repos.Repo(ctx, q.Repo)
	return err == nil && chosen.Tips()[r.Branch] != ""
}

func (l Listed) needsAPerson() bool {
	need := needOf(l)
	// The run that a failed revision was to replace is still there to review.
	return need == ToReview || need == ToDecide || need == Failed && l.Status == engine.Blocked && l.Revises == nil
}

// InOrder sorts runs as they were asked for: by when they, or their batch, started, and then by row.
func InOrder(runs []Listed) []Listed {
	began := map[string]time.Time{}
	place := func(run Listed) (string, int) {
		if run.Row == nil {
			return run.RunID, 0
		}
		return run.Row.Batch, run.Row.Number
	}
	for _, run := range runs {
		if batch, _ := place(run); began[batch].IsZero() || run.StartedAt.Before(began[batch]) {
			began[batch] = run.StartedAt
		}
	}
	return slices.SortedFunc(slices.Values(runs), func(a, b Listed) int {
		batchA, rowA := place(a)
		batchB, rowB := place(b)
		return cmp.Or(began[batchA].Compare(began[batchB]), cmp.Compare(batchA, batchB), cmp.Compare(rowA, rowB))
	})
}

// openListed returns nil for a run that never started. One that cannot be read has no state, and a receipt that says why.
func openListed(entry store.Entry) *Run {
	run, err := Open(entry.Dir)
	if err == nil {
		return run
	}
	p := problem.Of(err)
	if p.Code == store.NotFound {
		return nil
	}
	return &Run{
		Dir: entry.Dir,
		Receipt: &receipt.Receipt{
			RunID:   entry.Name,
			RunDir:  entry.Dir,
			Status:  engine.Blocked,
			Verdict: strings.ToUpper(p.Code),
			Alerts:  []receipt.Alert{{Alert: engine.Alert{Code: engine.Code(p.Code), Message: p.Message}, Next: p.Next}},
		},
	}
}
