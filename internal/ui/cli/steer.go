package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/user"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/tau-run/tau-run/internal/base/digest"
	"github.com/tau-run/tau-run/internal/base/document"
	"github.com/tau-run/tau-run/internal/base/durable"
	"github.com/tau-run/tau-run/internal/base/problem"
	"github.com/tau-run/tau-run/pkg/contract/edit"
	"github.com/tau-run/tau-run/pkg/runner"
	"github.com/tau-run/tau-run/pkg/runner/engine"
	"github.com/tau-run/tau-run/pkg/runner/receipt"
)

func whoami() string {
	if u, err := user.Current(); err == nil {
		return u.Username
	}
	return os.Getenv("USER")
}

func (a *app) decisionCommands() (commands []*cobra.Command) {
	for _, d := range []struct{ action, short, example string }{
		{runner.Approve, "Approve the gate, or the change, that a run waits at", "approve last && tau-run resume last"},
		{runner.Reject, "Reject the gate, or the change, that a run waits at", `reject last --reason "It drops the old flag."`},
		{runner.Repair, "Give a node, and what follows it, fresh attempts", "repair last --node fix && tau-run resume last"},
		{runner.Cancel, "End an unfinished run for good, in whichever process it runs", "cancel last"},
	} {
		request := runner.Request{Action: d.action}
		command := &cobra.Command{
			Use: d.action + " RUN", Short: d.short, Example: "  tau-run " + d.example, Args: cobra.ExactArgs(1), ValidArgsFunction: completeRun,
			RunE: a.onRun(func(ctx context.Context, dir string, _ []string) error {
				if request.By = whoami(); d.action == runner.Repair && request.Node == "" {
					r, _, err := runner.Inspect(dir)
					if err != nil {
						return err
					} else if r.Status != engine.Blocked || len(r.Alerts) == 0 || r.Alerts[0].Node == "" {
						return problem.New(problem.Invalid, "usage", "name one with --node", "no node blocks the run")
					}
					request.Node = r.Alerts[0].Node
				}
				r, err := a.runner.Steer(ctx, dir, request)
				if err == nil {
					a.printReceipt(r)
				}
				return err
			}),
		}
		flags := command.Flags()
		flags.StringVar(&request.Reason, "reason", "", "why, for the journal and for the nodes that come next")
		switch d.action {
		case runner.Repair:
			flags.StringVar(&request.Node, "node", "", "the node to run again (default the one that blocks the run)")
		case runner.Approve, runner.Reject:
			flags.StringVar(&request.Node, "node", "", "the gate, if several are waiting")
			flags.StringVar(&request.Binding, "binding", "", "decide only if the gate still has this binding, as in status --json")
		}
		commands = append(commands, command)
	}
	return commands
}

func (a *app) resumeCommand() *cobra.Command {
	var report, search string
	var apply bool
	command := &cobra.Command{
		Use:     "resume RUN",
		Short:   "Go on with a run that waits or was interrupted",
		Long:    "Go on with a run that waits or was interrupted. Accepted work is never repeated. This is your go-ahead to start interrupted attempts again.",
		Example: "  tau-run resume last\n  tau-run resume last --blocker-report blocker.json --search-receipt search.json",
		Args:    cobra.ExactArgs(1), ValidArgsFunction: completeRun,
		RunE: a.onRun(func(ctx context.Context, dir string, _ []string) error {
			how, correction := runner.Resume{GoAhead: true, Apply: apply}, &engine.Correction{}
			for into, path := range map[*string]string{&correction.BlockerReport: report, &correction.SearchReceipt: search} {
				if path == "" {
					continue
				}
				text, err := readText(path)
				if err != nil {
					return err
				}
				*into, how.Correction = cmp.Or(string(text), " "), correction // an empty file is refused, not taken for none
			}
			return a.ended(a.runner.Resume(ctx, dir, how))
		}),
	}
	command.Flags().StringVar(&report, "blocker-report", "", "a `FILE` that says what blocks a stuck agent")
	command.Flags().StringVar(&search, "search-receipt", "", "a `FILE` with what a search on the blocker found")
	command.Flags().BoolVar(&apply, "apply", false, applyHelp)
	return command
}

func (a *app) goalCommand() *cobra.Command {
	var out string
	change := &cobra.Command{
		Use:   "change RUN FILE",
		Short: "Apply a tau.human_goal_change.v1",
		Long: `Apply a tau.human_goal_change.v1. It writes a new contract with the next version of the goal, linked
to RUN, and cancels RUN if that is unfinished. The new contract is yours to read and run.`,
		Example: "  tau-run goal change last new-goal.json",
		Args:    cobra.ExactArgs(2), ValidArgsFunction: completeRun,
		RunE: a.onRun(func(ctx context.Context, dir string, rest []string) error {
			return a.changeGoal(ctx, dir, document.Read(rest[0]), out)
		}),
	}
	change.Flags().StringVar(&out, "out", "", "write the new contract to `FILE` (default beside the old one)")
	goal := &cobra.Command{Use: "goal", Short: "Make the next version of a run's goal", Example: change.Example}
	goal.AddCommand(change)
	return goal
}

func (a *app) changeGoal(ctx context.Context, dir string, change *document.Document, out string) error {
	_, run, err := runner.Inspect(dir)
	if err != nil {
		return err
	}
	c := run.Contract
	goal, found := edit.NextGoal(c, change, run.ID)
	if found.HasErrors() {
		return found
	}
	source, err := os.ReadFile(filepath.Join(dir, receipt.AdmittedName(c)))
	if err != nil || digest.Of(source) != c.Bound.SHA256 {
		return problem.New(problem.Blocked, "evidence_changed", receipt.Command(run, dir, "verify"), "the run's copy of its contract is missing or changed")
	}
	text, err := edit.WithGoal(c, source, goal)
	if err != nil {
		return err
	}
	path, err := filepath.Abs(cmp.Or(out, edit.NextPath(c, dir, fmt.Sprint(".v", c.Goal.Version), fmt.Sprint(".v", goal.Version))))
	if err != nil {
		return err
	}
	if _, err := os.Lstat(path); !errors.Is(err, os.ErrNotExist) {
		return problem.New(problem.Invalid, "file_exists", "name another file with --out", "%s is there already", path)
	}
	if err := durable.WriteFile(path, text); err != nil {
		return err
	}
	successor := &engine.Successor{Path: path, GoalHash: goal.Hash, ChangeSHA256: digest.Of(change.Raw)}
	if _, err := a.runner.Steer(ctx, dir, runner.Request{Action: runner.ChangeGoal, By: whoami(), Successor: successor}); err != nil {
		return errors.Join(err, os.Remove(path))
	}
	if next := receipt.RunCommand(path, c); a.json {
		printJSON(map[string]any{"ok": true, "contract": path, "goal": goal, "next": next})
	} else {
		fmt.Printf("version %v of the goal is in %s\n  next: %s\n", goal.Version, path, next)
	}
	return nil
}
