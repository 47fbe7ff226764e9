// Package cli is the command line: flags in, text and JSON out.
package cli

import (
	"context"
	"errors"
	"slices"

	"github.com/spf13/cobra"

	"github.com/tau-run/tau-run/internal/app"
	"github.com/tau-run/tau-run/internal/base/home"
	"github.com/tau-run/tau-run/internal/base/problem"
	"github.com/tau-run/tau-run/internal/ui/cli/progress"
	"github.com/tau-run/tau-run/pkg/machine"
	"github.com/tau-run/tau-run/pkg/runner"
	"github.com/tau-run/tau-run/pkg/runner/store"
)

// adapter is what the commands share.
type adapter struct {
	json    bool
	service *app.Service
	// runner is the service's, for the features that compile contracts of their own.
	runner *runner.Runner
	// observe hears of runs' progress. A command may replace it before it starts one.
	observe func(runner.Update)
	display progress.Display
	// started is set once the arguments have been accepted.
	started bool
	exit    int
}

// Main runs one command, and returns its exit code.
func Main(args []string) int {
	ctx := untilInterrupted()
	outliveClosedPipes()
	suspendTogether()

	a := &adapter{}
	a.observe = a.display.Observe
	root := a.root()
	root.SetOut(stdout)
	root.SetArgs(unalias(args))
	command, err := root.ExecuteContextC(ctx)
	if err != nil && !a.started {
		a.json = slices.Contains(unalias(args), "--json")
		if _, known := errors.AsType[*problem.Problem](err); !known {
			err = problem.New(problem.Invalid, "usage", command.CommandPath()+" --help", "%v", err)
		}
	}
	if err != nil {
		a.printError(err)
	}
	a.display.Clear()
	return exitAfterPrinting(a.exit)
}

const setUpGroup = "Set up this machine:"

func (a *adapter) root() *cobra.Command {
	cobra.EnableCommandSorting = false // Each group lists its commands in the order of their use.
	root := &cobra.Command{
		Use:   "tau-run",
		Short: "Run agent work from contract files, and check what the agents claim",
		Long: `tau-run has coding agents work through a backlog, proves each change by its tests, and lands what passes together.

RUN is a run's id, a unique start or last part of one, "last", or a run's folder.

Exit codes:
    0  passed
    1  blocked or failed
    2  invalid contract or usage
    3  waiting for a person, or not ready
    4  tau-run itself could not work
  130  interrupted`,
		Example: `  tau-run do --each backlog.md --until 07:00
  tau-run status --todo
  tau-run land --all
  tau-run init && tau-run run contract.hcl`,
		Version:       machine.Version(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.PersistentFlags().BoolVar(&a.json, "json", false, "print one JSON value on stdout")
	for _, group := range []struct {
		title    string
		commands []*cobra.Command
	}{
		{"Have agents do tasks:", []*cobra.Command{a.initCommand(), a.doCommand()}},
		{"Review the results:", []*cobra.Command{
			a.statusCommand(), a.diffCommand(), a.logsCommand(), a.viewCommand(), a.uiCommand(), a.chatCommand(),
		}},
		{"Land them, or send them back:", []*cobra.Command{a.landCommand(), a.prCommand(), a.reviseCommand(), a.dropCommand()}},
		{"Prove commits, and check proof:", []*cobra.Command{a.proveCommand(), a.verifyCommand()}},
		{"Write and run your own contracts:", []*cobra.Command{
			a.validateCommand(), a.planCommand(), a.schemaCommand(), a.runCommand(), a.workflowCommand(),
		}},
		{"Steer a run that waits or has failed:", append(a.decisionCommands(), a.resumeCommand(), a.goalCommand())},
		{"Run unattended:", []*cobra.Command{a.submitCommand(), a.watchCommand(), a.watchdogCommand(), a.pruneCommand()}},
		{"Get a second opinion:", []*cobra.Command{
			a.colleagueCommand(), a.hookCommand(), a.askCommand(), a.oneShotCommand(), a.roundtableCommand(), a.competeCommand(),
		}},
		{setUpGroup, []*cobra.Command{
			a.doctorCommand(), a.sanityCommand(), a.pluginCommand(), a.mcpCommand(), a.webGPTCommand(), a.versionCommand(),
		}},
		{"Use Tau's proof records and lanes:", []*cobra.Command{
			a.latestProofsCommand(), a.proofStatusCommand(), a.proofIndexCommand(), a.researchCommand(), a.laneCommand(),
		}},
	} {
		root.AddGroup(&cobra.Group{ID: group.title, Title: group.title})
		for _, command := range group.commands {
			command.GroupID = group.title
			root.AddCommand(command)
			if !command.Runnable() { // Without this, a mistyped subcommand prints the help and exits 0.
				command.Args = cobra.NoArgs
				command.RunE = func(group *cobra.Command, _ []string) error { return group.Help() }
			}
		}
	}
	root.SetHelpCommandGroupID(setUpGroup)
	root.SetCompletionCommandGroupID(setUpGroup)
	root.AddCommand(a.chairCommand(), a.turnCommand())
	return root
}

// reportsBadSettings marks a command that nobody watches, and that must run in order to tell of the fault.
const reportsBadSettings = "reports-bad-settings"

// action makes a command's body, which runs once the home and the settings have been read.
func (a *adapter) action(do func(ctx context.Context, args []string) error) func(*cobra.Command, []string) error {
	return func(command *cobra.Command, args []string) error {
		a.started = true
		service, err := app.Open(func(u runner.Update) { a.observe(u) })
		if err != nil && (service == nil || command.Annotations[reportsBadSettings] == "") {
			return err
		}
		defer service.Runner.Close()
		a.service = service
		a.runner = service.Runner
		return do(command.Context(), args)
	}
}

// onRun is action for a command whose first argument is a run.
func (a *adapter) onRun(do func(ctx context.Context, dir string, rest []string) error) func(*cobra.Command, []string) error {
	return a.action(func(ctx context.Context, args []string) error {
		dir, err := a.service.Find(args[0])
		if err != nil {
			return err
		}
		return do(ctx, dir, args[1:])
	})
}

func completeRun(_ *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	if len(args) > 0 {
		return nil, cobra.ShellCompDirectiveDefault
	}
	names := []string{"last"}
	dir, _ := home.Locate()
	runs, _ := store.Store{Home: dir}.List(typed)
	for _, run := range runs {
		names = append(names, run.Name)
	}
	return names, cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveKeepOrder
}

func completeContract(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
	return []string{"hcl", "json", "yaml", "yml"}, cobra.ShellCompDirectiveFilterFileExt
}
