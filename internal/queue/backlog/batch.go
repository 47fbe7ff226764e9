package backlog

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/tau-run/tau-run/internal/base/document"
	"github.com/tau-run/tau-run/internal/base/durable"
	"github.com/tau-run/tau-run/internal/base/git"
	"github.com/tau-run/tau-run/internal/base/home"
	"github.com/tau-run/tau-run/internal/base/problem"
	"github.com/tau-run/tau-run/pkg/contract"
	"github.com/tau-run/tau-run/pkg/runner/budget"
	"github.com/tau-run/tau-run/pkg/runner/store"
)

// Terms hold for a batch as a whole.
type Terms struct {
	Until     contract.Deadline `json:"until,omitempty"`
	BudgetUSD float64           `json:"budget_usd,omitempty"`
	// Land lands the rows that have passed once the batch has stopped.
	Land bool `json:"land,omitempty"`
}

// Check refuses terms that could not be kept.
func (t Terms) Check() error {
	if t.Until != "" && t.Until.From(time.Now()).IsZero() {
		const next = "give a duration such as 8h, a time such as 07:00, or an RFC 3339 time"
		return problem.New(problem.Invalid, "usage", next, "cannot use %.40q as a deadline", t.Until)
	}
	if !(t.BudgetUSD >= 0) {
		return problem.New(problem.Invalid, "usage", "give it in dollars, as in --budget 20", "a budget cannot be %g", t.BudgetUSD)
	}
	return nil
}

// Batch is a plan that is being worked through. Its folder has the plan, this state, and a record for each row that has had its turn.
type Batch struct {
	ID    string `json:"id"`
	Count int    `json:"rows"`
	Terms Terms  `json:"terms"`
	// Submitted is what deadlines count from.
	Submitted time.Time `json:"submitted"`
	// Branches has the branch that each target had checked out at first. All rows start from that, whatever is checked out later.
	Branches map[string]string `json:"branches,omitempty"`
	// Staged is set once all its rows are on their way to an inbox.
	Staged bool `json:"staged,omitempty"`
	// Reported is set once its digest has been sent, and until it is taken up again.
	Reported bool `json:"reported,omitempty"`

	home home.Home
}

func (b *Batch) path(parts ...string) string {
	return filepath.Join(b.home.Path("batches", b.ID), filepath.Join(parts...))
}

// Save makes the state durable.
func (b *Batch) Save() error { return durable.WriteJSON(b.path("batch.json"), b) }

func readJSON(path string, into any) error {
	text, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	return document.UnmarshalJSON(text, into)
}

// Open reads the state of a batch.
func Open(h home.Home, id string) (*Batch, error) {
	b := &Batch{ID: id, home: h}
	return b, readJSON(b.path("batch.json"), b)
}

// Plan reads the batch's plan.
func (b *Batch) Plan() (*Plan, error) {
	p := &Plan{}
	return p, readJSON(b.path("plan.json"), p)
}

// Create stores a new batch. key ends its id.
func Create(ctx context.Context, h home.Home, p *Plan, terms Terms, key string, submitted time.Time) (*Batch, error) {
	if _, err := h.Make("batches"); err != nil {
		return nil, err
	}
	stamp := time.Now().UTC().Format("20060102T150405.000Z")
	b := &Batch{
		ID:        fmt.Sprintf("%s-%s-%s", cmp.Or(store.Slug(p.DagID), "batch"), strings.Replace(stamp, ".", "", 1), key),
		Count:     len(p.Rows),
		Submitted: submitted,
		home:      h,
		Branches:  map[string]string{},
	}
	for _, path := range p.Targets {
		// A target that cannot be opened is each row's own error.
		if repo, err := git.Open(ctx, path); err == nil {
			b.Branches[path] = repo.BranchOf(ctx, "HEAD")
		}
	}
	if err := durable.PutJSON(b.path("plan.json"), p); err != nil {
		return nil, err
	}
	if err := b.setTerms(terms); err != nil {
		return nil, err
	}
	return b, durable.Sync(h.Path("batches"))
}

func (b *Batch) setTerms(terms Terms) error {
	b.Terms = terms
	if err := budget.NewBatch(b.home, b.ID).SetLimit(terms.BudgetUSD); err != nil {
		return err
	}
	return b.Save()
}

// List returns the batches of a home, the latest first.
func List(h home.Home) (all []*Batch) {
	entries, _ := os.ReadDir(h.Path("batches")) // There may be none.
	for _, entry := range entries {
		// One without its state was never begun.
		if b, err := Open(h, entry.Name()); err == nil {
			all = append(all, b)
		}
	}
	slices.SortFunc(all, func(a, b *Batch) int { return b.Submitted.Compare(a.Submitted) })
	return all
}

// Find returns the batch with an id, or the latest whose id starts or ends with ref. "last" is the latest of all.
func Find(h home.Home, ref string) (*Batch, error) {
	for _, b := range List(h) {
		if ref == "last" || ref != "" && strings.HasPrefix(b.ID, ref) || strings.HasSuffix(b.ID, "-"+ref) {
			return b, nil
		}
	}
	return nil, problem.New(problem.Invalid, "batch_not_found", "tau-run status", "there is no batch %q", ref)
}

// Lock waits until no other process reports on the batch or takes it up, and reads its state again.
func (b *Batch) Lock() (unlock func(), err error) {
	lock := flock.New(b.path("lock"))
	if err := lock.Lock(); err != nil {
		return nil, err
	}
	current, err := Open(b.home, b.ID)
	if err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	*b = *current
	return func() { _ = lock.Close() }, nil
}

// RemoveIfEmpty removes a batch that has stopped, and none of whose runs is left.
func (b *Batch) RemoveIfEmpty() error {
	if !b.Reported {
		return nil
	}
	for number := 1; number <= b.Count; number++ {
		if stored, err := b.record(number); err != nil || stored.RunDir != "" && !isGone(stored.RunDir) {
			return err
		}
	}
	return os.RemoveAll(b.path())
}

// Deadline is the zero time if there is none.
func (b *Batch) Deadline() time.Time { return b.Terms.Until.From(b.Submitted.Local()) }
