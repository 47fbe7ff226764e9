package inbox

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/tau-run/tau-run/internal/base/document"
	"github.com/tau-run/tau-run/internal/base/problem"
	"github.com/tau-run/tau-run/internal/queue/backlog"
	"github.com/tau-run/tau-run/internal/queue/backlog/rows"
	"github.com/tau-run/tau-run/pkg/contract"
	"github.com/tau-run/tau-run/pkg/runner/store"
)

// batchSuffix ends what is put beside an entry that has become a batch.
const batchSuffix = ".batch.json"

// Backlog asks the watcher to make a batch of an entry.
type Backlog struct {
	// Path is "" for a batch of one run.
	Path  string        `json:"path,omitempty"`
	Terms backlog.Terms `json:"terms"`
}

// SubmitRows puts an entry in the inbox for each row of a batch, once however often it is called, and returns their paths.
// The entries are named after name.
func (in Inbox) SubmitRows(b *backlog.Batch, p *backlog.Plan, name string) (paths []string, err error) {
	keyOf := func(row backlog.Row) string { return fmt.Sprint(b.ID, "-", row.Number) }
	for _, row := range p.Rows {
		wasSkipped, err := b.Reopen(row)
		if err == nil && (wasSkipped || !b.Staged) {
			err = in.stage(keyOf(row), p.Raw, submissionOfRow(b, p, row))
		}
		if err != nil {
			return nil, err
		}
	}
	b.Staged = true
	if err := b.Save(); err != nil {
		return nil, err
	}
	paths = []string{}
	for _, row := range p.Rows {
		path, err := in.Release(keyOf(row), nameOfRow(name, row, b.Count))
		if err != nil {
			return paths, err
		}
		if path != "" {
			paths = append(paths, path)
		}
	}
	return paths, nil
}

func submissionOfRow(b *backlog.Batch, p *backlog.Plan, row backlog.Row) submission {
	return submission{
		Dir:    p.Reading.Dir,
		Origin: p.Reading.Origin,
		Source: p.Reading.Source,
		Vars:   p.VarsOf(row),
		At:     b.Submitted,
		Batch:  b.ID,
		Row:    backlog.Row{Number: row.Number, ID: row.ID, After: row.After, Ticket: row.Ticket},
	}
}

func nameOfRow(name string, row backlog.Row, count int) string {
	extension := filepath.Ext(name)
	numbered := fmt.Sprintf("%.100s-%0*d-%s", strings.TrimSuffix(name, extension), len(strconv.Itoa(count)), row.Number, store.Slug(row.ID))
	return strings.TrimSuffix(numbered, "-") + extension
}

// backlogOf returns what a claim asks to be made a batch of, or nil.
func backlogOf(c *claim) (*Backlog, error) {
	if c.Submitted != nil {
		return c.Submitted.Backlog, nil
	}
	entries, _ := os.ReadDir(c.entry()) // A plain file has none.
	var found *Backlog
	for _, entry := range entries {
		name := entry.Name()
		if !strings.EqualFold(strings.TrimSuffix(name, filepath.Ext(name)), "backlog") || temporaryName.MatchString(name) {
			continue
		}
		if found != nil {
			return nil, problem.New(
				problem.Invalid,
				"ambiguous_folder",
				"keep one of them",
				"the folder has both %s and %s",
				filepath.Base(found.Path),
				name,
			)
		}
		if !entry.Type().IsRegular() && !entry.IsDir() {
			return nil, problem.New(problem.Invalid, "file_unreadable", "put a copy there", "%s is not a regular file", name)
		}
		found = &Backlog{Path: filepath.Join(c.entry(), name)}
	}
	return found, nil
}

// makeBatch checks an entry with all its rows, and stores them as a batch.
func (w *Watcher) makeBatch(ctx context.Context, c *claim, d *document.Document, options contract.Options, asked *Backlog) (*Outcome, error) {
	options.Capped = asked.Terms.BudgetUSD > 0
	all := []rows.Row{{}}
	var err error
	if asked.Path != "" {
		all, err = rows.Read(asked.Path, nil)
	}
	var plan *backlog.Plan
	var found contract.Diagnostics
	if err == nil {
		plan, found, err = backlog.Check(d, options, all, nil)
	}
	if err != nil {
		found = refusalOf(c, err)
	}
	if plan == nil {
		return w.reject(c, found)
	}
	b, err := backlog.Create(ctx, w.Runner.Home, plan, asked.Terms, c.id, c.submittedAt())
	if err != nil {
		return nil, err
	}
	c.Batch = b.ID
	if err := c.save(); err != nil {
		return nil, err
	}
	return w.submitBatch(c)
}

// submitBatch files an entry that has become a batch, and submits its rows. It may be repeated after a crash.
func (w *Watcher) submitBatch(c *claim) (*Outcome, error) {
	b, err := backlog.Open(w.Runner.Home, c.Batch)
	if err != nil {
		return nil, err
	}
	plan, err := b.Plan()
	if err != nil {
		return nil, err
	}
	outcome := &Outcome{Entry: c.Name, Tray: Done}
	outcome.Path, err = c.file(Done, batchSuffix, append(contract.JSON(map[string]any{"batch": b.ID, "rows": b.Count}), '\n'))
	if err != nil {
		return nil, err
	}
	name := filepath.Base(c.Name)
	if c.Submitted == nil {
		// It is a folder, whose files are now where it was filed.
		plan.Reading.Dir = w.Inbox.path(outcome.Path)
		plan.Reading.Source = ""
		name += filepath.Ext(plan.Path)
	}
	if _, err := w.Inbox.SubmitRows(b, plan, name); err != nil {
		return nil, err
	}
	return outcome, os.Remove(c.todo())
}

// batchOf returns nil for an entry that is no row.
func (w *Watcher) batchOf(s *submission) (*backlog.Batch, error) {
	if s == nil || s.Batch == "" {
		return nil, nil
	}
	return backlog.Open(w.Runner.Home, s.Batch)
}

// isHeldBack reports whether an entry is a row that comes after one which is still to finish.
func (w *Watcher) isHeldBack(s *submission) bool {
	if s == nil || len(s.Row.After) == 0 {
		return false
	}
	b, err := w.batchOf(s)
	return err == nil && !b.IsDue(s.Row)
}

// tellOfRow is called once a claim has been filed, and before it leaves the todo list.
func (w *Watcher) tellOfRow(ctx context.Context, c *claim) error {
	b, err := w.batchOf(c.Submitted)
	if err != nil || b == nil || w.RowFiled == nil {
		return nil //nolint:nilerr // A batch that has been removed has nobody to report to.
	}
	return w.RowFiled(ctx, b)
}
