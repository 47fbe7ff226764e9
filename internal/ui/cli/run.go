package cli

import (
	"context"
	"fmt"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/tau-run/tau-run/internal/app"
	"github.com/tau-run/tau-run/internal/base/problem"
	"github.com/tau-run/tau-run/pkg/runner"
	"github.com/tau-run/tau-run/pkg/runner/receipt"
)

const applyHelp = "let github nodes act, within the policy, in place of a dry run"

func (a *adapter) runCommand() *cobra.Command {
	var vars variables
	var start runner.Start
	var scheduler, specRoot string
	var jobs int
	command := &cobra.Command{
		Use:   "run FILE",
		Short: "Run a contract in the foreground",
		Example: `  tau-run run contract.hcl
  tau-run run fix.hcl --var issue=47 --json
  tau-run run fix.hcl --each issues.jsonl --jobs 4`,
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: completeContract,
		RunE: a.action(func(ctx context.Context, args []string) error {
			if jobs < 1 || !slices.Contains([]string{"", "handoff-loop", "bounded-ready-queue"}, scheduler) {
				return problem.New(problem.Invalid, "usage", "tau-run run --help", "--jobs must be at least 1, and --scheduler one of Tau's two")
			}
			options := a.runner.ContractOptions()
			options.Scheduler = scheduler
			options.SpecRoot = specRoot
			contracts, err := vars.mustLoad(args[0], options)
			if err != nil {
				return err
			}
			if vars.each == "" {
				return a.ended(a.service.Run(ctx, contracts[0], start))
			}
			a.display.ManyRuns = true
			outcome, err := a.service.RunBatch(ctx, app.BatchRequest{Contracts: contracts, Start: start, Jobs: jobs})
			if err == nil {
				a.printBatch(outcome)
			}
			return err
		}),
	}
	vars.register(command)
	command.Flags().StringVar(&start.Dir, "run-dir", "", "keep the run in `DIR`; with --each, in DIR/1, DIR/2 and so on")
	command.Flags().BoolVar(&start.NoResume, "no-resume", false, "start afresh although there is a run to continue")
	command.Flags().BoolVar(&start.Apply, "apply", false, applyHelp)
	command.Flags().IntVar(&jobs, "jobs", 1, "rows of --each to run at once")
	command.Flags().StringVar(&scheduler, "scheduler", "", "handoff-loop or bounded-ready-queue, in place of the inferred one")
	command.Flags().StringVar(&specRoot, "command-spec-root", "", "a `DIR` with a command spec, by id or role, for each node that has none")
	return command
}

func (a *adapter) printBatch(outcome app.BatchOutcome) {
	a.display.Clear()
	a.exit = outcome.Exit()
	var values []any
	var started []*receipt.Receipt
	for i, row := range outcome {
		if row.Err == nil {
			values = append(values, asStored{row.Receipt})
			started = append(started, row.Receipt)
			continue
		}
		value, exit := errorJSON(row.Err)
		values = append(values, value)
		if exit != problem.Interrupted {
			fmt.Fprintf(os.Stderr, "row %d: %s\n", i+1, describeProblem(problem.Of(row.Err)))
		}
	}
	if a.json {
		printJSON(values)
		return
	}
	printMorning(started)
	if len(started) < len(outcome) {
		fmt.Fprintf(stdout, "%s did not run\n", count(len(outcome)-len(started), "row"))
	}
}
