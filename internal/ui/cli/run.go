package cli

import (
	"context"
	"slices"

	"github.com/spf13/cobra"

	"github.com/tau-run/tau-run/internal/base/document"
	"github.com/tau-run/tau-run/internal/base/problem"
)

const applyHelp = "let github nodes act, within the policy, in place of a dry run"

func (a *adapter) runCommand() *cobra.Command {
	var w work
	var scheduler, specRoot string
	command := &cobra.Command{
		Use:   "run FILE",
		Short: "Run a contract in the foreground",
		Example: `  tau-run run contract.hcl
  tau-run run fix.hcl --var issue=47 --json
  tau-run run fix.hcl --each issues.csv --jobs 4 --until 07:00`,
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: completeContract,
		RunE: a.action(func(ctx context.Context, args []string) error {
			if !slices.Contains([]string{"", "handoff-loop", "bounded-ready-queue"}, scheduler) {
				return problem.New(problem.Invalid, "usage", "tau-run run --help", "--scheduler must be one of Tau's two")
			}
			options := a.runner.ContractOptions()
			options.Scheduler = scheduler
			options.SpecRoot = specRoot
			return a.runWork(ctx, &w, document.Read(args[0]), options)
		}),
	}
	w.register(command)
	w.registerJobs(command)
	command.Flags().StringVar(&w.start.Dir, "run-dir", "", "keep the run in `DIR`; in a batch, in DIR/1, DIR/2 and so on")
	command.Flags().BoolVar(&w.start.Apply, "apply", false, applyHelp)
	command.Flags().StringVar(&scheduler, "scheduler", "", "handoff-loop or bounded-ready-queue, in place of the inferred one")
	command.Flags().StringVar(&specRoot, "command-spec-root", "", "a `DIR` with a command spec, by id or role, for each node that has none")
	return command
}
