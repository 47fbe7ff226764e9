package view

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/tau-run/tau-run/internal/ask/panel"
	"github.com/tau-run/tau-run/pkg/contract"
	"github.com/tau-run/tau-run/pkg/runner/engine"
	"github.com/tau-run/tau-run/pkg/runner/receipt"
	"github.com/tau-run/tau-run/pkg/runner/store"
)

const (
	// Beyond this many runs, only those that have not ended are listed.
	mostRows = 500
	// Outside a stored batch, runs of one contract with variables count as one while each starts within this of the last.
	batchGap = 6 * time.Hour
)

// Row is one run in a list.
type Row struct {
	Name    string          `json:"name"`
	DagID   string          `json:"dag_id"`
	Goal    string          `json:"goal"`
	Status  engine.Status   `json:"status"`
	Vars    string          `json:"vars"`
	Started time.Time       `json:"started"`
	Cost    *float64        `json:"cost_usd"`
	Alerts  []receipt.Alert `json:"alerts"`
	// Batch is shared by the runs of one batch, and Nonce by those of one question to a panel.
	Batch string `json:"batch"`
	Nonce string `json:"nonce"`

	version, contract string
	lane              *panel.Lane
}

// Rows lists a home's runs again and again, and reads only those that have changed. It is for one goroutine.
type Rows struct {
	Store store.Store

	known map[string]Row
}

// List returns the rows, the latest first, and how many runs there are.
func (r *Rows) List() (rows []Row, total int, err error) {
	entries, err := r.Store.List("")
	rows = []Row{}
	for i, entry := range entries {
		if i >= mostRows && entry.SeemsOver() {
			continue
		}
		if row, hasStarted := r.row(entry); hasStarted {
			rows = append(rows, row)
		}
	}
	slices.SortStableFunc(rows, func(a, b Row) int { return b.Started.Compare(a.Started) })
	markBatches(rows)
	return rows, len(entries), err
}

func (r *Rows) row(entry store.Entry) (row Row, hasStarted bool) {
	version := store.Version(entry.Dir)
	if known := r.known[entry.Dir]; known.version == version {
		return known, true
	}
	run := openListed(entry)
	if run == nil {
		return row, false
	}
	seen := run.Receipt
	row = Row{
		Name:    entry.Name,
		DagID:   cmp.Or(seen.DagID, entry.Name),
		Goal:    fmt.Sprintf("%.2000s", seen.Goal),
		Status:  seen.Status,
		Started: seen.StartedAt,
		Cost:    seen.Usage.CostUSD,
		Alerts:  seen.Alerts[:min(len(seen.Alerts), 1)],
		version: version,
	}
	if run.State != nil {
		row.Nonce, row.lane = panel.Recall(seen, run.State)
	}
	if seen.Row != nil {
		row.Batch = seen.Row.Batch
	} else if len(seen.Vars) > 0 {
		row.contract = seen.ContractSHA256
	}
	if len(seen.Vars) > 0 {
		row.Vars = fmt.Sprintf("%.200s", contract.JSON(seen.Vars))
	}
	if r.known == nil {
		r.known = map[string]Row{}
	}
	r.known[entry.Dir] = row
	return row, true
}

func markBatches(rows []Row) {
	later := map[string]*Row{}
	for i := range rows {
		row := &rows[i]
		if row.contract == "" {
			continue
		}
		row.Batch = row.Name
		if next := later[row.contract]; next != nil && next.Started.Sub(row.Started) < batchGap {
			row.Batch = next.Batch
		}
		later[row.contract] = row
	}
}

// Answer is one seat's reply to a panel's question.
type Answer struct {
	Run    Row         `json:"run"`
	Lane   *panel.Lane `json:"lane"`
	Answer string      `json:"answer"`
}

// Answers gives the replies to one question, in no order of merit.
func (r *Rows) Answers(nonce string) ([]Answer, error) {
	rows, _, err := r.List()
	slices.SortFunc(rows, func(a, b Row) int { return cmp.Compare(a.DagID, b.DagID) })
	answers := []Answer{}
	for _, row := range rows {
		if row.lane != nil && row.Nonce == nonce {
			answers = append(answers, Answer{row, row.lane, row.lane.Answer})
		}
	}
	return answers, err
}
