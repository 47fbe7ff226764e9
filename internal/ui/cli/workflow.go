package cli

import (
	"context"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/tau-run/tau-run/contracts/workflows"
	"github.com/tau-run/tau-run/internal/base/document"
	"github.com/tau-run/tau-run/internal/base/durable"
	"github.com/tau-run/tau-run/internal/base/problem"
	"github.com/tau-run/tau-run/pkg/contract"
	"github.com/tau-run/tau-run/pkg/runner"
	"github.com/tau-run/tau-run/pkg/runner/receipt"
)

func workflowNames() []string {
	names, _ := fs.Glob(workflows.Files, "*.hcl")
	for i := range names {
		names[i] = strings.TrimSuffix(names[i], ".hcl")
	}
	return names
}

// previewWorkflow reads a workflow with none of its variables given.
func (a *adapter) previewWorkflow(name string) (*contract.Contract, error) {
	text, err := workflows.Files.ReadFile(name + ".hcl")
	if err != nil {
		return nil, problem.New(problem.Invalid, "unknown_workflow", "tau-run workflow list", "there is no workflow %q", name)
	}
	options := a.runner.ContractOptions()
	options.Preview = true
	options.NoFiles = true
	c, found := contract.FromDocument(document.Parse(a.runner.Home.Path("workflows", name+".hcl"), text), options)
	if c == nil {
		return nil, found
	}
	return c, nil
}

func flagOf(variable string) string { return strings.ReplaceAll(variable, "_", "-") }

func (a *adapter) workflowCommand() *cobra.Command {
	list := &cobra.Command{
		Use:     "list",
		Short:   "Name the built-in workflows",
		Example: "  tau-run workflow list",
		Args:    cobra.NoArgs,
		RunE: a.action(func(context.Context, []string) error {
			var listed []listedWorkflow
			for _, name := range workflowNames() {
				c, err := a.previewWorkflow(name)
				if err != nil {
					return err
				}
				listed = append(listed, listedWorkflow{Name: name, Summary: c.Goal.Summary})
				if !a.json {
					fmt.Fprintf(stdout, "%s\n  %s\n", name, c.Goal.Summary)
				}
			}
			if a.json {
				printJSON(listed)
			}
			return nil
		}),
	}
	var source bool
	describe := &cobra.Command{
		Use:       "describe NAME",
		Short:     "Show a workflow's steps and flags",
		Example:   "  tau-run workflow describe repository-readiness",
		Args:      cobra.ExactArgs(1),
		ValidArgs: workflowNames(),
		RunE: a.action(func(_ context.Context, args []string) error {
			c, err := a.previewWorkflow(args[0])
			switch {
			case err != nil:
			case a.json:
				printJSON(workflowReply{
					Name:      c.ID,
					Summary:   c.Goal.Summary,
					Chart:     receipt.Chart(c, nil),
					Variables: c.Variables,
					Source:    string(c.Bound.Raw),
				})
			case source:
				fmt.Fprint(stdout, string(c.Bound.Raw))
			default:
				fmt.Fprintln(stdout, receipt.Chart(c, nil))
				for _, v := range c.Variables {
					fmt.Fprintf(stdout, "  --%-14s %s\n", flagOf(v.Name), v.Description)
				}
			}
			return err
		}),
	}
	describe.Flags().BoolVar(&source, "source", false, "print its contract, to copy and change")
	run := a.workflowRunCommand()
	command := &cobra.Command{
		Use:     "workflow",
		Short:   "Run a built-in contract on a repository",
		Example: list.Example + "\n" + run.Example,
	}
	command.AddCommand(list, describe, run)
	return command
}

func (a *adapter) workflowRunCommand() *cobra.Command {
	var start runner.Start
	var view bool
	command := &cobra.Command{
		Use:       "run NAME",
		Short:     "Run a workflow",
		Args:      cobra.ExactArgs(1),
		ValidArgs: workflowNames(),
		Example:   "  tau-run workflow run repository-readiness --require-clean\n  tau-run workflow run durable-repository-qualification --publish-path ../qualified --open-viewer",
	}
	variables := pflag.NewFlagSet("", pflag.ContinueOnError)
	variables.String("repo", ".", "the repository's `PATH`")
	variables.String("goal", "", "what the run is for")
	variables.Bool("require-clean", false, "readiness: any changed or untracked file blocks")
	variables.String("publish-path", "", "qualification: a new or empty `DIR` for the report")
	variables.String("test-command", "", "qualification: shell `TEXT` in place of the detected one")
	variables.String("build-command", "", "qualification: shell `TEXT` in place of the detected one")
	command.Flags().AddFlagSet(variables)
	command.Flags().StringVar(&start.Dir, "run-dir", "", "keep the run in `DIR`")
	command.Flags().BoolVar(&view, "open-viewer", false, "watch it in the browser")
	command.RunE = a.action(func(ctx context.Context, args []string) error {
		c, err := a.loadWorkflow(args[0], variables)
		if err != nil {
			return err
		}
		if view {
			a.viewOnStart()
		}
		r, err := a.runner.Run(ctx, c, start)
		if err = a.ended(r, err); err == nil && !a.json {
			reports, _ := filepath.Glob(filepath.Join(r.RunDir, receipt.ResultsDir, "*.md"))
			for _, path := range reports {
				fmt.Fprintln(stdout, "report: "+path)
			}
		}
		return err
	})
	return command
}

// loadWorkflow keeps a copy in the home, so that a receipt names a file which can be run again.
func (a *adapter) loadWorkflow(name string, flags *pflag.FlagSet) (*contract.Contract, error) {
	preview, err := a.previewWorkflow(name)
	if err != nil {
		return nil, err
	}
	given := map[string]string{}
	options := a.runner.ContractOptions()
	flags.VisitAll(func(f *pflag.Flag) {
		given[f.Name] = f.Value.String()
		if !f.Changed && f.Name != "repo" || given[f.Name] == "" {
			delete(given, f.Name)
		} else if f.Name == "repo" || f.Name == "publish-path" {
			given[f.Name], _ = filepath.Abs(given[f.Name])
		}
	})
	options.Vars = map[string]any{}
	options.Source = new("")
	options.Loose = true
	help := "tau-run workflow describe " + name
	for _, v := range preview.Variables {
		if value, isGiven := given[flagOf(v.Name)]; isGiven {
			options.Vars[v.Name] = contract.Typed(value)
		} else if !v.Has("default") {
			return nil, problem.New(problem.Invalid, "usage", help, "%s needs --%s", name, flagOf(v.Name))
		}
		delete(given, flagOf(v.Name))
	}
	if len(given) > 0 {
		return nil, problem.New(problem.Invalid, "usage", help, "%s takes no --%s", name, slices.Sorted(maps.Keys(given))[0])
	}
	if _, err = a.runner.Home.Make("workflows"); err == nil {
		err = durable.WriteFile(preview.Bound.Path, preview.Bound.Raw)
	}
	if err != nil {
		return nil, err
	}
	c, found := contract.Load(preview.Bound.Path, options)
	if c == nil {
		return nil, found
	}
	return c, nil
}
