package view

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/tau-run/tau-run/internal/ask/panel"
	"github.com/tau-run/tau-run/internal/base/parallel"
	"github.com/tau-run/tau-run/internal/landing/review"
	"github.com/tau-run/tau-run/pkg/runner/engine"
	"github.com/tau-run/tau-run/pkg/runner/receipt"
	"github.com/tau-run/tau-run/pkg/runner/store"
)

// Row is one run in a list.
type Row struct {
	// Name is "" for a row of a batch that has no run.
	Name   string        `json:"name"`
	DagID  string        `json:"dag_id"`
	Goal   string        `json:"goal"`
	Status engine.Status `json:"status"`
	Need   Need          `json:"need"`
	// Label is its place in a batch, and Values its variables.
	Label   string    `json:"label,omitempty"`
	Values  []string  `json:"values"`
	Started time.Time `json:"started"`
	Cost    *float64  `json:"cost_usd"`
	// Note says why it has not passed, or else what it has changed.
	Note string `json:"note,omitempty"`
	// Panel is set for a question to several seats, and names it for Rows.Panel.
	Panel string `json:"panel,omitempty"`

	// listed has a receipt without its nodes.
	listed Listed
	// version is store.Version, and changed when the journal grew.
	version string
	changed time.Time
	// words is all that a search looks at, in lower case.
	words string
	// A seat's run has a lane and a nonce. The run that holds a panel has a plan, and its rounds' nonces.
	lane   *panel.Lane
	nonce  string
	plan   *panel.Plan
	nonces []string
}

// Repo is the path of the run's target, or "".
func (row *Row) Repo() string {
	if row.listed.Target == nil {
		return ""
	}
	return row.listed.Target.Path
}

// Rows lists all of a home's runs again and again, and reads only those that have changed. It is safe for concurrent use.
type Rows struct {
	Store store.Store

	mu sync.Mutex
	// rows is the latest first. unread counts the older runs that the first look has yet to come to.
	rows   []Row
	unread int
	err    error
	// looking is closed when the look that is under way ends. It is nil if there is none.
	looking chan struct{}
	// begun is closed once there is something to show.
	begun chan struct{}
	// known is nil until the first look has ended.
	known map[string]*Row
}

// List looks at the runs again, and returns what is known when that has ended or patience has. The rows must not be changed.
func (r *Rows) List(patience time.Duration) (rows []Row, unread int, err error) {
	r.mu.Lock()
	if r.begun == nil {
		r.begun = make(chan struct{})
	}
	if r.looking == nil {
		r.looking = make(chan struct{})
		go r.look()
	}
	looking := r.looking
	r.mu.Unlock()
	select {
	case <-looking:
	case <-time.After(patience):
		<-r.begun
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.known == nil {
		return r.rows, max(r.unread, 1), nil
	}
	return r.rows, 0, r.err
}

// look outlives the request that started it. The first shows its rows as it goes, so that a large home is usable at once.
func (r *Rows) look() {
	const step = 200
	entries, err := r.Store.List("")
	isFirst := r.known == nil
	known := make(map[string]*Row, len(entries))
	rows := make([]Row, 0, len(entries))
	var standings review.Reader
	defer standings.Close()
	left := len(entries)
	begin := sync.OnceFunc(func() {
		if isFirst {
			close(r.begun)
		}
	})
	defer begin()
	read := r.reread
	kept := &index{}
	if isFirst {
		kept = openIndex(r.Store)
		read = kept.row
	}
	for some := range slices.Chunk(entries, step) {
		found := make([]*Row, len(some))
		parallel.Each(len(some), runtime.NumCPU(), func(i int) { found[i] = read(some[i]) })
		for i, row := range found {
			if row != nil {
				known[some[i].Dir] = row
				rows = append(rows, row.standing(&standings))
			}
		}
		left -= len(some)
		if isFirst {
			r.mu.Lock()
			r.rows = rows
			r.unread = left
			r.mu.Unlock()
			begin()
		}
	}
	kept.save()
	r.mu.Lock()
	defer r.mu.Unlock()
	r.known = known
	r.rows = rows
	r.err = err
	close(r.looking)
	r.looking = nil
}

// standing returns the row with what git now says of its change.
func (row Row) standing(standings *review.Reader) Row {
	row.listed.Review = standings.Of(context.Background(), row.listed.Receipt)
	row.Need = needOf(row.listed)
	if standing := row.listed.Review; standing != nil {
		row.Note = cmp.Or(standing.Note, row.Note)
	}
	return row
}

// reread is readRow for a run that the last look may have read.
func (r *Rows) reread(entry store.Entry) *Row {
	known := r.known[entry.Dir]
	if known != nil && known.listed.Signature != "" && known.changed.Equal(entry.Changed) {
		return known
	}
	if known != nil && known.version == store.Version(entry.Dir) {
		return known
	}
	return readRow(entry)
}

// readRow returns nil for a run that is not listed.
func readRow(entry store.Entry) *Row {
	version := store.Version(entry.Dir)
	run := openListed(entry)
	l := listed(run)
	if l == nil {
		return nil
	}
	row := rowOf(entry.Name, *l)
	row.version = version
	row.changed = entry.Changed
	if run.State != nil {
		row.nonce, row.lane = panel.Recall(run.Receipt, run.State)
		row.plan, row.nonces = panel.Held(run.State)
	}
	if row.plan != nil {
		row.Panel = row.Name
		row.listed.IsOpinion = true
		if outcome, _ := panel.OutcomeOf(run.Receipt); outcome != nil {
			first, _, _ := strings.Cut(outcome.Conclusion(row.plan.Mode), "\n")
			row.Note = strings.NewReplacer("# ", "", "**", "").Replace(first)
		}
	}
	return row
}

func rowOf(name string, l Listed) *Row {
	r := l.Receipt
	row := &Row{
		Name:    name,
		DagID:   cmp.Or(r.DagID, name),
		Goal:    fmt.Sprintf("%.300s", r.Goal),
		Status:  r.Status,
		Values:  valuesOf(r.Vars),
		Started: r.StartedAt,
		Cost:    r.Usage.CostUSD,
		Note:    noteOf(r),
		listed:  l,
	}
	// The goal is shown anyway.
	row.Values = slices.DeleteFunc(row.Values, func(value string) bool { return value == "task="+r.Goal })
	words := slices.Concat([]string{name, r.Goal, r.Verdict, r.Branch, row.Note, row.Repo()}, row.Values)
	for i, value := range row.Values {
		row.Values[i] = fmt.Sprintf("%.80s", value)
	}
	if r.Row != nil {
		row.Label = cmp.Or(r.Row.ID, fmt.Sprint("row ", r.Row.Number))
		words = append(words, row.Label, r.Row.Batch)
	}
	row.words = strings.ToLower(strings.Join(words, "\n"))
	row.listed.Receipt = &receipt.Receipt{
		OK:             r.OK,
		Status:         r.Status,
		RunID:          r.RunID,
		RunDir:         r.RunDir,
		ContractSHA256: r.ContractSHA256,
		Row:            r.Row,
		Revises:        r.Revises,
		Branch:         r.Branch,
		Target:         r.Target,
		Signature:      r.Signature,
	}
	return row
}

func noteOf(r *receipt.Receipt) string {
	switch {
	case len(r.Alerts) > 0:
		return fmt.Sprintf("%.300s", r.Reason())
	case !r.HasChange():
		return ""
	}
	size := r.Target.Diffstat
	note := fmt.Sprintf("+%d −%d", size.Insertions, size.Deletions)
	if r.Tests != nil {
		note += " · " + receipt.Summarise(r.Tests)
	}
	return note
}

func valuesOf(vars map[string]any) []string {
	values := []string{}
	for _, name := range slices.Sorted(maps.Keys(vars)) {
		values = append(values, name+"="+asText(vars[name], ""))
	}
	return values
}
