package runner

import (
	"context"
	"encoding/json"
	"errors"
	"path/filepath"

	"github.com/tau-run/tau-run/internal/base/document"
	"github.com/tau-run/tau-run/pkg/contract"
	"github.com/tau-run/tau-run/pkg/executor"
	"github.com/tau-run/tau-run/pkg/runner/engine"
	"github.com/tau-run/tau-run/pkg/runner/guard"
	"github.com/tau-run/tau-run/pkg/runner/host"
)

// execute sends the order to the node's executor, and returns its claim with secrets masked.
func (j *job) execute(result *engine.Result, call host.Call) (said executor.Result, err error) {
	leaveSeat, err := j.takeSeat(j.ctx, call.Progress)
	if err != nil {
		return said, err
	}
	defer leaveSeat()
	ctx, stop := context.WithCancelCause(j.ctx)
	defer stop(nil)
	j.stopCommand = stop
	dir, send := filepath.Join(j.dir, j.attempt.Dir()), j.callExecutor
	if j.stdout.Path, j.stderr.Path = filepath.Join(dir, StdoutName), filepath.Join(dir, StderrName); j.remote != nil {
		send = j.callWorker
	}
	said, err = send(ctx, result, call)
	if closeErr := errors.Join(j.stdout.Close(), j.stderr.Close()); closeErr != nil {
		return said, closeErr
	}
	switch {
	case errors.Is(err, errTimedOut) && j.node.Executor == contract.Local:
		return said, guard.Refuse("command_timeout", "it timed out after %g s", j.node.TimeoutSeconds)
	case errors.Is(err, errTimedOut):
		return said, guard.Refuse("attempt_timeout", "it timed out after %g s", j.node.TimeoutSeconds)
	case err != nil:
		return said, err
	}
	result.Checkpoint, said.Checkpoint = j.mask.Bytes(said.Checkpoint), nil
	encoded, err := json.Marshal(said)
	if err != nil || len(encoded)+len(result.Checkpoint) > maxClaimBytes {
		result.Checkpoint = nil
		return said, guard.Refuse("invalid_result", "its result is larger than 16 MiB: put large data in files")
	}
	var masked executor.Result
	if err := document.UnmarshalJSON(j.mask.JSON(encoded), &masked); err != nil {
		return said, guard.Refuse("invalid_result", "its result cannot be read once secrets are masked: %v", err)
	}
	return masked, nil
}

func (j *job) callExecutor(ctx context.Context, result *engine.Result, call host.Call) (said executor.Result, err error) {
	if result.WorkOrderSHA256, err = j.completeOrder(); err != nil {
		return said, err
	}
	identify, err := j.plugins.Identify(j.node.Executor)
	if err != nil {
		return said, err
	}
	defer func() { result.Plugin = identify() }()
	call.Order = j.order
	return j.call(ctx, j.node.Executor, j.node.TimeoutSeconds, call)
}

// ready waits for a plugin to start, and for the attempt's start to be durable. Neither is charged to a time limit.
func (j *job) ready(plugin string) error {
	if _, err := j.plugins.Describe(plugin); err != nil {
		return err
	}
	return j.awaitRecord()
}

// call runs one order within a time limit, with its logs masked.
func (j *job) call(ctx context.Context, plugin string, seconds float64, call host.Call) (executor.Result, error) {
	if err := j.ready(plugin); err != nil {
		return executor.Result{}, err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, contract.Seconds(seconds), errTimedOut)
	defer cancel()
	stdout, stderr := j.mask.Writer(call.Stdout), j.mask.Writer(call.Stderr)
	call.Stdout, call.Stderr, call.Thorough = stdout, stderr, j.repo != nil || j.confined
	said, err := j.plugins.Execute(ctx, plugin, call)
	if flushErr := errors.Join(stdout.Close(), stderr.Close()); flushErr != nil {
		return said, flushErr
	}
	failure, _ := errors.AsType[*executor.Error](err)
	if hung := failure != nil && failure.Code == engine.PluginHung; ctx.Err() != nil && !hung && (err != nil || errors.Is(context.Cause(ctx), errTimedOut)) {
		err = context.Cause(ctx)
	}
	return said, err
}

func (j *job) saveCheckpoint(state []byte) error {
	saved := make(chan struct{})
	j.inbox <- func() error {
		e := j.attempt.Event(engine.CheckpointSaved)
		e.Checkpoint = j.mask.Bytes(state)
		j.synced = append(j.synced, func() error {
			close(saved)
			return nil
		})
		return j.apply(e)
	}
	select {
	case <-saved:
		return nil
	case <-j.ctx.Done():
		return j.ctx.Err()
	}
}
