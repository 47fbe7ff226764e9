package cli

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"github.com/tau-run/tau-run/internal/base/logs"
	"github.com/tau-run/tau-run/internal/base/problem"
	"github.com/tau-run/tau-run/internal/base/shellword"
	"github.com/tau-run/tau-run/internal/queue/inbox"
	"github.com/tau-run/tau-run/internal/setup/starter"
	"github.com/tau-run/tau-run/internal/tau/lane"
	"github.com/tau-run/tau-run/pkg/contract"
	"github.com/tau-run/tau-run/pkg/runner/receipt"
)

func (a *adapter) initCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "init [FILE]",
		Short:   "Write a first contract for the repository you are in",
		Example: "  tau-run init\n  tau-run init checks/nightly.hcl",
		Args:    cobra.MaximumNArgs(1),
		RunE: a.action(func(ctx context.Context, args []string) error {
			path := append(args, "contract.hcl")[0]
			if err := starter.Write(ctx, path); err != nil {
				return err
			}
			if next := shellword.Join("tau-run", "run", path); a.json {
				printJSON(map[string]any{"ok": true, "path": path, "next": next})
			} else {
				fmt.Fprintf(stdout, "wrote %s\n  next: %s\n", path, next)
			}
			return nil
		}),
	}
}

func (a *adapter) schemaCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "schema",
		Short:   "Print the JSON Schema of contracts, for editors",
		Example: "  tau-run schema > contract.schema.json",
		Args:    cobra.NoArgs,
		RunE: a.action(func(context.Context, []string) error {
			fmt.Fprintf(stdout, "%s", contract.JSONSchema())
			return nil
		}),
	}
}

func (a *adapter) validateCommand() *cobra.Command {
	var vars variables
	var noFiles bool
	command := &cobra.Command{
		Use:               "validate FILE...",
		Short:             "Report every mistake in contracts",
		Example:           "  tau-run validate contracts/*.hcl\n  tau-run validate --no-files from-another-machine.yaml",
		Args:              cobra.MinimumNArgs(1),
		ValidArgsFunction: completeContract,
		RunE: a.action(func(_ context.Context, paths []string) error {
			options := a.runner.ContractOptions()
			all := contract.Diagnostics{}
			options.Preview = true
			options.NoFiles = noFiles
			for _, path := range paths {
				_, found, err := vars.load(path, options)
				if err != nil {
					return err
				}
				all = append(all, found...)
				if !a.json {
					printDiagnostics(found)
					if !found.HasErrors() {
						fmt.Fprintf(stdout, "%s: ok\n", path)
					}
				}
			}
			if all.HasErrors() {
				a.exit = problem.Invalid
			}
			if a.json {
				printJSON(map[string]any{"ok": !all.HasErrors(), "diagnostics": all})
			}
			return nil
		}),
	}
	vars.register(command)
	command.Flags().BoolVar(&noFiles, "no-files", false, "skip the files and plugins that a contract points at")
	return command
}

type plan struct {
	File  string `json:"file"`
	DagID string `json:"dag_id"`
	Chart string `json:"chart"`
	// Advice is what route memory knows.
	Advice []string `json:"advice,omitempty"`
	contract.Bounds
}

func (a *adapter) planCommand() *cobra.Command {
	var vars variables
	command := &cobra.Command{
		Use:     "plan [FILE|INBOX]...",
		Short:   "Show the chart, and the most attempts, time and money that runs can take",
		Long:    "Show the chart, and the most attempts, time and money that runs can take. With no argument, plan the whole inbox.",
		Example: "  tau-run plan fix.hcl --each issues.jsonl\n  tau-run plan",
		RunE: a.action(func(_ context.Context, paths []string) error {
			if len(paths) == 0 {
				dir, err := a.runner.Home.Make("inbox")
				paths = []string{dir}
				if err != nil {
					return err
				}
			}
			plans, found, err := a.plans(paths, vars)
			if err == nil {
				a.printPlans(plans, found)
			}
			return err
		}),
	}
	vars.register(command)
	return command
}

func (a *adapter) plans(paths []string, vars variables) (plans []plan, all contract.Diagnostics, err error) {
	plans = []plan{}
	all = contract.Diagnostics{}
	advice := map[string][]string{}
	add := func(path string, c *contract.Contract, found contract.Diagnostics) {
		all = append(all, found...)
		if c != nil {
			if _, known := advice[c.ID]; !known {
				advice[c.ID] = lane.Advice(a.runner.Home, c.ID)
			}
			plans = append(plans, plan{path, c.ID, receipt.Chart(c, nil), advice[c.ID], c.Bounds(time.Now())})
		}
	}
	for _, path := range paths {
		if info, err := os.Stat(path); err == nil && info.IsDir() {
			dir, _ := filepath.Abs(path)
			if err := inbox.Inbox(dir).Pending(a.runner.ContractOptions(), add); err != nil {
				return nil, nil, err
			}
			continue
		}
		// A missing variable could be a limit, so there is no worst case without it.
		contracts, found, err := vars.load(path, a.runner.ContractOptions())
		if err != nil {
			return nil, nil, err
		}
		all = append(all, found...)
		for _, c := range contracts {
			add(path, c, nil)
		}
	}
	return plans, all, nil
}

func (a *adapter) printPlans(plans []plan, found contract.Diagnostics) {
	total := contract.Bounds{CostUSD: new(0.0), Tokens: new(int64(0))}
	for _, p := range plans {
		total = total.Plus(p.Bounds)
	}
	if found.HasErrors() {
		a.exit = problem.Invalid
	}
	daily := a.runner.Settings.Budget.USDPerDay
	if a.json {
		report := map[string]any{"ok": !found.HasErrors(), "plans": plans, "total": total, "diagnostics": found}
		if daily > 0 {
			report["usd_per_day"] = daily
		}
		printJSON(report)
		return
	}
	printDiagnostics(found)
	for i, p := range plans {
		if i == 0 || p.Chart != plans[i-1].Chart || p.File != plans[i-1].File {
			fmt.Fprintf(stdout, "%s\nat most: %s\n", logs.Printable(p.Chart), describeBounds(p.Bounds))
			for _, line := range p.Advice {
				fmt.Fprintln(stdout, "advice: "+logs.Printable(line))
			}
			fmt.Fprintln(stdout)
		}
	}
	if len(plans) != 1 && (len(plans) > 0 || !found.HasErrors()) {
		fmt.Fprintf(stdout, "%s, one after another, at most: %s\n", count(len(plans), "run"), describeBounds(total))
	}
	if daily > 0 {
		fmt.Fprintf(stdout, "all runs together stop at %s a day\n", dollars(daily))
	}
}

func describeBounds(b contract.Bounds) string {
	text := fmt.Sprintf("%s, %s", count(b.Attempts, "attempt"), contract.Seconds(min(b.Seconds, 9e9)).Round(time.Second))
	if b.Tokens != nil {
		text += ", " + count(int(*b.Tokens), "token")
	}
	if b.CostUSD == nil {
		return text + ", no cap on money"
	}
	return text + ", " + dollars(*b.CostUSD)
}
