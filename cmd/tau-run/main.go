// Command tau-run runs contracts and checks what their nodes claim.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime/debug"
	"slices"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/tau-run/tau-run/internal/config"
	"github.com/tau-run/tau-run/internal/home"
	"github.com/tau-run/tau-run/internal/problem"
	"github.com/tau-run/tau-run/internal/progress"
	"github.com/tau-run/tau-run/pkg/executor"
	"github.com/tau-run/tau-run/pkg/runner"
	"github.com/tau-run/tau-run/pkg/runner/host"
	"github.com/tau-run/tau-run/plugins/agent"
	"github.com/tau-run/tau-run/plugins/architecture"
	"github.com/tau-run/tau-run/plugins/colleague"
	"github.com/tau-run/tau-run/plugins/github"
	"github.com/tau-run/tau-run/plugins/local"
	"github.com/tau-run/tau-run/plugins/model"
	"github.com/tau-run/tau-run/plugins/pool"
	"github.com/tau-run/tau-run/plugins/repository"
	"github.com/tau-run/tau-run/plugins/search"
	"github.com/tau-run/tau-run/plugins/webgpt"
)

// servePlugin is the argument with which tau-run starts itself as a built-in plugin.
const servePlugin = "serve-plugin"

func builtInPlugins(dir home.Home) map[string]executor.Executor {
	return map[string]executor.Executor{
		"local": local.Executor{Version: version()}, "model": model.Executor{Version: version()}, "colleague": colleague.Executor{Version: version()},
		"agent": agent.Executor{Version: version()}, "pool": pool.Executor{Version: version()}, "search": search.Executor{Version: version()},
		"webgpt": webgpt.Executor{Version: version(), Dir: dir.Path("webgpt")}, "create-architecture": architecture.Executor{Version: version()},
		"repository": repository.Executor{Version: version()}, "github": github.Executor{Version: version()},
	}
}

func version() string {
	if info, ok := debug.ReadBuildInfo(); ok {
		return info.Main.Version
	}
	return "(devel)"
}

// app is what the commands share.
type app struct {
	json    bool
	runner  *runner.Runner
	display progress.Display
	// started is set once the arguments have been accepted.
	started bool
	exit    int
}

func main() {
	if len(os.Args) == 4 && os.Args[1] == servePlugin && builtInPlugins("")[os.Args[2]] != nil {
		executor.Serve(builtInPlugins(home.Home(os.Args[3]))[os.Args[2]])
		return
	}
	signals := []os.Signal{os.Interrupt, syscall.SIGTERM}
	if !signal.Ignored(syscall.SIGHUP) { // as it is under nohup
		signals = append(signals, syscall.SIGHUP)
	}
	ctx, stop := signal.NotifyContext(context.Background(), signals...)
	// A second Ctrl-C ends the runner at once; the plugins then clear up by themselves.
	context.AfterFunc(ctx, stop)

	a := &app{}
	root := a.root()
	root.SetArgs(unalias(os.Args[1:]))
	command, err := root.ExecuteContextC(ctx)
	if err != nil && !a.started {
		a.json = slices.Contains(unalias(os.Args[1:]), "--json")
		if _, known := errors.AsType[*problem.Problem](err); !known {
			err = problem.New(problem.Invalid, "usage", command.CommandPath()+" --help", "%v", err)
		}
	}
	if err != nil {
		a.printError(err)
	}
	os.Exit(a.exit)
}

func (a *app) root() *cobra.Command {
	root := &cobra.Command{
		Use:   "tau-run",
		Short: "Run agent work from contract files, and check what the agents claim",
		Long: `tau-run runs the nodes of a contract, checks what they claim, and leaves a signed receipt.

RUN is a run's id, a unique start of one, "last", or a run's folder.

Exit codes:
    0  passed
    1  blocked or failed
    2  invalid contract or usage
    3  waiting for a person, or not ready
    4  tau-run itself could not work
  130  interrupted`,
		Example: `  tau-run init && tau-run run contract.hcl
  tau-run watch &
  tau-run submit fix.hcl --each issues.jsonl
  tau-run status --since 12h`,
		Version: version(), SilenceErrors: true, SilenceUsage: true,
	}
	root.PersistentFlags().BoolVar(&a.json, "json", false, "print one JSON value on stdout")
	for _, group := range []struct {
		title    string
		commands []*cobra.Command
	}{
		{"Write contracts:", []*cobra.Command{a.initCommand(), a.validateCommand(), a.planCommand(), a.schemaCommand()}},
		{"Run them:", []*cobra.Command{a.runCommand(), a.watchCommand(), a.submitCommand(), a.workflowCommand()}},
		{"Look at runs:", []*cobra.Command{a.statusCommand(), a.logsCommand(), a.diffCommand(), a.viewCommand()}},
		{"Check proof:", []*cobra.Command{a.verifyCommand(), a.latestProofsCommand(), a.proofStatusCommand(), a.proofIndexCommand()}},
		{"Steer a run:", append(a.decisionCommands(), a.resumeCommand(), a.goalCommand(), a.prCommand(), a.laneCommand())},
		{"Get a second opinion:", []*cobra.Command{a.colleagueCommand(), a.hookCommand()}},
		{"Ask agents:", []*cobra.Command{a.askCommand(), a.oneShotCommand(), a.roundtableCommand(), a.competeCommand(), a.webGPTCommand(), a.researchCommand()}},
		{"Operate:", []*cobra.Command{a.pluginCommand(), a.watchdogCommand(), a.pruneCommand(), a.doctorCommand(), a.sanityCommand()}},
	} {
		root.AddGroup(&cobra.Group{ID: group.title, Title: group.title})
		for _, command := range group.commands {
			command.GroupID = group.title
			root.AddCommand(command)
		}
	}
	return root
}

// reportsBadSettings marks a command that nobody watches, and that must run in order to tell of the fault.
const reportsBadSettings = "reports-bad-settings"

// action makes a command's body, which runs once the home and the settings have been read.
func (a *app) action(do func(ctx context.Context, args []string) error) func(*cobra.Command, []string) error {
	return func(command *cobra.Command, args []string) error {
		a.started = true
		dir, err := home.Locate()
		if err != nil {
			return err
		}
		settings, err := config.Load()
		if err != nil && command.Annotations[reportsBadSettings] == "" {
			return err
		}
		self, err := os.Executable()
		if err != nil {
			return fmt.Errorf("cannot find tau-run's own program: %w", err)
		}
		builtIn := host.Registry{}
		for name := range builtInPlugins(dir) {
			builtIn[name] = host.Entry{Argv: []string{self, servePlugin, name, string(dir)}, BuiltIn: true}
		}
		a.runner = &runner.Runner{Home: dir, Settings: settings, Observe: a.display.Observe}
		a.runner.Plugins = func() host.Registry { return host.Discover(builtIn, dir.Path("plugins")) }
		return do(command.Context(), args)
	}
}

// onRun is action for a command whose first argument is a run.
func (a *app) onRun(do func(ctx context.Context, dir string, rest []string) error) func(*cobra.Command, []string) error {
	return a.action(func(ctx context.Context, args []string) error {
		dir, err := a.runner.Home.FindRun(args[0])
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
	runs, _ := dir.Runs(typed)
	for _, run := range runs {
		names = append(names, run.Name)
	}
	return names, cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveKeepOrder
}

func completeContract(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
	return []string{"hcl", "json", "yaml", "yml"}, cobra.ShellCompDirectiveFilterFileExt
}
