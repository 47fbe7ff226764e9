package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/tau-run/tau-run/internal/base/logs"
	"github.com/tau-run/tau-run/internal/github/gate"
	"github.com/tau-run/tau-run/pkg/runner/receipt"
)

func (a *adapter) prCommand() *cobra.Command {
	var to gate.Destination
	var dryRun bool
	command := &cobra.Command{
		Use:               "pr RUN",
		Short:             "Push a passed run's branch, and open a pull request that says what was proved",
		Example:           "  tau-run pr last --dry-run\n  tau-run pr last",
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: completeRun,
		RunE: a.onRun(func(ctx context.Context, dir string, _ []string) error {
			return a.endedGate(gate.Publish(ctx, a.runner, dir, to, !dryRun))
		}),
	}
	command.Flags().StringVar(&to.Repo, "repo", "", "`OWNER/NAME` (default that of origin)")
	command.Flags().StringVar(&to.Base, "base", "", "the `BRANCH` to go into (default the one that the run started from, if origin has it)")
	command.Flags().BoolVar(&dryRun, "dry-run", false, "only show the requests")
	return command
}

// endedGate is ended, with the requests of a dry run.
func (a *adapter) endedGate(r *receipt.Receipt, err error) error {
	if err = a.ended(r, err); err != nil || a.json {
		return err
	}
	for _, n := range r.Nodes {
		if output, _ := n.AcceptedOutput.(map[string]any); output["requests"] != nil {
			fmt.Fprintf(stdout, "\n%s would send:\n", logs.Printable(n.ID))
			printJSON(output["requests"])
		}
	}
	return nil
}
