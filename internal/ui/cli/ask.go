package cli

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/tau-run/tau-run/internal/ask"
	"github.com/tau-run/tau-run/internal/base/logs"
	"github.com/tau-run/tau-run/internal/base/problem"
	"github.com/tau-run/tau-run/internal/base/shellword"
	"github.com/tau-run/tau-run/internal/ui/cli/progress"
	"github.com/tau-run/tau-run/pkg/runner"
)

const printContractHelp = "print what would run, and ask nobody"

func (a *adapter) askCommand() *cobra.Command {
	q := &ask.Question{Note: func(note string) { a.display.Println(progress.Line(note)) }}
	var printContract bool
	command := &cobra.Command{
		Use:     "ask [AGENT] QUESTION",
		Short:   "Ask one of the pool's agents, or a seat",
		Args:    cobra.MinimumNArgs(1),
		Example: "  tau-run ask devops \"Is anything unhealthy?\"\n  tau-run ask --continue devops \"Since when?\"",
		RunE: a.action(func(ctx context.Context, args []string) error {
			q.Runner = a.runner
			a.observe = func(runner.Update) {}
			if err := q.Prepare(ctx, args); err != nil {
				return err
			} else if printContract {
				printJSON(q.Contract.Text)
				return nil
			}
			answer, err := q.Ask(ctx)
			if err != nil {
				return err
			}
			if !answer.OK {
				a.exit = problem.Blocked
				a.display.Println(
					describeProblem(
						problem.New(
							a.exit,
							answer.FailureCode,
							shellword.Join("tau-run", "status", answer.RunDir),
							"%s",
							progress.Line(answer.Detail),
						),
					),
				)
			}
			if a.json {
				printJSON(answer)
			} else if answer.OK {
				fmt.Fprint(stdout, logs.Printable(fmt.Sprintf("💬 %s says:\n\n%s\n", answer.Agent, answer.Answer)))
			}
			return nil
		}),
	}
	command.Flags().BoolVar(&q.Continue, "continue", false, "send the earlier turns with this agent too")
	command.Flags().DurationVar(&q.Timeout, "timeout", 180*time.Second, "how long the agent has")
	command.Flags().BoolVar(&printContract, "print-contract", false, printContractHelp)
	command.AddCommand(a.oneShotCommand())
	return command
}
