// Package attempt makes one attempt of one node: a spec goes in, and a result comes out.
// It cannot reach the engine's state or the journal.
package attempt

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/tau-run/tau-run/internal/base/durable"
	"github.com/tau-run/tau-run/pkg/executor"
	"github.com/tau-run/tau-run/pkg/runner/engine"
	"github.com/tau-run/tau-run/pkg/runner/guard"
	"github.com/tau-run/tau-run/pkg/runner/workspace"
)

const (
	detailBytes  = workspace.DetailBytes
	summaryRunes = 2000
)

// Attempt joins the parts that make an attempt. It is for one goroutine.
type Attempt struct {
	*frame
	executor *execution
	change   *change
	checks   *checks
}

// frame is what all the parts of an attempt work from.
type frame struct {
	Spec
	site *Site
	loop Loop
	// root holds the attempt's workspaces.
	root string
	// files has the attempt's mask too, which grows with the secrets of its config.
	files      *guard.Files
	workspaces *workspace.Source
}

func (f *frame) path(name string) string { return filepath.Join(f.site.Dir, f.Dir, name) }

func (f *frame) mask(text string) string { return f.files.Mask.String(text) }

func (f *frame) progress(message string) {
	if f.loop.Progress != nil {
		f.loop.Progress(f.mask(message))
	}
}

func (f *frame) makesChange() bool { return f.site.Repo != nil && f.Node.Mutates }

// New returns an attempt that has not started. It must be closed.
func New(site *Site, spec Spec, loop Loop) *Attempt {
	f := &frame{Spec: spec, site: site, loop: loop, root: site.Temp.FreshPath()}
	f.files = site.newFiles(spec.Dir)
	f.files.Confined = spec.Confined
	f.Order.Paths = executor.Paths{
		Run:       site.Dir,
		Work:      site.workDir(),
		Contract:  cmp.Or(site.contractDir, site.Contract.Bound.Dir),
		Artifacts: f.path(ArtifactsDir),
		WorkOrder: f.path(WorkOrderName),
	}
	change := &change{frame: f, onto: spec.Tip, graded: spec.Tip}
	return &Attempt{frame: f, executor: &execution{frame: f}, change: change, checks: &checks{frame: f, change: change}}
}

func (s *Site) newFiles(dir string) *guard.Files {
	return &guard.Files{RunDir: s.Dir, Dir: dir, Mask: s.Mask, MostBytes: s.Contract.Limits.MostEvidenceBytes()}
}

// enter gives the attempt its private folders.
func (a *Attempt) enter() (err error) {
	a.Order.Paths.Scratch, err = a.site.Temp.Take()
	a.files.Paths = a.Order.Paths
	a.workspaces = shell{a.frame}.newSource()
	needsRoot := a.site.Repo != nil || a.Away != nil || a.Confined || len(a.Node.Checks) > 0
	if err != nil || !needsRoot {
		return err
	}
	return os.Mkdir(a.root, 0o700)
}

// Close removes the attempt's private folders. What stays goes with the run's.
func (a *Attempt) Close() {
	a.change.closeWorkspace()
	if a.workspaces != nil {
		a.workspaces.Close()
	}
	_ = durable.RemoveAll(a.root)
	// A sandbox's grant would follow the folder to its next use.
	if a.Confined {
		_ = durable.RemoveAll(a.Order.Paths.Scratch)
		return
	}
	a.site.Temp.GiveBack(a.Order.Paths.Scratch)
}

// Run makes the attempt. An error means that it was called off, or that tau-run could not do its part.
func (a *Attempt) Run(ctx context.Context) (*engine.Result, error) {
	defer a.change.closeWorkspace() // The next attempt can then have its slot.
	result := &engine.Result{Confined: a.Confined && !a.Node.Traits.Governed}
	if result.Confined && a.Away == nil {
		result.Isolation = string(sandbox{a.frame}.isolation(workspace.Work))
	}
	if err := a.enter(); err != nil {
		return result, err
	}
	if a.Earlier != nil {
		return result, a.reuse(ctx, result)
	}
	err := guard.Apply(result, a.work(ctx, result))
	if result.Status != engine.Pass && ctx.Err() != nil {
		err = ctx.Err()
	}
	err = a.keepAll(ctx, result, err)
	if err == nil && result.Status != engine.Pass {
		err = a.explain(ctx, result)
	}
	result.Summary = fmt.Sprintf("%.*s", summaryRunes, a.mask(result.Summary))
	result.Detail = a.mask(result.Detail)
	return result, err
}

func (a *Attempt) work(ctx context.Context, result *engine.Result) error {
	result.Unclaimed = true
	if err := a.layOut(); err != nil {
		return err
	}
	if err := a.checks.baseline(ctx, result); err != nil {
		return err
	}
	if a.Node.Commit != "" {
		return a.gradeCommit(ctx, result)
	}
	if err := a.change.openWorkspace(ctx); err != nil {
		return err
	}
	said, err := a.executor.run(ctx, a.change.workspace, result)
	if err != nil {
		_, isExecutorsOwn := errors.AsType[*executor.Error](err)
		result.SeatFailed = a.OnFallback && isExecutorsOwn
		return err
	}
	if a.loop.BeforeGrading != nil {
		done := a.loop.BeforeGrading(ctx)
		defer done()
	}
	a.files.Paths = a.Order.Paths
	result.Unclaimed = false
	claim := guard.Claim{
		Contract: a.site.Contract,
		Node:     a.Node,
		Said:     said,
		Files:    a.files,
		Change:   func() error { return a.change.accept(ctx, result) },
		Checks:   func() error { return a.checks.run(ctx, result) },
		NoAlerts: a.NoAlerts,
		Result:   result,
	}
	err = claim.Accept()
	failedAtOnce := said.Status == executor.Fail && !said.ProviderLive && said.RetryAfterSeconds == 0
	result.SeatFailed = a.OnFallback && failedAtOnce && !result.Refused
	return err
}

// layOut makes the folder for artifacts, and gives the attempt what earlier nodes have left.
func (a *Attempt) layOut() error {
	if err := os.MkdirAll(a.Order.Paths.Artifacts, 0o700); err != nil {
		return err
	}
	if a.Refusal != nil {
		return a.Refusal
	}
	return a.Dependencies.addTo(a.frame)
}

// gradeCommit takes a commit that somebody else made for the node's change.
func (a *Attempt) gradeCommit(ctx context.Context, result *engine.Result) error {
	result.Status = engine.Pass
	result.Unclaimed = false
	if err := a.change.takeCommit(ctx, result); err != nil {
		return err
	}
	return a.checks.run(ctx, result)
}

// keepAll masks and keeps what the node left, however the attempt has ended. It returns the first error.
func (a *Attempt) keepAll(ctx context.Context, result *engine.Result, err error) error {
	left, _ := a.files.Seal() // A refusal has been dealt with, or comes after another.
	if result.Evidence == nil {
		result.Evidence = left
	}
	if result.Status != engine.Pass && a.change.workspace != nil {
		a.change.workspace.Spoil()
	}
	if err == nil {
		err = a.keepChange(ctx, result)
	}
	if err != nil {
		a.change.keepUnfinished(context.WithoutCancel(ctx), result)
	}
	return errors.Join(err, a.files.Sync())
}

func (a *Attempt) keepChange(ctx context.Context, result *engine.Result) error {
	if a.loop.Breach == nil {
		return a.change.keep(ctx, result)
	}
	alert, err := a.loop.Breach(ctx)
	if err != nil {
		return err
	}
	if alert != nil {
		return guard.Apply(result, &guard.Refusal{Code: alert.Code, Message: alert.Message, Drift: true})
	}
	return a.change.keep(ctx, result)
}

// explain adds what a failed attempt printed, unless it was the machine that failed.
func (a *Attempt) explain(ctx context.Context, result *engine.Result) error {
	if err := a.site.machineFault(ctx, a.Name); err != nil {
		return err
	}
	printed := a.executor.printed()
	if result.Code == "command_failed" && printed != "" && result.Detail == "" {
		ending := workspace.Ending{Hint: sandbox{a.frame}.hint(a.executor.launch, printed)}
		result.Summary = ending.WithHint(result.Summary + ": " + guard.LastLine(printed))
	}
	if result.Detail == "" && len(result.Checks) == 0 {
		result.Detail = printed
	}
	result.Churn = !result.Drift && guard.IsChurn(a.site.Contract, a.Node, result, a.change.paths)
	return nil
}
