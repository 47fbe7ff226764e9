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
	Need  Need
	Title string
	// Status is the one that stands for the group, if any does.
	Status engine.Status
	// IsSettled is set if its runs need nothing more.
	IsSettled bool
	Runs      []Listed
}

// Need is what a run needs from a person.
type Need string

// The needs.
const (
	ToReview Need = "review"
	Passed   Need = "passed"
	ToDecide Need = "decide"
	Failed   Need = "failed"
	Running  Need = "running"
	Opinions Need = "answered"
	Landed   Need = "landed"
	Dropped  Need = "dropped"
)

func needOf(run Listed) Need {
	switch {
	case run.Review.IsOpen():
		return ToReview
	case run.Review != nil && run.Review.State == review.Landed:
		return Landed
	case run.Review != nil:
		return Dropped
	case run.Status == engine.Running:
		return Running
	case run.IsOpinion:
		return Opinions
	case run.Status == engine.Pass:
		return Passed
	case run.Status == engine.Waiting || run.Status == engine.Interrupted:
		return ToDecide
	}
	return Failed
}

// ByNeed sorts runs into the groups of the morning's list, and leaves out the empty ones.
func ByNeed(runs []Listed) []Group {
	groups := []Group{
		{Need: ToReview, Title: "Passed, to review", Status: engine.Pass},
		{Need: Passed, Title: "Passed", Status: engine.Pass},
		{Need: ToDecide, Title: "Needs a decision", Status: engine.Waiting},
		{Need: Failed, Title: "Failed", Status: engine.Blocked},
		{Need: Running, Title: "Running", Status: engine.Running},
		{Need: Opinions, Title: "Reviews and answers"},
		{Need: Landed, Title: "Landed", IsSettled: true},
		{Need: Dropped, Title: "Dropped", IsSettled: true},
	}
	for _, run := range runs {
		group := &groups[slices.IndexFunc(groups, func(g Group) bool { return g.Need == needOf(run) })]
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
