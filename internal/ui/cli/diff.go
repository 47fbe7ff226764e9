package cli

import (
	"context"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/tau-run/tau-run/internal/app/view"
	"github.com/tau-run/tau-run/internal/base/logs"
)

func (a *adapter) diffCommand() *cobra.Command {
	var query view.ChangeQuery
	command := &cobra.Command{
		Use:               "diff RUN",
		Short:             "Print the change that a run accepted, or one that it refused",
		Long:              "Print the whole accepted change or, if there is none, the last refused one. The patch goes to stdout, and what it is to stderr.",
		Example:           "  tau-run diff last\n  tau-run diff last --refused\n  tau-run diff last --node fix --attempt 1 | git apply",
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: completeRun,
		RunE: a.action(func(ctx context.Context, args []string) error {
			run, err := a.service.Open(args[0])
			if err != nil {
				return err
			}
			change, err := run.Change(ctx, query)
			if err == nil {
				a.printChange(change)
			}
			return err
		}),
	}
	command.Flags().StringVar(&query.Node, "node", "", "the last change that this node left")
	command.Flags().IntVar(&query.Attempt, "attempt", 0, "the change that this attempt left")
	command.Flags().BoolVar(&query.Refused, "refused", false, "the last change that was not kept")
	return command
}

func (a *adapter) printChange(change view.Change) {
	if a.json {
		printJSON(change)
		return
	}
	for _, line := range append([]string{change.Reason}, change.Proof...) {
		fmt.Fprintln(os.Stderr, logs.Printable(line))
	}
	if stdoutIsTerminal() {
		change.Patch = logs.Printable(change.Patch)
	}
	fmt.Fprint(stdout, change.Patch)
}
