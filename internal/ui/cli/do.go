package cli

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tau-run/tau-run/internal/app"
	"github.com/tau-run/tau-run/internal/base/logs"
	"github.com/tau-run/tau-run/internal/base/problem"
	"github.com/tau-run/tau-run/internal/base/shellword"
	"github.com/tau-run/tau-run/internal/setup/starter"
	"github.com/tau-run/tau-run/internal/task"
	"github.com/tau-run/tau-run/pkg/contract"
)

func (a *adapter) doCommand() *cobra.Command {
	var w work
	var choices task.Choices
	var repo, setup string
	command := &cobra.Command{
		Use:   "do TASK",
		Short: "Have an agent do a task, or a backlog of them, and prove each by its tests",
		Long: `Have a coding agent do a task in a worktree of the repository you are in. The change gets a branch once a test fails without it
and none breaks. It uses .tau/task.hcl if the project has one, and otherwise detects the commands and the agents.`,
		Example: `  tau-run do "Accept CRLF in the parser"
  tau-run do "Split parser.go" --no-regression --agent codex
  tau-run do --each backlog.md --jobs 2 --until 07:00 --budget 20`,
		Args: cobra.MaximumNArgs(1),
	}
	command.RunE = a.action(func(ctx context.Context, args []string) error {
		hasTask := len(args) == 1 && strings.TrimSpace(args[0]) != ""
		if hasTask == (w.each != "") {
			return problem.New(problem.Invalid, "usage", "tau-run do --help", "give either a task, in quotes, or --each")
		}
		if hasTask {
			w.pairs = append(w.pairs, task.Variable+"="+args[0])
		}
		if command.Flags().Changed("setup") {
			choices.Setup = &setup
		}
		own, err := a.service.TaskContract(ctx, repo, choices)
		if err != nil {
			return err
		}
		a.display.Println(logs.Printable(strings.Join(own.Detected, "\n")))
		d, options := own.Document(a.runner.ContractOptions())
		if w.isLater {
			return a.submitWork(ctx, a.service, &w, d, options)
		}
		return a.runWork(ctx, &w, d, options)
	})
	w.register(command)
	w.registerJobs(command)
	flags := command.Flags()
	flags.StringVar(
		&choices.Agent,
		"agent",
		"",
		"the `PRESET` that writes: claude, codex, opencode, gemini or your own (default the first installed)",
	)
	flags.StringVar(&choices.Reviewer, "reviewer", "", "the `PRESET` that reviews, or none (default another installed one)")
	flags.StringVar(&choices.Test, "test", "", "the `COMMAND` that runs the tests")
	flags.StringVar(&setup, "setup", "", "the `COMMAND` that prepares a clean checkout, or \"\" for none")
	flags.StringVar(&repo, "repo", ".", "the repository, or a project's `DIR` in it")
	flags.BoolVar(&choices.NoRegression, "no-regression", false, "ask only that nothing breaks, as for a refactoring or docs")
	flags.BoolVar(&w.isLater, "later", false, "put the work in the inbox, for tau-run watch")
	return command
}

func (a *adapter) initCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "init [FILE]",
		Short: "Write a first contract for the repository you are in, and try its tests",
		Long: `Write a first contract to FILE (default contract.hcl). In a project whose tests it can detect, also write .tau/task.hcl,
which "do" and "prove" use, and try the set-up and the tests in the sandbox.`,
		Example: "  tau-run init\n  tau-run init checks/nightly.hcl",
		Args:    cobra.MaximumNArgs(1),
		RunE: a.action(func(ctx context.Context, args []string) error {
			path := append(args, "contract.hcl")[0]
			if err := starter.Write(ctx, path); err != nil {
				return err
			}
			reply := initReply{OK: true, Path: path, Next: shellword.Join("tau-run", "run", path)}
			if err := a.initTasks(ctx, &reply); err != nil {
				return err
			}
			a.printInit(reply)
			return nil
		}),
	}
}

type initReply struct {
	OK       bool       `json:"ok"`
	Path     string     `json:"path"`
	Next     string     `json:"next"`
	TaskFile string     `json:"task_file,omitempty"`
	Trial    *app.Trial `json:"trial,omitempty"`
}

func (a *adapter) initTasks(ctx context.Context, reply *initReply) error {
	own, err := a.service.InitTasks(ctx, filepath.Dir(reply.Path))
	if err != nil && problem.Of(err).Exit == problem.Invalid {
		a.display.Println(logs.Printable(contract.TaskFile + " is not written, as " + err.Error()))
		return nil
	}
	if err != nil {
		return err
	}
	a.display.Println(logs.Printable(strings.Join(own.Detected, "\n")))
	reply.TaskFile = own.Path
	reply.Trial, err = a.service.TryTests(ctx, own)
	if err != nil && ctx.Err() == nil {
		reply.Trial = &app.Trial{Summary: err.Error()}
		return nil
	}
	return err
}

func (a *adapter) printInit(reply initReply) {
	a.display.Clear()
	if a.json {
		printJSON(reply)
		return
	}
	fmt.Fprintf(stdout, "wrote %s\n  next: %s\n", reply.Path, reply.Next)
	switch trial := reply.Trial; {
	case trial == nil:
	case trial.OK:
		fmt.Fprintf(stdout, "%s is ready; %s\n  next: tau-run do \"TASK\"\n", reply.TaskFile, logs.Printable(trial.Summary))
	default:
		fmt.Fprintf(
			stdout,
			"the tests do not run in the sandbox: %s\n  next: correct setup and run in %s\n",
			logs.Printable(trial.Summary),
			reply.TaskFile,
		)
	}
}
