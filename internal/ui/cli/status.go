package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/tau-run/tau-run/internal/base/logs"
	"github.com/tau-run/tau-run/internal/base/problem"
	"github.com/tau-run/tau-run/internal/base/quantity"
	"github.com/tau-run/tau-run/internal/base/shellword"
	"github.com/tau-run/tau-run/internal/queue/inbox"
	"github.com/tau-run/tau-run/internal/ui/cli/progress"
	"github.com/tau-run/tau-run/pkg/runner"
	"github.com/tau-run/tau-run/pkg/runner/engine"
	"github.com/tau-run/tau-run/pkg/runner/receipt"
	"github.com/tau-run/tau-run/watchdog"
)

const latestRuns = 20

func (a *app) statusCommand() *cobra.Command {
	var since quantity.Age
	var summary bool
	command := &cobra.Command{
		Use:     "status [RUN]",
		Short:   "Show one run, or the latest runs by what they need from you",
		Example: "  tau-run status --since 12h\n  tau-run status last --json",
		Args:    cobra.MaximumNArgs(1), ValidArgsFunction: completeRun,
		RunE: a.action(func(_ context.Context, args []string) error {
			if len(args) == 0 {
				return a.listRuns(time.Duration(since), summary)
			}
			dir, err := a.runner.Home.FindRun(args[0])
			if err != nil {
				return err
			}
			r, _, err := runner.Inspect(dir)
			if err == nil {
				a.printReceipt(r)
			}
			return err
		}),
	}
	command.Flags().Var(&since, "since", "all the runs that changed within this `DURATION`, such as 12h or 7d")
	command.Flags().BoolVar(&summary, "summary", false, "with --json, print the inbox and the watchdog beside the runs")
	return command
}

func (a *app) listRuns(since time.Duration, summary bool) error {
	runs, err := a.runner.Home.Runs("")
	if err != nil {
		return err
	}
	var receipts []*receipt.Receipt
	for i, run := range runs {
		if since == 0 && i >= latestRuns && run.SeemsOver() || since > 0 && time.Since(run.Changed) > since && !runner.Alive(run.Dir) {
			continue
		}
		r, _, err := runner.Inspect(run.Dir)
		if err != nil && problem.Of(err).Code == "run_not_found" {
			continue
		} else if err != nil {
			p := problem.Of(err)
			r = &receipt.Receipt{RunID: run.Name, RunDir: run.Dir, Status: engine.Blocked, Verdict: strings.ToUpper(p.Code),
				Alerts: []receipt.Alert{{Alert: engine.Alert{Code: p.Code, Message: p.Message}, Next: p.Next}}}
		}
		receipts = append(receipts, r)
	}
	values := []json.RawMessage{}
	for _, r := range receipts {
		values = append(values, r.Text())
	}
	if a.json && !summary {
		printJSON(values)
		return nil
	}
	around, err := a.surroundings()
	if err == nil && a.json {
		printJSON(map[string]any{"runs": values, "run_count": len(runs), "inbox": around.Inbox, "watchdog": around.Watchdog})
	} else if !a.json {
		if printMorning(receipts); since == 0 && len(runs) > len(receipts) {
			fmt.Printf("%s that ended are left out; --since shows them\n", count(len(runs)-len(receipts), "older run"))
		}
		fmt.Print(around)
	}
	return err
}

// surroundings is how the inbox and the watchdog stand.
type surroundings struct {
	Inbox    map[string]int
	Watchdog watchdog.Status
}

func (a *app) surroundings() (s surroundings, err error) {
	var inboxErr error
	s.Inbox, inboxErr = a.watchdog().Inbox.Counts()
	s.Watchdog, err = a.watchdog().Status(time.Now())
	return s, errors.Join(inboxErr, err)
}

func (s surroundings) String() string {
	open := slices.DeleteFunc(slices.Clone(s.Watchdog.Alerts), func(a watchdog.Alert) bool { return !a.AcknowledgedAt.IsZero() })
	state := "is sweeping"
	if s.Watchdog.Stopped {
		state = "is not running"
	}
	text := fmt.Sprintf("\ninbox: %d queued, %d in hand, %d waiting, %d done, %d blocked, %d rejected\nwatchdog: %s, %s open\n", s.Inbox["queued"], s.Inbox["taken"],
		s.Inbox[inbox.Waiting], s.Inbox[inbox.Done], s.Inbox[inbox.Blocked], s.Inbox[inbox.Rejected], state, count(len(open), "alert"))
	if len(open) > 0 {
		text += "  next: tau-run watchdog status\n"
	}
	return text
}

// printMorning groups runs by what they need from a person.
func printMorning(receipts []*receipt.Receipt) {
	if len(receipts) == 0 {
		fmt.Println("no runs")
	}
	for _, group := range []struct {
		title    string
		statuses []string
	}{
		{"Passed", []string{engine.Pass}}, {"Needs a decision", []string{engine.Waiting, engine.Interrupted}},
		{"Failed", []string{engine.Blocked, engine.Cancelled}}, {"Running", []string{engine.Running}},
	} {
		members := slices.DeleteFunc(slices.Clone(receipts), func(r *receipt.Receipt) bool { return !slices.Contains(group.statuses, r.Status) })
		if len(members) > 0 {
			fmt.Println(progress.Paint(os.Stdout, group.statuses[0], fmt.Sprintf("%s (%d)", group.title, len(members))))
		}
		for _, r := range members {
			fmt.Println(logs.Printable(describeRun(r)))
		}
	}
}

func describeRun(r *receipt.Receipt) string {
	facts := []string{r.RunID, r.Status}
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
	switch {
	case len(r.Alerts) > 0:
		lines = append(lines, strings.Split(describeAlert(r.Alerts[0]), "\n  ")...)
	case r.Status == engine.Running:
		lines = append(lines, "next: "+shellword.Join("tau-run", "logs", r.RunID, "-f"))
	case r.Branch != "":
		lines = append(lines, "next: "+shellword.Join("tau-run", "diff", r.RunID))
	default:
		lines = append(lines, "next: "+shellword.Join("tau-run", "verify", r.RunID))
	}
	if retry := retryOf(r); retry != "" {
		lines = append(lines, retry)
	}
	return "  " + strings.Join(lines, "\n    ")
}
