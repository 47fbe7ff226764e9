package cli

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/tau-run/tau-run/internal/ask/panel"
	"github.com/tau-run/tau-run/internal/base/logs"
	"github.com/tau-run/tau-run/internal/colleague/opinion"
	"github.com/tau-run/tau-run/pkg/runner"
	"github.com/tau-run/tau-run/pkg/runner/receipt"
)

func pinRepo(ctx context.Context, plan *panel.Plan) error {
	if plan.Repo == "" {
		return nil
	}
	repo, err := opinion.OpenRepo(ctx, plan.Repo)
	if err != nil {
		return err
	}
	plan.Repo = repo.Top
	plan.Commit, err = repo.Resolve(ctx, "HEAD")
	return err
}

// panelCommand adds what the modes share.
func (a *adapter) panelCommand(command *cobra.Command, plan *panel.Plan) *cobra.Command {
	var printContract bool
	command.Args = cobra.MinimumNArgs(1)
	command.RunE = a.action(func(ctx context.Context, args []string) error {
		plan.Mode = command.Name()
		plan.Question = strings.Join(args, " ")
		if err := pinRepo(ctx, plan); err != nil {
			return err
		}
		if !printContract {
			return a.holdPanel(ctx, *plan)
		}
		contracts, err := plan.Contracts(a.runner)
		if err == nil {
			printJSON(contracts)
		}
		return err
	})
	flags := command.Flags()
	flags.StringArrayVar(&plan.Handlers, "handler", nil, "a `SEAT`, or executor:name; give it once for each")
	flags.StringVar(&plan.Dir, "out", "", "the `DIR` for the verdict and the lanes (default a new one in the home)")
	flags.StringVar(&plan.Repo, "repo", "", "give each seat a worktree of the repository at `PATH`")
	flags.DurationVar(&plan.Timeout, "timeout", 15*time.Minute, "how long each seat has")
	flags.BoolVar(&printContract, "print-contract", false, printContractHelp)
	return command
}

func (a *adapter) holdPanel(ctx context.Context, plan panel.Plan) error {
	// Of the panel's own run only the start is shown. Its seats' progress comes through its log.
	a.observe = func(u runner.Update) {
		if u.Task == "" {
			a.display.Observe(u)
		}
	}
	reply, err := a.service.HoldPanel(ctx, plan, func(lines string) { a.display.Println(logs.Printable(lines)) })
	if err != nil || reply.Outcome == nil {
		return a.ended(reply.Receipt, err)
	}
	a.display.Clear()
	a.exit = reply.Outcome.Exit
	if a.json {
		printJSON(reply.Outcome.Verdict)
		return nil
	}
	fmt.Fprint(stdout, logs.Printable(reply.Outcome.Text))
	fmt.Fprintln(stdout, "receipt: "+filepath.Join(reply.Receipt.RunDir, receipt.Name))
	return nil
}

// chairCommand is what the node of a panel's run runs.
func (a *adapter) chairCommand() *cobra.Command {
	return &cobra.Command{
		Use:    panel.ChairCommand,
		Hidden: true,
		Args:   cobra.NoArgs,
		RunE: a.action(func(ctx context.Context, _ []string) (err error) {
			a.display.ManyRuns = true
			a.exit, err = panel.Chair(ctx, a.runner, func(text string) { a.display.Println(strings.TrimSpace(text)) })
			return err
		}),
	}
}

func (a *adapter) oneShotCommand() *cobra.Command {
	var plan panel.Plan
	command := a.panelCommand(&cobra.Command{
		Use:     panel.OneShotMode + " QUESTION",
		Short:   "Get independent answers from several seats",
		Example: `  tau-run one-shot "What could go wrong with this migration?" --handler pool:devops --handler model:qwen3`,
	}, &plan)
	command.Flags().IntVar(&plan.MinAnswered, "min-answered", 1, "with fewer answers, exit 3")
	return command
}

func (a *adapter) roundtableCommand() *cobra.Command {
	var plan panel.Plan
	command := a.panelCommand(&cobra.Command{
		Use:     panel.RoundtableMode + " QUESTION",
		Short:   "Have seats deliberate, and get a synthesis with checked quotes",
		Example: `  tau-run roundtable "Should we split the service?" --handler pool:devops --handler pool:reviewer --handler model:qwen3`,
	}, &plan)
	command.Flags().IntVar(&plan.Quorum, "quorum", 3, "seats that must answer in each round")
	command.Flags().IntVar(&plan.Rounds, "rounds", 3, "the most rounds")
	command.Flags().StringVar(&plan.Synthesizer, "synthesizer", "", "the `HANDLER` that writes it up (default the first seat that answered)")
	return command
}

func (a *adapter) competeCommand() *cobra.Command {
	var plan panel.Plan
	command := a.panelCommand(&cobra.Command{
		Use:   panel.CompeteMode + " TASK",
		Short: "Have seats work apart, and a judge pick one or none",
		Example: `  tau-run compete "Fix the date parser" --handler agent:claude --handler agent:codex --judge-handler model:qwen3 \
    --repo . --check "go test ./..." --pinned "**/*_test.go"`,
	}, &plan)
	command.Flags().StringVar(&plan.Judge, "judge-handler", "", "the `HANDLER` that judges, which may not compete")
	command.Flags().StringArrayVar(&plan.Checks, "check", nil, "a `COMMAND` that a change must pass in order to win")
	command.Flags().StringArrayVar(&plan.Pinned, "pinned", nil, "a `PATTERN` of files that are put back before the checks, such as the tests")
	return command
}
