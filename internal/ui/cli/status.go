package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/tau-run/tau-run/internal/app"
	"github.com/tau-run/tau-run/internal/app/view"
	"github.com/tau-run/tau-run/internal/base/logs"
	"github.com/tau-run/tau-run/internal/base/quantity"
	"github.com/tau-run/tau-run/internal/queue/inbox"
	"github.com/tau-run/tau-run/internal/ui/cli/progress"
	"github.com/tau-run/tau-run/pkg/runner/receipt"
	"github.com/tau-run/tau-run/watchdog"
)

func (a *adapter) statusCommand() *cobra.Command {
	var since quantity.Age
	var summary bool
	command := &cobra.Command{
		Use:               "status [RUN]",
		Short:             "Show one run, or the latest runs by what they need from you",
		Example:           "  tau-run status --since 12h\n  tau-run status last --json",
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: completeRun,
		RunE: a.action(func(_ context.Context, args []string) error {
			if len(args) == 0 {
				return a.listRuns(time.Duration(since), summary)
			}
			run, err := a.service.Open(args[0])
			if err == nil {
				a.printReceipt(run.Receipt)
			}
			return err
		}),
	}
	command.Flags().Var(&since, "since", "all the runs that changed within this `DURATION`, such as 12h or 7d")
	command.Flags().BoolVar(&summary, "summary", false, "with --json, print the inbox and the watchdog beside the runs")
	return command
}

type statusSummary struct {
	Runs     []asStored      `json:"runs"`
	RunCount int             `json:"run_count"`
	Inbox    map[string]int  `json:"inbox"`
	Watchdog watchdog.Status `json:"watchdog"`
}

func (a *adapter) listRuns(since time.Duration, summary bool) error {
	list, err := a.service.List(since)
	if err != nil {
		return err
	}
	stored := []asStored{}
	for _, r := range list.Receipts {
		stored = append(stored, asStored{r})
	}
	if a.json && !summary {
		printJSON(stored)
		return nil
	}
	around, err := a.service.Surroundings()
	if a.json {
		if err == nil {
			printJSON(statusSummary{stored, list.Total, around.Inbox, around.Watchdog})
		}
		return err
	}
	printMorning(list.Receipts)
	if leftOut := list.Total - len(list.Receipts); since == 0 && leftOut > 0 {
		fmt.Fprintf(stdout, "%s that ended are left out; --since shows them\n", count(leftOut, "older run"))
	}
	fmt.Fprint(stdout, describeSurroundings(around))
	return err
}

func describeSurroundings(s app.Surroundings) string {
	open := slices.DeleteFunc(slices.Clone(s.Watchdog.Alerts), func(a watchdog.Alert) bool { return !a.AcknowledgedAt.IsZero() })
	state := "is sweeping"
	if s.Watchdog.Stopped {
		state = "is not running"
	}
	text := fmt.Sprintf(
		"\ninbox: %d queued, %d in hand, %d waiting, %d done, %d blocked, %d rejected\nwatchdog: %s, %s open\n",
		s.Inbox["queued"],
		s.Inbox["taken"],
		s.Inbox[inbox.Waiting],
		s.Inbox[inbox.Done],
		s.Inbox[inbox.Blocked],
		s.Inbox[inbox.Rejected],
		state,
		count(len(open), "alert"),
	)
	if len(open) > 0 {
		text += "  next: tau-run watchdog status\n"
	}
	return text
}

// printMorning groups runs by what they need from a person.
func printMorning(receipts []*receipt.Receipt) {
	if len(receipts) == 0 {
		fmt.Fprintln(stdout, "no runs")
	}
	for _, group := range view.ByNeed(receipts) {
		fmt.Fprintln(stdout, progress.Paint(os.Stdout, group.Status, fmt.Sprintf("%s (%d)", group.Title, len(group.Receipts))))
		for _, r := range group.Receipts {
			fmt.Fprintln(stdout, logs.Printable(describeRun(r)))
		}
	}
}

func describeRun(r *receipt.Receipt) string {
	facts := []string{r.RunID, string(r.Status)}
	if r.Target != nil {
		facts = append(facts, diffstat(r))
	}
	lines := []string{strings.Join(append(facts, "cost "+cost(r.Usage)), "  ")}
	if r.Goal != "" {
		lines = append(lines, fmt.Sprintf("%.100s", progress.Line(r.Goal)))
	}
	if len(r.Vars) > 0 {
		var vars strings.Builder
		encoder := json.NewEncoder(&vars)
		encoder.SetEscapeHTML(false)
		_ = encoder.Encode(r.Vars)
		lines = append(lines, fmt.Sprintf("with %.100s", strings.TrimSpace(vars.String())))
	}
	if r.Target != nil {
		lines = append(lines, fmt.Sprintf("in %s, from %.8s", r.Target.Path, r.Target.Base))
	}
	if r.Branch != "" {
		lines = append(lines, "branch: "+r.Branch)
	}
	lines = append(lines, r.Proof()...)
	actions := view.ActionsOf(r)
	if len(r.Alerts) > 0 {
		lines = append(lines, strings.Split(describeAlert(r.Alerts[0]), "\n  ")...)
	} else {
		lines = append(lines, "next: "+actions.Next)
	}
	if actions.Retry != "" {
		lines = append(lines, describeRetry(actions))
	}
	return "  " + strings.Join(lines, "\n    ")
}
