package attempt

import (
	"context"
	"errors"
	"time"

	"github.com/tau-run/tau-run/pkg/executor"
	"github.com/tau-run/tau-run/pkg/runner/engine"
	"github.com/tau-run/tau-run/pkg/runner/host"
)

var errTimedOut = errors.New("timed out")

// awaitPlugin waits for a plugin to start, and for the attempt's start to be durable. Neither is charged to a time limit.
func (f *frame) awaitPlugin(ctx context.Context, plugin string) error {
	if _, err := f.site.Plugins.Describe(plugin); err != nil {
		return err
	}
	return f.loop.awaitRecord(ctx)
}

// call runs one order within a time limit, with its logs masked.
func (f *frame) call(ctx context.Context, plugin string, limit time.Duration, call host.Call) (executor.Result, error) {
	if err := f.awaitPlugin(ctx, plugin); err != nil {
		return executor.Result{}, err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, limit, errTimedOut)
	defer cancel()
	call.Order.TimeLimitSeconds = limit.Seconds()
	call.Thorough = f.site.Repo != nil || f.Confined
	flush := f.maskLogs(&call)
	started := time.Now()
	said, err := f.site.Plugins.Execute(ctx, plugin, call)
	if flushErr := flush(); flushErr != nil {
		return said, flushErr
	}
	failure, _ := errors.AsType[*executor.Error](err)
	switch {
	case failure != nil && failure.Code == string(engine.PluginHung):
		return said, err
	case ctx.Err() != nil && (err != nil || errors.Is(context.Cause(ctx), errTimedOut)):
		return said, context.Cause(ctx)
	// After this process was suspended, the plugin's own end of the attempt may come before the timer's.
	case err != nil && time.Since(started) > limit:
		return said, errTimedOut
	}
	return said, err
}

// maskLogs masks what a call logs. flush writes what has been held back.
func (f *frame) maskLogs(call *host.Call) (flush func() error) {
	stdout := f.files.Mask.Writer(call.Stdout)
	stderr := f.files.Mask.Writer(call.Stderr)
	call.Stdout = stdout
	call.Stderr = stderr
	return func() error { return errors.Join(stdout.Close(), stderr.Close()) }
}
