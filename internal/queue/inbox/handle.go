package inbox

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strings"

	"github.com/tau-run/tau-run/internal/base/document"
	"github.com/tau-run/tau-run/internal/base/problem"
	"github.com/tau-run/tau-run/internal/queue"
	"github.com/tau-run/tau-run/internal/queue/backlog"
	"github.com/tau-run/tau-run/pkg/contract"
	"github.com/tau-run/tau-run/pkg/runner"
	"github.com/tau-run/tau-run/pkg/runner/budget"
	"github.com/tau-run/tau-run/pkg/runner/engine"
	"github.com/tau-run/tau-run/pkg/runner/receipt"
	"github.com/tau-run/tau-run/pkg/runner/store"
)

// maxReads stops a file that takes the watcher down from doing so at every restart. It leaves room for kills that have another cause.
const maxReads = 5

// Outcome is where an entry was filed, and why.
type Outcome struct {
	Entry       string               `json:"entry"`
	Tray        string               `json:"tray"`
	Path        string               `json:"path"`
	RunID       string               `json:"run_id,omitempty"`
	Receipt     *receipt.Receipt     `json:"-"`
	Diagnostics contract.Diagnostics `json:"diagnostics,omitempty"`
}

// handle takes a claim as far as it can go now. Its error is queue.ErrLater if the claim stays on the todo list through no fault.
func (w *Watcher) handle(ctx context.Context, c *claim) (*Outcome, error) {
	if err := c.relink(); err != nil {
		return nil, err
	}
	if c.Batch != "" {
		return w.submitBatch(c)
	}
	if c.RunDir != "" && !store.AwaitIdle(c.RunDir) {
		return nil, queue.ErrLater
	}
	if c.job().HasStarted() {
		r, err := queue.Dispatcher{Runner: w.Runner}.Continue(ctx, c.RunDir, queue.Own, runner.Resume{})
		return w.conclude(ctx, c, r, err)
	}
	if c.Filed != "" && (c.RunDir == "" || filepath.Dir(c.Filed) == Rejected || store.Head(c.RunDir) == "") {
		return nil, os.RemoveAll(c.todo())
	}
	return w.begin(ctx, c)
}

// begin reads an entry that has no run yet, and does what it asks for.
func (w *Watcher) begin(ctx context.Context, c *claim) (*Outcome, error) {
	if !c.isNew {
		if c.Reads >= maxReads {
			why := "the watcher stopped each time it read this entry"
			return w.reject(c, refusal(c, problem.New(problem.Invalid, "entry_unreadable", "make it smaller or simpler", "%s", why)))
		}
		c.Reads++
		if err := c.save(); err != nil {
			return nil, err
		}
	}
	d, options := w.Inbox.parse(c.Name, c.entry(), c.Submitted, w.Runner.ContractOptions())
	if isDecision(d) {
		return w.decide(ctx, c, d)
	}
	switch asked, err := backlogOf(c); {
	case err != nil:
		return w.reject(c, refusalOf(c, err))
	case asked != nil:
		return w.makeBatch(ctx, c, d, options, asked)
	}
	read, found := contract.FromDocument(d, options)
	if read == nil {
		return w.rejectRow(ctx, c, found)
	}
	c.Reads = 0
	r, err := w.startRun(ctx, c, read)
	if skipped, isSkipped := errors.AsType[backlog.Skipped](err); isSkipped && !problem.IsFull(skipped.Err) {
		return w.rejectRow(ctx, c, skipped.Err)
	}
	if errors.Is(err, queue.ErrLater) {
		return nil, cmp.Or(c.save(), err)
	}
	return w.conclude(ctx, c, r, err)
}

func (w *Watcher) startRun(ctx context.Context, c *claim, read *contract.Contract) (*receipt.Receipt, error) {
	start := runner.Start{NotifyAt: c.todo(), Submitted: c.submittedAt()}
	save := func(job queue.Job) error {
		c.RunDir = job.Dir
		c.Earlier = job.Earlier
		return c.save()
	}
	b, err := w.batchOf(c.Submitted)
	if err != nil {
		return nil, backlog.Skipped{Err: err}
	}
	if b != nil {
		return b.Start(ctx, w.Runner, c.Submitted.Row, read, start, save)
	}
	return queue.Dispatcher{Runner: w.Runner}.Start(ctx, read, start, save)
}

// rejectRow is reject that also tells the entry's batch, if it has one.
func (w *Watcher) rejectRow(ctx context.Context, c *claim, why error) (*Outcome, error) {
	if b, err := w.batchOf(c.Submitted); err == nil && b != nil {
		if err := b.Skip(c.Submitted.Row, why); err != nil {
			return nil, err
		}
	}
	outcome, err := w.reject(c, refusalOf(c, why))
	if err != nil {
		return outcome, err
	}
	return outcome, w.tellOfRow(ctx, c)
}

func refusalOf(c *claim, err error) contract.Diagnostics {
	if found, isInvalid := errors.AsType[contract.Diagnostics](err); isInvalid {
		return found
	}
	return refusal(c, problem.Of(err))
}

func (w *Watcher) conclude(ctx context.Context, c *claim, r *receipt.Receipt, err error) (*Outcome, error) {
	if err != nil {
		switch p := problem.Of(err); {
		case ctx.Err() != nil || errors.Is(err, queue.ErrLater):
			return nil, queue.ErrLater
		case p.Code == store.Damaged || c.RunDir != "" && !c.job().HasStarted() && p.Code != "disk_full":
			return w.reject(c, refusal(c, p))
		}
		return nil, err
	}
	tray := map[engine.Status]string{
		engine.Pass:      Done,
		engine.Waiting:   Waiting,
		engine.Blocked:   Blocked,
		engine.Cancelled: Blocked,
	}[r.Status]
	if tray == "" {
		return nil, queue.ErrLater
	}
	c.freeJob()
	outcome := &Outcome{Entry: c.Name, Tray: tray, RunID: r.RunID, Receipt: r}
	if outcome.Path, err = c.fileWithReceipt(tray, r); err != nil {
		return nil, err
	}
	if err := w.tellOfRow(ctx, c); err != nil {
		return outcome, err
	}
	if r.Has(budget.DailyExceeded) {
		return outcome, queue.ErrLater
	}
	// A decision that came while the entry was being filed has found the claim on the todo list already.
	err = os.Remove(c.todo())
	if store.HasMovedOn(c.RunDir, r) {
		err = c.markTodo()
	}
	return outcome, err
}

func refusal(c *claim, p *problem.Problem) contract.Diagnostics {
	return contract.Diagnostics{{
		File:       c.Name,
		Line:       1,
		Code:       p.Code,
		Severity:   document.SeverityError,
		Message:    p.Message,
		Suggestion: p.Next,
	}}
}

func (w *Watcher) reject(c *claim, found contract.Diagnostics) (*Outcome, error) {
	for i := range found {
		if rest, inside := strings.CutPrefix(found[i].File, c.entry()); inside {
			found[i].File = c.Name + rest
		}
	}
	report, err := json.MarshalIndent(map[string]any{"ok": false, "diagnostics": found}, "", "  ")
	if err != nil {
		return nil, err
	}
	outcome := &Outcome{Entry: c.Name, Tray: Rejected, Diagnostics: found}
	if outcome.Path, err = c.file(Rejected, diagnosticsSuffix, append(report, '\n')); err != nil {
		return nil, err
	}
	return outcome, os.Remove(c.todo())
}

func (w *Watcher) decide(ctx context.Context, c *claim, d *document.Document) (*Outcome, error) {
	var asked decision
	d.Decode(d.Root, &asked)
	if d.Diagnostics.HasErrors() {
		return w.reject(c, d.Diagnostics)
	}
	var r *receipt.Receipt
	dir, err := w.Runner.Store.Find(asked.Run)
	if err == nil {
		r, err = w.Runner.Steer(ctx, dir, store.Request{
			ID:      c.id,
			Action:  store.Action(asked.Decision),
			Node:    asked.Node,
			By:      cmp.Or(asked.By, "the inbox file "+c.Name),
			Reason:  asked.Reason,
			Binding: asked.Binding,
		})
	}
	if err != nil && problem.Of(err).Exit == problem.Invalid {
		return w.reject(c, refusal(c, problem.Of(err)))
	} else if err != nil {
		return nil, err
	}
	outcome := &Outcome{Entry: c.Name, Tray: Done, RunID: r.RunID}
	if outcome.Path, err = c.fileWithReceipt(Done, r); err != nil {
		return nil, err
	}
	return outcome, os.Remove(c.todo())
}
