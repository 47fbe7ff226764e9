package attempt

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"

	"github.com/tau-run/tau-run/internal/base/document"
	"github.com/tau-run/tau-run/internal/base/logs"
	"github.com/tau-run/tau-run/pkg/contract"
	"github.com/tau-run/tau-run/pkg/executor"
	"github.com/tau-run/tau-run/pkg/runner/budget"
	"github.com/tau-run/tau-run/pkg/runner/engine"
	"github.com/tau-run/tau-run/pkg/runner/guard"
	"github.com/tau-run/tau-run/pkg/runner/host"
	"github.com/tau-run/tau-run/pkg/runner/workspace"
)

const (
	// MostClaimBytes bounds a result with its checkpoint, and each checkpoint by itself.
	MostClaimBytes = 16 << 20
	// mostCheckpointBytes bounds all the checkpoints of an attempt together, as the journal keeps each.
	mostCheckpointBytes = 256 << 20
)

// execution is the part of an attempt that is the executor's.
type execution struct {
	*frame
	stdout, stderr logs.File
	// launch is what the node's own commands run with.
	launch          launch
	checkpointBytes int
}

// run sends the order to the node's executor, and returns its claim with secrets masked. w may be nil.
func (e *execution) run(ctx context.Context, w *workspace.Workspace, result *engine.Result) (said executor.Result, err error) {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	e.stdout.Path = e.path(StdoutName)
	e.stderr.Path = e.path(StderrName)
	var overBudget error
	var last executor.Usage
	report := func(total executor.Usage, isFinal bool) {
		last = total
		if e.loop.Usage != nil {
			overBudget = e.loop.Usage(total, isFinal)
		}
		if overBudget != nil {
			stop(overBudget)
		}
	}
	call := host.Call{
		Stdout:     copyTo(&e.stdout, e.loop.Stdout),
		Stderr:     copyTo(&e.stderr, e.loop.Stderr),
		Progress:   e.progress,
		Usage:      func(total executor.Usage) { report(total, false) },
		Checkpoint: func(state []byte) error { return e.saveCheckpoint(ctx, stop, state) },
	}
	if e.Away != nil {
		said, err = e.sendAway(ctx, w, result, call)
	} else {
		said, err = e.callExecutor(ctx, w, result, call)
	}
	if said.Usage != nil {
		report(*said.Usage, true)
	} else if last.CostFollows {
		report(last, true) // It was stopped before it named the cost.
	}
	if closeErr := errors.Join(e.stdout.Close(), e.stderr.Close()); closeErr != nil {
		return said, closeErr
	}
	if err := cmp.Or(overBudget, e.nameTimeout(err)); err != nil {
		return said, err
	}
	return e.maskClaim(said, result)
}

func copyTo(log, also io.Writer) io.Writer {
	if also == nil {
		return log
	}
	return io.MultiWriter(log, also)
}

func (e *execution) nameTimeout(err error) error {
	if !errors.Is(err, errTimedOut) {
		return err
	}
	code := engine.Code("attempt_timeout")
	if e.Node.RunsCommand() {
		code = "command_timeout"
	}
	return guard.Refuse(code, "it timed out after %g s", e.Node.TimeoutSeconds)
}

func (e *execution) callExecutor(
	ctx context.Context,
	w *workspace.Workspace,
	result *engine.Result,
	call host.Call,
) (said executor.Result, err error) {
	seat := e.site.Machine.Settings.Resolve(e.Node.Executor, e.Node.Seat)
	leaveSeat, err := budget.TakeSeat(ctx, e.site.Machine.Home, seat, e.progress)
	if err != nil {
		return said, err
	}
	defer leaveSeat()
	result.WorkOrderSHA256, err = orderWriter{e.frame}.complete(seat)
	if err != nil {
		return said, err
	}
	if err := e.confine(w); err != nil {
		return said, err
	}
	identify, err := e.site.Plugins.Identify(e.Node.Executor)
	if err != nil {
		return said, err
	}
	call.Order = e.Order
	said, err = e.call(ctx, e.Node.Executor, contract.Seconds(e.Node.TimeoutSeconds), call)
	result.Plugin = identify()
	return said, err
}

// confine adds the environment and the sandbox to the order. Neither is stored.
func (e *execution) confine(w *workspace.Workspace) (err error) {
	if w != nil && e.site.Repo == nil {
		w.Work = e.Order.Paths.Work
	}
	e.launch, err = sandbox{e.frame}.prepare(w, ownCommand)
	e.Order.Env = e.launch.env
	if err != nil || e.launch.sandbox == nil {
		return err
	}
	e.Order.Sandbox, err = e.launch.sandbox.WithPrefix()
	return err
}

func (e *execution) saveCheckpoint(ctx context.Context, stop context.CancelCauseFunc, state []byte) error {
	e.checkpointBytes += len(state)
	if len(state) > MostClaimBytes || e.checkpointBytes > mostCheckpointBytes {
		refusal := guard.RefuseFinally(
			"checkpoint_too_large",
			"a checkpoint may have 16 MiB, and those of one attempt 256 MiB together: keep large state in files",
		)
		stop(refusal)
		return refusal
	}
	if e.loop.Checkpoint == nil {
		return nil
	}
	return e.loop.Checkpoint(ctx, e.files.Mask.Bytes(state))
}

// maskClaim also refuses a claim that is too large or too deep for a journal and a receipt.
func (e *execution) maskClaim(said executor.Result, result *engine.Result) (executor.Result, error) {
	const invalid = "invalid_result"
	checkpoint := e.files.Mask.Bytes(said.Checkpoint)
	said.Checkpoint = nil
	encoded, err := json.Marshal(said)
	switch {
	case err != nil:
		return said, guard.Refuse(invalid, "its result cannot be stored: %v", err)
	case len(encoded)+len(checkpoint) > MostClaimBytes:
		return said, guard.Refuse(invalid, "its result is larger than 16 MiB: put large data in files")
	case document.Depth(encoded) > document.MaxDepth+1:
		return said, guard.Refuse(invalid, "its result is nested more than %d deep: flatten it", document.MaxDepth)
	}
	result.Checkpoint = checkpoint
	var masked executor.Result
	if err := document.UnmarshalJSON(e.files.Mask.JSON(encoded), &masked); err != nil {
		return said, guard.Refuse(invalid, "its result cannot be read once secrets are masked: %v", err)
	}
	return masked, nil
}

// printed is the end of what the executor has logged.
func (e *execution) printed() string {
	stdout := logs.Last(e.stdout.Tail.String(), detailBytes)
	stderr := logs.Last(e.stderr.Tail.String(), detailBytes)
	return logs.Last(stdout+"\n"+stderr, detailBytes)
}
