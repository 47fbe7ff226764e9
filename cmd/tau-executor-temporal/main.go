// Command tau-executor-temporal carries attempts to other machines. Started by tau-run it is the plugin, and with "worker" it takes them.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/tau-run/tau-run/pkg/executor"
	"github.com/tau-run/tau-run/pkg/executor/wire"
	"github.com/tau-run/tau-run/pkg/machine"
)

func main() {
	machine.ServeBuiltIn()
	if len(os.Args) == 1 && os.Getenv(wire.TokenVar) != "" {
		executor.Serve(&carrier{})
		return
	}
	var w fleetWorker
	work := &cobra.Command{
		Use:     "worker",
		Short:   "Run the attempts of a queue with this machine's settings",
		Example: "  tau-executor-temporal worker --queue gpu",
		Args:    cobra.NoArgs,
		RunE:    func(command *cobra.Command, _ []string) error { return w.serve(command.Context()) },
	}
	hostname, _ := os.Hostname()
	work.Flags().StringVar(&w.queue, "queue", "", "the queue's `NAME`")
	work.Flags().StringVar(&w.name, "name", fmt.Sprintf("%d@%s", os.Getpid(), hostname), "the worker's `NAME` in receipts")
	work.Flags().IntVar(&w.slots, "slots", runtime.NumCPU(), "attempts at once")
	_ = work.MarkFlagRequired("queue") // It fails only for a flag that does not exist.
	root := &cobra.Command{
		Use:          "tau-executor-temporal",
		Version:      machine.Version(),
		SilenceUsage: true,
		Long:         "Runs tau-run's attempts on other machines.\nOn the runner, give this file to `tau-run plugin install`. On each other machine, start a worker.",
	}
	root.AddCommand(work)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop)
	if root.ExecuteContext(ctx) != nil {
		os.Exit(1)
	}
}
