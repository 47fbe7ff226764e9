package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/tau-run/tau-run/internal/base/logs"
	"github.com/tau-run/tau-run/internal/prove"
)

func (a *adapter) proveCommand() *cobra.Command {
	var request prove.Request
	var setup string
	command := &cobra.Command{
		Use:   "prove [REV]",
		Short: "Grade commits that anyone made: a test must fail without them, and none may break",
		Long: `Grade the commits from a base to REV (default HEAD) by their tests, with no agent. It detects the set-up and test
commands that it is not told. It exits 0 if they are proved, 1 if they are refused, and 3 if a person must decide.`,
		Example: "  tau-run prove\n  tau-run prove my-branch --base main\n  tau-run prove --no-regression --test \"make check\"",
		Args:    cobra.MaximumNArgs(1),
	}
	command.RunE = a.action(func(ctx context.Context, args []string) error {
		request.Rev = append(args, "")[0]
		if command.Flags().Changed("setup") {
			request.Setup = &setup
		}
		plan, err := a.service.PlanProof(ctx, request)
		if err != nil {
			return err
		}
		fmt.Fprintf(os.Stderr, "proving %.12s against %.12s: %s\n", plan.Commit, plan.BaseCommit, logs.Printable(plan.Subject))
		if plan.LeavesEditsOut {
			fmt.Fprintln(os.Stderr, "uncommitted edits are left out: commit them to have them proved")
		}
		if plan.Kind != "" {
			fmt.Fprintln(
				os.Stderr,
				logs.Printable(fmt.Sprintf("detected %s\n  set-up: %s\n  tests:  %s", plan.Kind, cmp.Or(*plan.Setup, "none"), plan.Test)),
			)
		}
		if plan.OwnFile != "" {
			fmt.Fprintln(os.Stderr, logs.Printable("using "+plan.OwnFile))
		}
		return a.ended(a.service.Prove(ctx, plan))
	})
	flags := command.Flags()
	flags.StringVar(&request.Base, "base", "", "prove all that REV has added since it left this `REV` (default its parent)")
	flags.StringVar(&request.Test, "test", "", "the `COMMAND` that runs the tests")
	flags.StringVar(&setup, "setup", "", "the `COMMAND` that prepares a clean checkout, or \"\" for none")
	flags.StringVar(&request.Repo, "repo", ".", "the repository, or a project's `DIR` in it")
	flags.BoolVar(&request.NoRegression, "no-regression", false, "ask only that nothing breaks, as for a refactoring")
	flags.IntVar(&request.Mutants, "mutants", 0, "also run `N` mutants, and list those that no test catches")
	return command
}
