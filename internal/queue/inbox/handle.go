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
	"github.com/tau-run/tau-run/pkg/contract"
	"github.com/tau-run/tau-run/pkg/runner"
	"github.com/tau-run/tau-run/pkg/runner/engine"
	"github.com/tau-run/tau-run/pkg/runner/journal"
	"github.com/tau-run/tau-run/pkg/runner/receipt"
)

// maxReads stops a file that takes the watcher down from doing so at every restart.
const maxReads = 3

// Outcome is where an entry was filed, and why.
type Outcome struct {
	Entry       string               `json:"entry"`
	Tray        string               `json:"tray"`
	Path        string               `json:"path"`
	RunID       string               `json:"run_id,omitempty"`
	Receipt     *receipt.Receipt     `json:"-"`
	Diagnostics contract.Diagnostics `json:"diagnostics,omitempty"`
}

// errLater leaves a claim on the todo list, and is no fault.
var errLater = errors.New("later")

// handle takes a claim as far as it can go now.
func (w *Watcher) handle(ctx context.Context, c *claim) (*Outcome, error) {
	if err := c.relink(); err != nil {
		return nil, err
	}
	if c.RunDir != "" && !runner.AwaitIdle(c.RunDir) {
		return nil, errLater
	}
	if c.RunDir != "" && head(c.RunDir) != c.Earlier {
		return w.carryOn(ctx, c)
	}
	if tray := filepath.Dir(c.Filed); c.Filed != "" && (c.RunDir == "" || tray == Rejected || head(c.RunDir) == "") {
		return nil, os.RemoveAll(c.todo())
	}
	if c.Reads++; c.Reads > maxReads {
		return w.reject(c, refusal(c, problem.New(problem.Invalid, "entry_unreadable", "make it smaller or simpler", "the watcher stopped each time it read this entry")))
	}
	if err := c.save(); err != nil {
		return nil, err
	}
	d, options := w.Inbox.parse(c.Name, c.entry(), c.Submitted, w.Runner.Options())
	if isDecision(d) {
		return w.decide(ctx, c, d)
	}
	read, found := contract.FromDocument(d, options)
	if read == nil {
		return w.reject(c, found)
	}
	dir, err := w.Runner.Reserve(read)
	if err != nil {
		return nil, err
	}
	if c.RunDir, c.Reads, c.Earlier = dir, 0, head(dir); runner.Alive(dir) {
		c.RunDir = "" // a generic spec's run, in other hands for now
		return nil, cmp.Or(c.save(), errLater)
	}
	if err := c.save(); err != nil {
		return nil, err
	}
	r, err := w.Runner.Run(ctx, read, runner.Start{Dir: dir, Doorbell: c.todo()})
	return w.conclude(ctx, c, r, err)
}

// head identifies the journal in dir, and is "" if no run has started there.
func head(dir string) string {
	last, err := journal.Read(filepath.Join(dir, journal.Name), func(engine.Event, journal.Head) error { return nil })
	if _, damaged := errors.AsType[*journal.DamageError](err); damaged {
		return "damaged"
	}
	return last.Hash
}

// carryOn resumes a run that can go on without a person, and otherwise files it as it stands.
func (w *Watcher) carryOn(ctx context.Context, c *claim) (*Outcome, error) {
	r, _, err := runner.Inspect(c.RunDir)
	if err == nil && r.Has(runner.DailyBudgetExceeded) && w.Runner.Settings.Budget.USDPerDay > 0 {
		if spent, err := w.Runner.SpentToday(); err != nil || spent >= w.Runner.Settings.Budget.USDPerDay {
			return nil, cmp.Or(err, errLater)
		}
	}
	if err == nil && r.Status == engine.Running {
		return nil, errLater
	}
	if err == nil && (r.Status == engine.Interrupted || r.Has(engine.ReadyToResume) || r.Has(runner.DailyBudgetExceeded) || r.Signature == "") {
		r, err = w.Runner.Resume(ctx, c.RunDir, runner.Resume{})
	}
	return w.conclude(ctx, c, r, err)
}

func (w *Watcher) conclude(ctx context.Context, c *claim, r *receipt.Receipt, err error) (*Outcome, error) {
	if err != nil {
		switch p := problem.Of(err); {
		case ctx.Err() != nil || p.Code == runner.RunActive:
			return nil, errLater
		case p.Code == "journal_damaged" || head(c.RunDir) == c.Earlier && p.Code != "disk_full":
			return w.reject(c, refusal(c, p))
		}
		return nil, err
	}
	tray := map[string]string{engine.Pass: Done, engine.Waiting: Waiting, engine.Blocked: Blocked, engine.Cancelled: Blocked}[r.Status]
	if tray == "" {
		return nil, errLater
	}
	outcome := &Outcome{Entry: c.Name, Tray: tray, RunID: r.RunID, Receipt: r}
	if outcome.Path, err = c.file(tray, receiptSuffix, r.Text()); err != nil {
		return nil, err
	}
	if r.Has(runner.DailyBudgetExceeded) {
		return outcome, errLater
	}
	// A decision that came while the entry was being filed has found its bell rung already.
	err = os.Remove(c.todo())
	alive := runner.Alive(c.RunDir)
	if info, statErr := os.Stat(filepath.Join(c.RunDir, journal.Name)); alive || statErr == nil && info.Size() != r.Journal.Bytes {
		err = os.WriteFile(c.todo(), nil, 0o600)
	}
	return outcome, err
}

func refusal(c *claim, p *problem.Problem) contract.Diagnostics {
	return contract.Diagnostics{{File: c.Name, Line: 1, Code: p.Code, Severity: document.SeverityError, Message: p.Message, Suggestion: p.Next}}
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
	if d.Decode(d.Root, &asked); d.Diagnostics.HasErrors() {
		return w.reject(c, d.Diagnostics)
	}
	var r *receipt.Receipt
	dir, err := w.Runner.Home.FindRun(asked.Run)
	if err == nil {
		r, err = w.Runner.Steer(ctx, dir, runner.Request{
			ID: c.id, Action: asked.Decision, Node: asked.Node, By: cmp.Or(asked.By, "the inbox file "+c.Name), Reason: asked.Reason, Binding: asked.Binding,
		})
	}
	if err != nil && problem.Of(err).Exit == problem.Invalid {
		return w.reject(c, refusal(c, problem.Of(err)))
	} else if err != nil {
		return nil, err
	}
	outcome := &Outcome{Entry: c.Name, Tray: Done, RunID: r.RunID}
	if outcome.Path, err = c.file(Done, receiptSuffix, r.Text()); err != nil {
		return nil, err
	}
	return outcome, os.Remove(c.todo())
}
