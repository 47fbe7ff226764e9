package cli

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tau-run/tau-run/internal/base/digest"
	"github.com/tau-run/tau-run/internal/base/document"
	"github.com/tau-run/tau-run/internal/base/lazy"
	"github.com/tau-run/tau-run/internal/base/logs"
	"github.com/tau-run/tau-run/internal/base/problem"
	"github.com/tau-run/tau-run/internal/base/shellword"
	"github.com/tau-run/tau-run/internal/setup/scaffold"
	"github.com/tau-run/tau-run/internal/ui/cli/progress"
	"github.com/tau-run/tau-run/pkg/executor"
	"github.com/tau-run/tau-run/pkg/executor/executortest"
	"github.com/tau-run/tau-run/pkg/machine"
	"github.com/tau-run/tau-run/pkg/runner/engine"
	"github.com/tau-run/tau-run/pkg/runner/host"
)

var pluginName = lazy.Regexp(`^[a-z][a-z0-9_-]{0,39}$`)

func checkPluginName(name string) error {
	if !pluginName.MatchString(name) || machine.BuiltIn("")[name] != nil || name == "human" || name == "scheduler" || name == "provider" {
		return problem.New(
			problem.Invalid,
			"invalid_id",
			"use lower-case letters, digits, - and _",
			"%.60q cannot name a plugin, or is built in",
			name,
		)
	}
	return nil
}

// pluginAt is the file that was named, or else the plugin of that name.
func (a *adapter) pluginAt(named string) (host.Entry, error) {
	if entry, known := a.runner.Plugins()[named]; known {
		return entry, nil
	}
	path, err := filepath.Abs(named)
	if info, statErr := os.Stat(path); err == nil && (statErr != nil || !info.Mode().IsRegular() || info.Mode()&0o100 == 0) {
		err = problem.New(problem.Invalid, "file_unreadable", "build it first, and name the program itself", "%s is not an executable file", named)
	}
	return host.Entry{Argv: []string{path}}, err
}

func (a *adapter) pluginCommand() *cobra.Command {
	list := &cobra.Command{
		Use:     "list",
		Short:   "Show the executors, with their config keys",
		Example: "  tau-run plugin list",
		Args:    cobra.NoArgs,
		RunE: a.action(func(context.Context, []string) error {
			a.listPlugins()
			return nil
		}),
	}
	install := &cobra.Command{
		Use:     "install PATH",
		Short:   "Copy a plugin into $TAU_HOME/plugins and pin its digest",
		Example: "  tau-run plugin install ./tau-executor-jira",
		Args:    cobra.ExactArgs(1),
		RunE:    a.action(func(_ context.Context, args []string) error { return a.installPlugin(args[0]) }),
	}
	remove := &cobra.Command{
		Use:     "remove NAME",
		Short:   "Delete an installed plugin",
		Example: "  tau-run plugin remove jira",
		Args:    cobra.ExactArgs(1),
		RunE: a.action(func(_ context.Context, args []string) error {
			if entry, known := a.runner.Plugins()[args[0]]; !known || entry.BuiltIn {
				return problem.New(problem.Invalid, "unknown_executor", "tau-run plugin list", "no plugin %q has been installed", args[0])
			}
			return a.done("removed "+args[0], host.Remove(a.runner.Home.Path("plugins"), args[0]))
		}),
	}
	hold := &cobra.Command{
		Use:    "hold PLUGIN DIR TAG",
		Hidden: true,
		Args:   cobra.ExactArgs(3),
		RunE: a.action(func(ctx context.Context, args []string) error {
			entry, err := a.pluginAt(args[0])
			if err != nil {
				return err
			}
			return (&executortest.Kit{Plugin: entry}).Hold(ctx, args[1], args[2])
		}),
	}
	command := &cobra.Command{
		Use:     "plugin",
		Short:   "Write, test and install executors",
		Example: "  tau-run plugin new jira --lang python\n" + list.Example,
	}
	command.AddCommand(list, a.pluginNewCommand(), a.pluginTestCommand(), install, remove, hold)
	return command
}

func (a *adapter) listPlugins() {
	var listed []listedPlugin
	registry := a.runner.Plugins()
	for _, name := range registry.Names() {
		kind := "built in"
		if entry := registry[name]; !entry.BuiltIn {
			kind = map[bool]string{true: "pinned", false: "not pinned"}[entry.Pin != ""]
		}
		item := listedPlugin{Name: name, Kind: kind}
		text := fmt.Sprintf("%s (%s)", name, kind)
		if d, err := a.runner.Catalog.Describe(name); err != nil {
			item.Error = err.Error()
			text = text + "\n  " + err.Error()
			a.exit = problem.Blocked
		} else {
			keys := d.Keys()
			if name == "local" {
				keys = []string{} // It takes run, command or command_spec from the node.
			}
			item.pluginFacts = &pluginFacts{Version: d.Version, SHA256: d.SHA256, ConfigKeys: keys}
			text += fmt.Sprintf(" %s %.12s\n  config: %s", d.Version, d.SHA256, cmp.Or(strings.Join(keys, ", "), "none"))
		}
		listed = append(listed, item)
		if !a.json {
			fmt.Fprintln(stdout, logs.Printable(text))
		}
	}
	if a.json {
		printJSON(listed)
	}
}

// installPlugin starts the copy, not the original, so that one which needs the files beside it fails now.
func (a *adapter) installPlugin(path string) error {
	program, err := os.ReadFile(path)
	if err != nil {
		return problem.New(problem.Invalid, "file_unreadable", "build it first, and name the program itself", "%v", err)
	}
	dir, err := a.runner.Home.Make("plugins")
	if err != nil {
		return err
	}
	trial := filepath.Join(dir, "."+rand.Text())
	defer os.Remove(trial)
	if err := os.WriteFile(trial, program, 0o700); err != nil {
		return err
	}
	plugins := host.New(host.Registry{"new": {Argv: []string{trial}}}, os.Environ(), rand.Text()+"/", func(s string) string {
		return s
	})
	defer plugins.Close()
	d, err := plugins.Describe("new")
	if err != nil {
		return problem.New(problem.Invalid, "plugin_failed", shellword.Join("tau-run", "plugin", "test", path), "%v", err)
	}
	if err = checkPluginName(d.Name); err == nil {
		err = host.Install(dir, d.Name, program)
	}
	if err == nil && a.json {
		printJSON(installReply{OK: true, Name: d.Name, Version: d.Version, SHA256: digest.Of(program)})
	} else if err == nil {
		fmt.Fprintf(stdout, "installed %s %s, pinned to %s\n", d.Name, progress.Line(d.Version), digest.Of(program))
	}
	return err
}

func (a *adapter) pluginNewCommand() *cobra.Command {
	var language, dir string
	command := &cobra.Command{
		Use:     "new NAME",
		Short:   "Write a plugin's project, ready to build",
		Example: "  tau-run plugin new jira --lang python",
		Args:    cobra.ExactArgs(1),
		RunE: a.action(func(_ context.Context, args []string) error {
			if err := checkPluginName(args[0]); err != nil {
				return err
			}
			dir = cmp.Or(dir, args[0])
			commands, err := scaffold.Write(dir, args[0], language)
			commands = shellword.Join("cd", dir) + "\n" + commands
			if err == nil && a.json {
				printJSON(scaffoldReply{OK: true, Dir: dir, Next: commands})
			} else if err == nil {
				fmt.Fprintf(stdout, "wrote %s; next:\n\n%s", dir, commands)
			}
			return err
		}),
	}
	command.Flags().StringVar(&language, "lang", "go", "go or python")
	command.Flags().StringVar(&dir, "dir", "", "the project's folder (default NAME)")
	return command
}

func (a *adapter) pluginTestCommand() *cobra.Command {
	var config string
	command := &cobra.Command{
		Use:     "test PATH|NAME",
		Short:   "Test a plugin, in any language, against the protocol",
		Args:    cobra.ExactArgs(1),
		Example: "  tau-run plugin test ./tau-executor-jira\n  tau-run plugin test jira --config '{\"project\": \"TEST\"}'",
		RunE: a.action(func(ctx context.Context, args []string) error {
			entry, err := a.pluginAt(args[0])
			self, _ := os.Executable()
			kit := executortest.Kit{Plugin: entry, HostCommand: []string{self, "plugin", "hold", "--", args[0]}}
			if config != "" && document.UnmarshalJSON([]byte(config), &kit.Config) != nil {
				err = problem.New(problem.Invalid, "usage", "tau-run plugin test --help", "--config must be a JSON object")
			}
			if err != nil {
				return err
			}
			var outcomes []executortest.Outcome
			err = kit.Run(ctx, func(o executortest.Outcome) {
				outcomes = append(outcomes, o)
				if o.Status == executor.Fail {
					a.exit = problem.Blocked
				}
				if !a.json {
					fmt.Fprintln(
						stdout,
						progress.Paint(os.Stdout, engine.Status(o.Status), o.Status),
						logs.Printable(strings.TrimSuffix(o.Name+": "+o.Message, ": ")),
					)
				}
			})
			if err == nil && a.json {
				printJSON(conformanceReply{OK: a.exit == problem.Passed, Tests: outcomes})
			}
			return err
		}),
	}
	command.Flags().StringVar(&config, "config", "", "a config in `JSON` with which its own work passes (default its example_config)")
	return command
}
