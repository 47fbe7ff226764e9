package view

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/tau-run/tau-run/internal/base/problem"
	"github.com/tau-run/tau-run/pkg/runner/engine"
	"github.com/tau-run/tau-run/pkg/runner/receipt"
	"github.com/tau-run/tau-run/pkg/runner/store"
)

// latestRuns is how many runs are listed whether they have ended or not.
const latestRuns = 20

// List is some of a home's runs, the latest first.
type List struct {
	Receipts []*receipt.Receipt
	// Total counts all runs, listed or not.
	Total int
}

// Latest lists the latest runs and all that have not ended or, with since, those that changed within that time.
func Latest(runs store.Store, since time.Duration) (List, error) {
	entries, err := runs.List("")
	list := List{Receipts: []*receipt.Receipt{}, Total: len(entries)}
	for i, entry := range entries {
		isOld := since == 0 && i >= latestRuns && entry.SeemsOver()
		isQuiet := since > 0 && time.Since(entry.Changed) > since && !store.Alive(entry.Dir)
		if isOld || isQuiet {
			continue
		}
		if run := openListed(entry); run != nil {
			list.Receipts = append(list.Receipts, run.Receipt)
		}
	}
	return list, err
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

// Group is the runs that need the same from a person.
type Group struct {
	Title string
	// Status is the one that stands for the group.
	Status   engine.Status
	Receipts []*receipt.Receipt
}

// ByNeed sorts runs into the groups of the morning's list, and leaves out the empty ones.
func ByNeed(receipts []*receipt.Receipt) []Group {
	groups := []Group{
		{Title: "Passed", Status: engine.Pass},
		{Title: "Needs a decision", Status: engine.Waiting},
		{Title: "Failed", Status: engine.Blocked},
		{Title: "Running", Status: engine.Running},
	}
	alike := map[engine.Status]engine.Status{engine.Interrupted: engine.Waiting, engine.Cancelled: engine.Blocked}
	for _, r := range receipts {
		i := slices.IndexFunc(groups, func(g Group) bool { return g.Status == cmp.Or(alike[r.Status], r.Status) })
		groups[i].Receipts = append(groups[i].Receipts, r)
	}
	return slices.DeleteFunc(groups, func(g Group) bool { return len(g.Receipts) == 0 })
}
