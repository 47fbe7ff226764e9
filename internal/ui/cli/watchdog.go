package cli

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/tau-run/tau-run/internal/base/config"
	"github.com/tau-run/tau-run/internal/base/logs"
	"github.com/tau-run/tau-run/internal/base/problem"
	"github.com/tau-run/tau-run/internal/base/quantity"
	"github.com/tau-run/tau-run/internal/ui/cli/progress"
	"github.com/tau-run/tau-run/watchdog"
)

// reportSweep says nothing of a sweep in which nothing happened.
func (a *adapter) reportSweep(r *watchdog.Receipt, err error) {
	if err != nil {
		a.display.Println(describeProblem(problem.Of(err)))
		return
	}
	for _, event := range r.Events {
		a.display.Println("watchdog: " + progress.Line(event))
	}
	if r.DeliveryError != "" {
		a.display.Println("watchdog: not delivered yet: " + progress.Line(r.DeliveryError))
	}
}

func (a *adapter) watchdogCommand() *cobra.Command {
	sweep := &cobra.Command{
		Use:         "sweep",
		Short:       "Make one tick, for cron: exit 0 if no alert is open, else 1",
		Example:     "  tau-run watchdog sweep",
		Args:        cobra.NoArgs,
		Annotations: map[string]string{reportsBadSettings: "yes"},
		RunE: a.action(func(ctx context.Context, _ []string) error {
			a.display.ManyRuns = true
			r, err := a.service.Tick(ctx, a.reportSweep)
			if err != nil {
				return err
			}
			a.reportSweep(r, nil)
			if a.json {
				printJSON(r)
			}
			if !r.OK {
				a.exit = problem.Blocked
			}
			return nil
		}),
	}
	run := &cobra.Command{
		Use:     "run",
		Short:   "Keep sweeping; tau-run watch does this too",
		Example: "  tau-run watchdog run",
		Args:    cobra.NoArgs,
		RunE: a.action(func(ctx context.Context, _ []string) error {
			a.display.ManyRuns = true
			a.service.KeepWatch(ctx, a.reportSweep)
			return ctx.Err()
		}),
	}
	status := &cobra.Command{
		Use:     "status",
		Short:   "Say when it last swept, what is open and what is due",
		Example: "  tau-run watchdog status",
		Args:    cobra.NoArgs,
		RunE: a.action(func(context.Context, []string) error {
			status, err := a.service.Watchdog().Status(time.Now())
			if err == nil && a.json {
				printJSON(status)
			} else if err == nil {
				fmt.Fprint(stdout, logs.Printable(describeWatchdog(status)))
			}
			return err
		}),
	}
	command := &cobra.Command{
		Use:     "watchdog",
		Short:   "Sweep for drift, send alerts and submit schedules",
		Example: "  tau-run watchdog install --apply\n  tau-run watchdog status",
	}
	command.AddCommand(sweep, run, status, a.ackCommand(), a.installCommand(), a.uninstallCommand())
	return command
}

func describeWatchdog(s watchdog.Status) (text string) {
	if last := s.LastSweep; last != nil {
		text = fmt.Sprintf(
			"last sweep: %s, %s ago: %s, %s\n",
			last.SweptAt.Format(time.RFC3339),
			time.Since(last.SweptAt).Round(time.Second),
			last.Status,
			count(last.Runs, "run"),
		)
		if last.Undelivered > 0 {
			text += fmt.Sprintf("%d not delivered: %s\n", last.Undelivered, last.DeliveryError)
		}
	} else {
		text = "it has never swept\n"
	}
	if s.Stopped {
		text += "the watchdog is stopped, so what follows may be out of date\n  next: tau-run watchdog install --apply, or tau-run watch\n"
	} else {
		text += "next sweep: " + s.NextSweep.Format(time.RFC3339) + "\n"
	}
	acknowledged := 0
	for _, alert := range s.Alerts {
		if !alert.AcknowledgedAt.IsZero() {
			acknowledged++
			continue
		}
		text += fmt.Sprintf("\n%s  %s\n  since:    %s\n  expected: %s\n  seen:     %s\n  next:     %s\n",
			alert.ID, alert.RunID, alert.FirstSeen.Format(time.RFC3339), alert.Expected, progress.Line(alert.Seen), alert.Next)
	}
	text += fmt.Sprintf("\n%s open, %d acknowledged\n", count(len(s.Alerts)-acknowledged, "alert"), acknowledged)
	for _, entry := range s.Schedules {
		text += fmt.Sprintf("\nschedule %s: %s\n", entry.Name, entry.Contract)
		for _, slot := range entry.Next {
			text += "  " + slot.Format("Mon 2006-01-02 15:04 MST") + "\n"
		}
		if entry.Problem != "" {
			text += entry.Problem + "\n"
		}
	}
	return text
}

func (a *adapter) ackCommand() *cobra.Command {
	var all bool
	command := &cobra.Command{
		Use:     "ack ALERT|RUN...",
		Short:   "Acknowledge alerts, by the start of their id or by their run",
		Example: "  tau-run watchdog ack run_blocked",
		RunE: a.action(func(ctx context.Context, refs []string) error {
			if all == (len(refs) > 0) {
				return problem.New(problem.Invalid, "usage", "tau-run watchdog status", "name some alerts, or pass --all")
			}
			alerts, err := a.service.Watchdog().Acknowledge(ctx, refs, all)
			if err == nil && a.json {
				printJSON(alerts)
			} else if err == nil {
				fmt.Fprintf(stdout, "acknowledged %s\n", count(len(alerts), "alert"))
			}
			return err
		}),
	}
	command.Flags().BoolVar(&all, "all", false, "every open alert")
	return command
}

func (a *adapter) pruneCommand() *cobra.Command {
	var limits config.Retention
	var dryRun, branches bool
	command := &cobra.Command{
		Use:     "prune",
		Short:   "Remove old snapshots and finished runs, and what dead runners have left",
		Args:    cobra.NoArgs,
		Long:    "Remove old snapshots and finished runs, and what dead runners have left. Unfinished runs, and those whose branch is not merged, always stay.",
		Example: "  tau-run prune --older-than 30d --dry-run\n  tau-run prune --max-size 10GB",
		RunE: a.action(func(ctx context.Context, _ []string) error {
			if limits == (config.Retention{}) {
				limits = a.runner.Settings.Retention
			}
			pruned, err := a.service.Prune(ctx, limits, branches, dryRun)
			if err == nil && a.json {
				printJSON(pruneReply{OK: true, DryRun: dryRun, Pruned: pruned})
			}
			if a.json {
				return err
			}
			for _, p := range pruned {
				fmt.Fprintln(stdout, describePruned(p, dryRun))
			}
			if len(pruned) == 0 && err == nil {
				fmt.Fprintln(stdout, "nothing to prune")
			}
			return err
		}),
	}
	command.Flags().Var(&limits.MaxAge, "older-than", "remove the runs that last changed longer ago (default the settings' retention)")
	command.Flags().Var(&limits.MaxSize, "max-size", "remove the oldest runs until the rest take no more")
	command.Flags().BoolVar(&branches, "branches", false, "also remove the branches of runs that have landed or were dropped")
	command.Flags().BoolVar(&dryRun, "dry-run", false, "only say what would go")
	return command
}

func describePruned(p watchdog.Pruned, dryRun bool) string {
	what := p.Path
	if p.Branch != "" {
		what = "the branch " + p.Branch + " in " + p.Path
	} else if p.Kept == "" {
		what += fmt.Sprintf(" (%s)", quantity.Size(max(p.Bytes, 1)))
	}
	switch {
	case p.Kept != "":
		return fmt.Sprintf("kept %s: %s", what, progress.Line(p.Kept))
	case dryRun:
		return "would remove " + what
	}
	return "removed " + what
}
