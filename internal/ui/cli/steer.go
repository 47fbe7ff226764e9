package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/user"

	"github.com/spf13/cobra"

	"github.com/tau-run/tau-run/internal/app"
	"github.com/tau-run/tau-run/internal/base/document"
	"github.com/tau-run/tau-run/pkg/runner"
	"github.com/tau-run/tau-run/pkg/runner/engine"
	"github.com/tau-run/tau-run/pkg/runner/store"
)

func whoami() string {
	if u, err := user.Current(); err == nil {
		return u.Username
	}
	return os.Getenv("USER")
}

func (a *adapter) decisionCommands() (commands []*cobra.Command) {
	for _, d := range []struct {
		action         store.Action
		short, example string
	}{
		{store.Approve, "Approve the gate, or the change, that a run waits at", "approve last --resume"},
		{store.Reject, "Reject the gate, or the change, that a run waits at", `reject last --reason "It drops the old flag."`},
		{store.Repair, "Give a node, and what follows it, fresh attempts", "repair last --node fix --resume"},
		{store.Cancel, "End an unfinished run for good, in whichever process it runs", "cancel last"},
	} {
		request := store.Request{Action: d.action}
		var resume bool
		command := &cobra.Command{
			Use:               string(d.action) + " RUN",
			Short:             d.short,
			Example:           "  tau-run " + d.example,
			Args:              cobra.ExactArgs(1),
			ValidArgsFunction: completeRun,
			RunE: a.action(func(ctx context.Context, args []string) error {
				request.By = whoami()
				r, err := a.service.Decide(ctx, args[0], request)
				// A run that is busy in another process has taken the decision, and goes on there.
				if err == nil && resume && r.Status != engine.Running {
					return a.ended(a.service.Resume(ctx, r.RunDir, runner.Resume{}))
				}
				if err == nil {
					a.printReceipt(r)
				}
				return err
			}),
		}
		flags := command.Flags()
		flags.StringVar(&request.Reason, "reason", "", "why, for the journal and for the nodes that come next")
		if d.action != store.Cancel {
			flags.BoolVar(&resume, "resume", false, "go on with the run at once")
		}
		switch d.action {
		case store.Repair:
			flags.StringVar(&request.Node, "node", "", "the node to run again (default the one that blocks the run)")
		case store.Approve, store.Reject:
			flags.StringVar(&request.Node, "node", "", "the gate, if several are waiting")
			flags.StringVar(&request.Binding, "binding", "", "decide only if the gate still has this binding, as in status --json")
		}
		commands = append(commands, command)
	}
	return commands
}

func (a *adapter) resumeCommand() *cobra.Command {
	var report, search string
	var apply bool
	command := &cobra.Command{
		Use:               "resume RUN",
		Short:             "Go on with a run that waits or was interrupted",
		Long:              "Go on with a run that waits or was interrupted. Accepted work is never repeated. This is your go-ahead to start interrupted attempts again.",
		Example:           "  tau-run resume last\n  tau-run resume last --blocker-report blocker.json --search-receipt search.json",
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: completeRun,
		RunE: a.action(func(ctx context.Context, args []string) error {
			how := runner.Resume{Apply: apply}
			correction := &engine.Correction{}
			for into, path := range map[*string]string{&correction.BlockerReport: report, &correction.SearchReceipt: search} {
				if path == "" {
					continue
				}
				text, err := readText(path)
				if err != nil {
					return err
				}
				*into = cmp.Or(string(text), " ")
				how.Correction = correction // An empty file is refused, not taken for none.
			}
			return a.ended(a.service.Resume(ctx, args[0], how))
		}),
	}
	command.Flags().StringVar(&report, "blocker-report", "", "a `FILE` that says what blocks a stuck agent")
	command.Flags().StringVar(&search, "search-receipt", "", "a `FILE` with what a search on the blocker found")
	command.Flags().BoolVar(&apply, "apply", false, applyHelp)
	return command
}

func (a *adapter) goalCommand() *cobra.Command {
	var out string
	change := &cobra.Command{
		Use:   "change RUN FILE",
		Short: "Apply a tau.human_goal_change.v1",
		Long: `Apply a tau.human_goal_change.v1. It writes a new contract with the next version of the goal, linked
to RUN, and cancels RUN if that is unfinished. The new contract is yours to read and run.`,
		Example:           "  tau-run goal change last new-goal.json",
		Args:              cobra.ExactArgs(2),
		ValidArgsFunction: completeRun,
		RunE: a.action(func(ctx context.Context, args []string) error {
			reply, err := a.service.ChangeGoal(ctx, app.GoalRequest{
				Run:    args[0],
				Change: document.Read(args[1]),
				Out:    out,
				By:     whoami(),
			})
			if err != nil {
				return err
			}
			if a.json {
				printJSON(reply)
			} else {
				fmt.Fprintf(stdout, "version %v of the goal is in %s\n  next: %s\n", reply.Goal.Version, reply.Contract, reply.Next)
			}
			return nil
		}),
	}
	change.Flags().StringVar(&out, "out", "", "write the new contract to `FILE` (default beside the old one)")
	goal := &cobra.Command{Use: "goal", Short: "Make the next version of a run's goal", Example: change.Example}
	goal.AddCommand(change)
	return goal
}
