package cli

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"github.com/tau-run/tau-run/internal/app"
	"github.com/tau-run/tau-run/internal/base/document"
	"github.com/tau-run/tau-run/internal/base/logs"
	"github.com/tau-run/tau-run/internal/base/problem"
	"github.com/tau-run/tau-run/internal/queue/backlog"
	"github.com/tau-run/tau-run/internal/queue/inbox"
	"github.com/tau-run/tau-run/pkg/contract"
)

type plan struct {
	File string `json:"file"`
	app.Plan
}

func (a *adapter) planCommand() *cobra.Command {
	var terms backlog.Terms
	var vars variables
	command := &cobra.Command{
		Use:     "plan [FILE|INBOX]...",
		Short:   "Show the chart, and the most attempts, time and money that runs can take",
		Long:    "Show the chart, and the most attempts, time and money that runs can take. With no argument, plan the whole inbox.",
		Example: "  tau-run plan fix.hcl --each issues.jsonl\n  tau-run plan",
		RunE: a.action(func(ctx context.Context, paths []string) error {
			if len(paths) == 0 {
				dir, err := a.runner.Home.Make("inbox")
				paths = []string{dir}
				if err != nil {
					return err
				}
			}
			if err := terms.Check(); err != nil {
				return err
			}
			if err := a.readBacklog(ctx, &vars); err != nil {
				return err
			}
			options := a.runner.ContractOptions()
			options.Capped = terms.BudgetUSD > 0
			plans, found, err := a.plans(paths, vars, options)
			if err == nil {
				a.printPlans(plans, found, terms)
			}
			return err
		}),
	}
	vars.register(command)
	registerTerms(command, &terms)
	return command
}

func (a *adapter) plans(paths []string, vars variables, options contract.Options) (plans []plan, all contract.Diagnostics, err error) {
	plans = []plan{}
	all = contract.Diagnostics{}
	planOf := func(path string, c *contract.Contract) plan { return plan{path, a.service.Plan(c)} }
	add := func(path string, c *contract.Contract, found contract.Diagnostics) {
		all = append(all, found...)
		if c != nil {
			plans = append(plans, planOf(path, c))
		}
	}
	for _, path := range paths {
		if info, err := os.Stat(path); err == nil && info.IsDir() {
			dir, _ := filepath.Abs(path)
			if err := inbox.Inbox(dir).Pending(options, add); err != nil {
				return nil, nil, err
			}
			continue
		}
		// A missing variable could be a limit, so there is no worst case without it.
		var own []plan
		l, err := vars.load(document.Read(path), options, func(c *contract.Contract) { own = append(own, planOf(path, c)) })
		if err != nil {
			return nil, nil, err
		}
		all = append(all, l.found...)
		if !l.found.HasErrors() {
			plans = append(plans, own...)
		}
	}
	return plans, all, nil
}

func (a *adapter) printPlans(plans []plan, found contract.Diagnostics, terms backlog.Terms) {
	total := contract.Bounds{CostUSD: new(0.0), Tokens: new(int64(0))}
	for _, p := range plans {
		total = total.Plus(p.Bounds)
	}
	if terms.Until != "" {
		total.Seconds = min(total.Seconds, max(time.Until(terms.Until.From(time.Now())).Seconds(), 0))
	}
	if terms.BudgetUSD > 0 && (total.CostUSD == nil || *total.CostUSD > terms.BudgetUSD) {
		total.CostUSD = &terms.BudgetUSD
	}
	if found.HasErrors() {
		a.exit = problem.Invalid
	}
	daily := a.runner.Settings.Budget.USDPerDay
	if a.json {
		report := planReply{OK: !found.HasErrors(), Plans: plans, Total: total, Diagnostics: found}
		report.USDPerDay = daily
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
	if (len(plans) != 1 || terms != backlog.Terms{}) && (len(plans) > 0 || !found.HasErrors()) {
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
