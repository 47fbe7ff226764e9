package cli

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/tau-run/tau-run/internal/base/process"
)

// untilInterrupted returns a context that ends at the first signal that asks for an end.
func untilInterrupted() context.Context {
	signals := []os.Signal{os.Interrupt, syscall.SIGTERM}
	// Under nohup it is ignored, and must stay so.
	if !signal.Ignored(syscall.SIGHUP) {
		signals = append(signals, syscall.SIGHUP)
	}
	ctx, stop := signal.NotifyContext(context.Background(), signals...)
	// A second Ctrl-C ends the runner at once. The plugins then clear up by themselves.
	context.AfterFunc(ctx, stop)
	return ctx
}

// outliveClosedPipes makes a write to a closed pipe an error, where it would end the process amid a run.
// The signal is caught rather than ignored, which commands would inherit.
func outliveClosedPipes() { signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) }

// suspendTogether has Ctrl-Z stop the plugins and their commands too. They are in sessions of their own, and no limit is checked while the runner stands still.
func suspendTogether() {
	if signal.Ignored(syscall.SIGTSTP) {
		return
	}
	suspended := make(chan os.Signal, 1)
	continued := make(chan os.Signal, 1)
	signal.Notify(suspended, syscall.SIGTSTP)
	go func() {
		for range suspended {
			resume := process.StopDescendants()
			signal.Notify(continued, syscall.SIGCONT)
			_ = syscall.Kill(os.Getpid(), syscall.SIGSTOP)
			<-continued
			signal.Stop(continued)
			resume()
		}
	}()
}
