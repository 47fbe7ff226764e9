package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"

	"github.com/spf13/cobra"

	"github.com/tau-run/tau-run/internal/base/problem"
	"github.com/tau-run/tau-run/pkg/contract"
	"github.com/tau-run/tau-run/pkg/runner"
	"github.com/tau-run/tau-run/pkg/runner/receipt"
)

const applyHelp = "let github nodes act, within the policy, in place of a dry run"

func (a *app) runCommand() *cobra.Command {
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
		Args: cobra.ExactArgs(1), ValidArgsFunction: completeContract,
		RunE: a.action(func(ctx context.Context, args []string) error {
			if jobs < 1 || !slices.Contains([]string{"", "handoff-loop", "bounded-ready-queue"}, scheduler) {
				return problem.New(problem.Invalid, "usage", "tau-run run --help", "--jobs must be at least 1, and --scheduler one of Tau's two")
			}
			options := a.runner.Options()
			options.Scheduler, options.SpecRoot = scheduler, specRoot
			contracts, err := vars.mustLoad(args[0], options)
			if err != nil {
				return err
			}
			if vars.each == "" {
				return a.ended(a.runner.Run(ctx, contracts[0], start))
			}
			if contracts[0].Generic() {
				return problem.New(problem.Invalid, "usage", "leave out --each", "a generic spec names its one run")
			}
			a.runBatch(ctx, contracts, start, jobs)
			return nil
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

// exitsByGravity picks a batch's exit code: the first that any of its runs has.
var exitsByGravity = []int{problem.Interrupted, problem.Broken, problem.Invalid, problem.Blocked, problem.NotReady, problem.Passed}

func (a *app) runBatch(ctx context.Context, contracts []*contract.Contract, start runner.Start, jobs int) {
	a.display.ManyRuns = true
	start.Batch = &runner.Batch{}
	receipts, errs := make([]*receipt.Receipt, len(contracts)), make([]error, len(contracts))
	var running sync.WaitGroup
	slots := make(chan struct{}, jobs)
	for i, c := range contracts {
		slots <- struct{}{}
		running.Go(func() {
			defer func() { <-slots }()
			own := start
			if start.Dir != "" {
				own.Dir = filepath.Join(start.Dir, strconv.Itoa(i+1))
			}
			if errs[i] = ctx.Err(); errs[i] == nil {
				receipts[i], errs[i] = a.runner.Run(ctx, c, own)
			}
		})
	}
	running.Wait()
	a.display.Clear()

	values, exits := make([]any, len(contracts)), make([]int, len(contracts))
	for i, r := range receipts {
		if errs[i] == nil {
			values[i], exits[i] = json.RawMessage(r.Text()), r.ExitCode()
		} else if values[i], exits[i] = errorJSON(errs[i]); exits[i] != problem.Interrupted {
			fmt.Fprintf(os.Stderr, "row %d: %s\n", i+1, describeProblem(problem.Of(errs[i])))
		}
	}
	a.exit = exitsByGravity[slices.IndexFunc(exitsByGravity, func(exit int) bool { return slices.Contains(exits, exit) })]
	if a.json {
		printJSON(values)
		return
	}
	started := slices.DeleteFunc(receipts, func(r *receipt.Receipt) bool { return r == nil })
	if printMorning(started); len(started) < len(contracts) {
		fmt.Printf("%s did not run\n", count(len(contracts)-len(started), "row"))
	}
}
