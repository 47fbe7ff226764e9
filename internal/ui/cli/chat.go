package cli

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"github.com/tau-run/tau-run/internal/base/logs"
	"github.com/tau-run/tau-run/internal/base/problem"
	"github.com/tau-run/tau-run/internal/memory"
	"github.com/tau-run/tau-run/pkg/runner"
)

func (a *adapter) chatCommand() *cobra.Command {
	var seat, repo string
	command := &cobra.Command{
		Use:     "chat [QUESTION]",
		Short:   "Ask about what has been run here",
		Long:    "Answer from this machine's own runs, or from the Memory service at $TAU_MEMORY_URL. With no question, read one a line.",
		Example: "  tau-run chat \"why did parser fail?\"\n  tau-run chat \"what did last night cost?\"",
		RunE: a.action(func(ctx context.Context, args []string) error {
			a.observe = func(runner.Update) {}
			ask := func(question string) error {
				turn, err := a.service.Chat(ctx, question, seat, repo)
				if err == nil {
					a.printTurn(turn)
				}
				return err
			}
			if len(args) > 0 || a.json {
				return ask(strings.Join(args, " "))
			}
			return a.converse(ctx, ask)
		}),
	}
	command.Flags().StringVar(&seat, "seat", "", "the `SEAT`, or executor:name, that words the answers, or none (default chat_seat in the settings)")
	command.Flags().StringVar(&repo, "repo", ".", "the project's `DIR`, for a request for work")
	return command
}

// converse goes on after a turn that fails, until the input ends.
func (a *adapter) converse(ctx context.Context, ask func(question string) error) error {
	questions := make(chan string)
	go func() {
		defer close(questions)
		for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
			questions <- lines.Text()
		}
	}()
	for {
		if stdoutIsTerminal() {
			fmt.Fprint(os.Stderr, "\n> ")
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case question, isOpen := <-questions:
			if !isOpen {
				return nil
			}
			if strings.TrimSpace(question) == "" {
				continue
			}
			if err := ask(question); err != nil {
				a.printError(err)
			}
		}
	}
}

func (a *adapter) printTurn(turn *memory.Turn) {
	switch {
	case turn.Refusal != nil:
		a.exit = problem.Blocked
	case turn.Route == memory.Clarify, turn.Route == memory.Deflect:
		a.exit = problem.NotReady
	default:
		a.exit = problem.Passed
	}
	if a.json {
		printJSON(turn)
		return
	}
	fmt.Fprintln(os.Stderr, logs.Printable(strings.Join(turn.Stages(), "\n")))
	fmt.Fprintln(stdout, logs.Printable(turn.Shown()))
}

// turnCommand is what the node of a turn's run runs.
func (a *adapter) turnCommand() *cobra.Command {
	return &cobra.Command{
		Use:    memory.TurnCommand,
		Hidden: true,
		Args:   cobra.NoArgs,
		RunE:   a.action(func(ctx context.Context, _ []string) error { return memory.TakeTurn(ctx, a.runner) }),
	}
}
