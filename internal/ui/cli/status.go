package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tau-run/tau-run/internal/app"
	"github.com/tau-run/tau-run/internal/app/view"
	"github.com/tau-run/tau-run/internal/base/logs"
	"github.com/tau-run/tau-run/internal/base/problem"
	"github.com/tau-run/tau-run/internal/base/quantity"
	"github.com/tau-run/tau-run/internal/landing/review"
	"github.com/tau-run/tau-run/internal/queue/inbox"
	"github.com/tau-run/tau-run/internal/task"
	"github.com/tau-run/tau-run/internal/ui/cli/progress"
	"github.com/tau-run/tau-run/pkg/runner/engine"
	"github.com/tau-run/tau-run/pkg/runner/receipt"
	"github.com/tau-run/tau-run/watchdog"
)

func (a *adapter) statusCommand() *cobra.Command {
	var query view.Query
	var summary bool
	var format string
	command := &cobra.Command{
		Use:               "status [RUN]",
		Short:             "Show one run, or the latest runs by what they need from you",
		Example:           "  tau-run status --todo\n  tau-run status --batch last --format markdown\n  tau-run status last --json",
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: completeRun,
		RunE: a.action(func(ctx context.Context, args []string) error {
			if format != "text" && format != "markdown" {
				return problem.New(problem.Invalid, "usage", "tau-run status --help", "--format is text or markdown; for JSON there is --json")
			}
			asMarkdown := format == "markdown" && !a.json
			if len(args) == 1 {
				return a.showRun(ctx, args[0], asMarkdown)
			}
			list, err := a.service.List(ctx, query)
			if err != nil {
				return err
			}
			if asMarkdown {
				printMarkdown(list.Runs)
				printNotRunAsMarkdown(list)
				return nil
			}
			return a.printList(list, summary)
		}),
	}
	flags := command.Flags()
	flags.Var((*quantity.Age)(&query.Since), "since", "all the runs that changed within this `DURATION`, such as 12h or 7d")
	flags.BoolVar(&query.Todo, "todo", false, "all the runs that need you: to review, to decide, or failed")
	flags.StringVar(&query.Repo, "repo", "", "all the runs on the repository in `DIR`")
	flags.StringVar(&query.Batch, "batch", "", "all the runs of the batch with this `ID`, or last")
	flags.StringVar(&format, "format", "text", "text or markdown")
	flags.BoolVar(&summary, "summary", false, "with --json, print how passed changes stand, the inbox and the watchdog beside the runs")
	return command
}

func (a *adapter) showRun(ctx context.Context, ref string, asMarkdown bool) error {
	run, err := a.service.Open(ref)
	switch {
	case err != nil:
	case asMarkdown:
		printMarkdown(view.Fresh(ctx, []*receipt.Receipt{run.Receipt}))
	default:
		a.printReviewed(run.Receipt, review.Of(ctx, run.Receipt))
	}
	return err
}

type statusSummary struct {
	Runs     []asStored                  `json:"runs"`
	RunCount int                         `json:"run_count"`
	Reviews  map[string]*review.Standing `json:"reviews"`
	Inbox    map[string]int              `json:"inbox"`
	Watchdog watchdog.Status             `json:"watchdog"`
}

func (a *adapter) printList(list view.List, summary bool) error {
	stored := []asStored{}
	reviews := map[string]*review.Standing{}
	for _, run := range list.Runs {
		stored = append(stored, asStored{run.Receipt})
		if run.Review != nil {
			reviews[run.RunID] = run.Review
		}
		if a.json {
			warnIfMoved(run.Review)
		}
	}
	if a.json && !summary {
		printJSON(stored)
		return nil
	}
	around, err := a.service.Surroundings()
	if a.json {
		if err == nil {
			printJSON(statusSummary{stored, list.Total, reviews, around.Inbox, around.Watchdog})
		}
		return err
	}
	printMorning(list.Runs)
	if len(list.NotRun) > 0 {
		fmt.Fprintf(stdout, "Not run (%d)\n", len(list.NotRun))
	}
	for _, row := range list.NotRun {
		fmt.Fprintf(stdout, "  %s  %s\n", progress.Line(row.Name), progress.Line(row.Err.Error()))
	}
	if list.Older > 0 {
		fmt.Fprintf(stdout, "%s that ended are left out; --since and --todo show them\n", count(list.Older, "older run"))
	}
	fmt.Fprint(stdout, describeSurroundings(around))
	return err
}

// warnIfMoved is for a receipt in JSON, which is signed and so cannot say it.
func warnIfMoved(standing *review.Standing) {
	if standing != nil && standing.State == review.Moved {
		fmt.Fprintln(os.Stderr, "warning: "+logs.Printable(standing.Note))
	}
}

// describeReview is "" if there is nothing to say.
func describeReview(standing *review.Standing) string {
	if standing == nil || standing.Note == "" {
		return ""
	}
	return strings.ReplaceAll(string(standing.State), "_", " ") + ": " + progress.Line(standing.Note)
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
func printMorning(runs []view.Listed) {
	if len(runs) == 0 {
		fmt.Fprintln(stdout, "no runs")
	}
	for _, group := range view.ByNeed(runs) {
		fmt.Fprintln(stdout, progress.Paint(os.Stdout, group.Status, fmt.Sprintf("%s (%d)", group.Title, len(group.Runs))))
		for _, run := range group.Runs {
			if group.IsSettled {
				fmt.Fprintf(stdout, "  %s  %s\n", run.RunID, progress.Line(run.Review.Note))
			} else {
				fmt.Fprintln(stdout, logs.Printable(describeRun(run)))
			}
		}
	}
}

func describeRun(run view.Listed) string {
	r := run.Receipt
	facts := []string{r.RunID, string(r.Status)}
	if r.Target != nil {
		facts = append(facts, diffstat(r))
	}
	if run.UsedModel || r.Usage != (engine.Usage{}) {
		facts = append(facts, "cost "+cost(r.Usage))
	}
	lines := []string{strings.Join(facts, "  ")}
	if r.Row != nil {
		lines = append(lines, fmt.Sprintf("row %d of %s", r.Row.Number, r.Row.Batch))
	}
	if r.Goal != "" {
		lines = append(lines, fmt.Sprintf("%.100s", progress.Line(r.Goal)))
	}
	if len(r.Vars) > 1 || len(r.Vars) == 1 && r.Vars[task.Variable] != any(r.Goal) {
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
	if note := describeReview(run.Review); note != "" {
		lines = append(lines, note)
	}
	actions := view.ActionsOf(r, run.Review)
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
