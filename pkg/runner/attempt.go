package runner

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/tau-run/tau-run/internal/base/config"
	"github.com/tau-run/tau-run/internal/base/logs"
	"github.com/tau-run/tau-run/internal/base/secret"
	"github.com/tau-run/tau-run/pkg/contract"
	"github.com/tau-run/tau-run/pkg/executor"
	"github.com/tau-run/tau-run/pkg/runner/engine"
	"github.com/tau-run/tau-run/pkg/runner/grade"
	"github.com/tau-run/tau-run/pkg/runner/guard"
	"github.com/tau-run/tau-run/pkg/runner/host"
	"github.com/tau-run/tau-run/pkg/runner/workspace"
)

// An attempt's logs, in its folder.
const (
	StdoutName = "stdout.log"
	StderrName = "stderr.log"
	SetupName  = "setup.log"
)

const (
	detailBytes   = workspace.DetailBytes
	summaryRunes  = 2000
	maxClaimBytes = 16 << 20
	// A command that fails with less room than this has probably failed for lack of it.
	fullDiskBytes = 256 << 10
)

var (
	errTimedOut    = errors.New("timed out")
	errCostUnknown = &guard.Refusal{Code: "price_unknown", Final: true,
		Message: "it used tokens at an unknown price under a money cap: give its seat or executor a price in the settings"}
)

// job is one attempt, on a goroutine of its own. It leaves the engine's state alone.
type job struct {
	*session
	attempt *engine.Attempt
	node    *contract.Node
	name    string
	seat    config.Seat
	order   executor.Order
	deps    *dependencies
	// base is the tip at the node's first visit.
	base               string
	confined, noAlerts bool
	// refusal is a fault found while the order was made.
	refusal error
	started time.Time
	// remote is set for a node with a queue, and usedBefore for an attempt that attaches.
	remote     *executor.Remote
	usedBefore []engine.Usage
	// earlier is the parent run's attempt that stands for this one.
	earlier *engine.Attempt
	// onto is the commit that the change is put on, and firstChange is set if the node has made none before.
	onto                string
	landed, firstChange bool

	// recorded is closed once the attempt's start is durable. The jobs of an audit or a worker have none.
	recorded chan struct{}
	ctx      context.Context
	mask     secret.Masker
	// root holds the job's worktrees and scratch folders.
	root        string
	files       *guard.Files
	stopCommand context.CancelCauseFunc
	unpriced    bool
	stdout      logs.File
	stderr      logs.File

	workspaces *workspace.Source
	// workspace is the node's own. It is nil for an unconfined node without a target, and once its change is being graded.
	workspace *workspace.Workspace
	grades    *grade.Grader
	// change is what the node did to its workspace, and changed names its files.
	change   *workspace.Change
	changed  []string
	measured bool
	// calledOff is set once the attempt has been stopped, and only its work is being kept.
	calledOff bool
	// own is what the node's own commands run with.
	own furnished
	// graded is the commit that the checks run on.
	graded string
}

func (j *job) update(status, summary string) Update {
	return Update{RunID: j.order.RunID, Task: j.name, Attempt: j.attempt.Number, Status: status, Summary: summary, Elapsed: time.Since(j.started)}
}

func (j *job) awaitRecord() error {
	if j.recorded != nil {
		select {
		case <-j.recorded:
		case <-j.ctx.Done():
		}
	}
	return j.ctx.Err()
}

// run makes the attempt. An error means that it was called off, or that the runner could not do its part.
func (j *job) run(ctx context.Context) (*engine.Result, error) {
	result := &engine.Result{Confined: j.confined && !j.node.Traits.Governed}
	if result.Confined && j.remote == nil {
		result.Isolation = string(j.isolation(workspace.Work))
	}
	err := j.enter(ctx, j.attempt.Dir())
	if err == nil && j.earlier != nil {
		if err = guard.Apply(result, j.adopt(result)); result.Refused {
			result.Change, result.Total = nil, nil
		}
		return result, errors.Join(ctx.Err(), err, j.files.Sync())
	} else if err == nil {
		err = guard.Apply(result, j.work(result))
	}
	if result.Status != engine.Pass && ctx.Err() != nil {
		err = ctx.Err()
	}
	// Whatever the outcome, what the node left is masked and kept.
	left, _ := j.files.Seal()
	if result.Evidence == nil {
		result.Evidence = left
	}
	if result.Status != engine.Pass && j.workspace != nil {
		j.workspace.Spoil()
	}
	if err == nil {
		err = j.review(result)
	}
	if err != nil {
		j.keepWork(result)
	}
	if err = errors.Join(err, j.files.Sync()); err == nil && result.Status != engine.Pass {
		err = j.explain(result)
	}
	result.Summary, result.Detail = fmt.Sprintf("%.*s", summaryRunes, j.mask.String(result.Summary)), j.mask.String(result.Detail)
	return result, err
}

// keepWork keeps the patch of an attempt that was stopped, or that the machine failed under. The first error is the one to report.
func (j *job) keepWork(result *engine.Result) {
	j.ctx, j.calledOff = context.WithoutCancel(j.ctx), true
	result.Status, result.Questions = engine.Cancelled, nil
	if j.keepChange(result) != nil {
		result.Change = nil
	}
}

func (j *job) work(result *engine.Result) error {
	result.Unclaimed = true
	if err := errors.Join(os.MkdirAll(j.order.Paths.Artifacts, 0o700), j.refusal); err != nil {
		return err
	}
	if err := j.deps.lay(j); err != nil {
		return err
	}
	if err := j.baseline(result); err != nil {
		return err
	}
	if j.node.Commit != "" {
		return j.gradeCommit(result)
	}
	if err := j.openWorkspace(); err != nil {
		return err
	}
	said, err := j.execute(result, host.Call{
		Stdout: &j.stdout, Stderr: &j.stderr, Checkpoint: j.saveCheckpoint,
		Usage:    func(total executor.Usage) { j.reportUsage(total, true) },
		Progress: func(message string) { j.observe(j.update(engine.Running, j.mask.String(message))) },
	})
	if said.Usage != nil {
		j.reportUsage(*said.Usage, false)
	}
	if j.unpriced && j.hasMoneyCap() {
		result.Checkpoint, err = nil, errCostUnknown
	}
	if err != nil {
		return err
	}
	if j.remote != nil { // many come back at once, and are graded on this machine's cores
		j.grading <- struct{}{}
		defer func() { <-j.grading }()
	}
	if j.beforeGrading != nil {
		j.beforeGrading(j.ctx)
	}
	j.files.Paths, j.files.Mask, result.Unclaimed = j.order.Paths, j.mask, false
	claim := guard.Claim{Contract: j.contract, Node: j.node, Said: said, Files: j.files, Work: j, NoAlerts: j.noAlerts, Result: result}
	return claim.Accept()
}

// explain adds what a failed attempt printed, unless it was the machine that failed.
func (j *job) explain(result *engine.Result) error {
	if err := j.machineFault(j.ctx); err != nil {
		return err
	}
	stdout, stderr := logs.Last(j.stdout.Tail.String(), detailBytes), logs.Last(j.stderr.Tail.String(), detailBytes)
	printed := logs.Last(stdout+"\n"+stderr, detailBytes)
	if result.Code == "command_failed" && printed != "" && result.Detail == "" {
		result.Summary = workspace.Ending{Hint: j.hint(j.own, printed)}.WithHint(result.Summary + ": " + guard.LastLine(printed))
	}
	if result.Detail == "" && len(result.Checks) == 0 {
		result.Detail = printed
	}
	result.Churn = !result.Drift && guard.IsChurn(j.contract, j.node, result, j.changed, stdout+"\n"+stderr)
	return nil
}
