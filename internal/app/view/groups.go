package view

import (
	"context"
	"slices"

	"github.com/tau-run/tau-run/internal/landing/review"
	"github.com/tau-run/tau-run/pkg/runner/engine"
	"github.com/tau-run/tau-run/pkg/runner/receipt"
)

// Group is the runs that need the same from a person.
type Group struct {
	Title string
	// Status is the one that stands for the group, if any does.
	Status engine.Status
	// IsSettled is set if its runs need nothing more.
	IsSettled bool
	Runs      []Listed
}

// The groups, in the order of the morning's list.
const (
	toReview = iota
	passed
	toDecide
	failed
	running
	opinions
	landed
	dropped
)

func groupOf(run Listed) int {
	switch {
	case run.Review.IsOpen():
		return toReview
	case run.Review != nil && run.Review.State == review.Landed:
		return landed
	case run.Review != nil:
		return dropped
	case run.Status == engine.Running:
		return running
	case run.IsOpinion:
		return opinions
	case run.Status == engine.Pass:
		return passed
	case run.Status == engine.Waiting || run.Status == engine.Interrupted:
		return toDecide
	}
	return failed
}

// ByNeed sorts runs into the groups of the morning's list, and leaves out the empty ones.
func ByNeed(runs []Listed) []Group {
	groups := []Group{
		toReview: {Title: "Passed, to review", Status: engine.Pass},
		passed:   {Title: "Passed", Status: engine.Pass},
		toDecide: {Title: "Needs a decision", Status: engine.Waiting},
		failed:   {Title: "Failed", Status: engine.Blocked},
		running:  {Title: "Running", Status: engine.Running},
		opinions: {Title: "Reviews and answers"},
		landed:   {Title: "Landed", IsSettled: true},
		dropped:  {Title: "Dropped", IsSettled: true},
	}
	for _, run := range runs {
		group := &groups[groupOf(run)]
		group.Runs = append(group.Runs, run)
	}
	return slices.DeleteFunc(groups, func(g Group) bool { return len(g.Runs) == 0 })
}

// Fresh lists runs that have only just ended.
func Fresh(ctx context.Context, receipts []*receipt.Receipt) (runs []Listed) {
	var standings review.Reader
	defer standings.Close()
	for _, r := range receipts {
		usedModel := slices.ContainsFunc(r.Nodes, func(n receipt.Node) bool { return n.Usage != nil })
		runs = append(runs, Listed{Receipt: r, Review: standings.Of(ctx, r), UsedModel: usedModel || r.ProviderLive})
	}
	return runs
}
