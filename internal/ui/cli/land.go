package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tau-run/tau-run/internal/app"
	"github.com/tau-run/tau-run/internal/app/view"
	"github.com/tau-run/tau-run/internal/base/logs"
	"github.com/tau-run/tau-run/internal/base/problem"
	"github.com/tau-run/tau-run/internal/landing"
	"github.com/tau-run/tau-run/internal/ui/cli/progress"
)

func (a *adapter) landCommand() *cobra.Command {
	var request app.LandRequest
	var all bool
	command := &cobra.Command{
		Use:   "land RUN...",
		Short: "Put passed changes on their branch, once they pass together",
		Long: `Put the proved commits of runs on their branch, one commit for each, and grade the result. A run that conflicts, or that breaks
with the others, is set aside. Only a tree that was graded is landed. It exits 0 if all were, and 1 if any was set aside.`,
		Example:           "  tau-run land last\n  tau-run land --all --dry-run\n  tau-run land --batch last --resolve claude\n  tau-run land --all --pr",
		ValidArgsFunction: completeRun,
		RunE: a.action(func(ctx context.Context, args []string) error {
			if (len(args) > 0) == (all || request.Choice.Batch != "") {
				return problem.New(problem.Invalid, "usage", "tau-run land --help", "name runs, or else give --all or --batch")
			}
			request.Runs = args
			if all && request.Choice == (view.Query{}) {
				request.Choice.Repo = a.service.RepoHere(ctx)
			}
			request.Tell = a.tell
			reports, err := a.service.Land(ctx, request)
			if err == nil || !a.json && len(reports) > 0 {
				a.printLandings(reports)
			}
			return err
		}),
	}
	flags := command.Flags()
	flags.BoolVar(&all, "all", false, "all that are to review in the repository you are in or, outside one, in every repository")
	flags.StringVar(&request.Choice.Batch, "batch", "", "those that are to review in the batch with this `ID`, or last")
	flags.StringVar(&request.Choice.Repo, "repo", "", "with --all or --batch, only those of the repository in `DIR`")
	flags.StringVar(&request.Onto, "onto", "", "the `BRANCH` (default the one that each run started from)")
	flags.StringVar(&request.Resolve, "resolve", "", "give conflicts to the agent with this `PRESET`, and prove what it does")
	flags.BoolVar(&request.PullRequest, "pr", false, "open a pull request, in place of moving the branch")
	flags.BoolVar(&request.DryRun, "dry-run", false, "combine and grade, but land nothing and ask no agent")
	return command
}

func (a *adapter) printLandings(reports []*landing.Report) {
	a.display.Clear()
	if slices.ContainsFunc(reports, func(r *landing.Report) bool { return !r.OK }) {
		a.exit = problem.Blocked
	}
	if a.json {
		printJSON(landReply{OK: a.exit == problem.Passed, Landings: append([]*landing.Report{}, reports...)})
		return
	}
	if len(reports) == 0 {
		fmt.Fprintln(stdout, "nothing to land")
	}
	for _, r := range reports {
		fmt.Fprintln(stdout, logs.Printable(strings.Join(describeLanding(r), "\n")))
	}
}

func (a *adapter) tell(note string) { a.display.Println(logs.Printable(note)) }

func describeLanding(r *landing.Report) []string {
	verb := "landed"
	switch {
	case r.DryRun:
		verb = "would land"
	case r.PullRequest != "":
		verb = "proposed"
	}
	lines := []string{fmt.Sprintf("%s %s on %s in %s", verb, count(len(r.Landed), "change"), r.Onto, r.Repo)}
	for _, change := range r.Landed {
		lines = append(lines, fmt.Sprintf("  %.8s  %s", change.Commit, change.RunID))
	}
	for _, id := range r.AlreadyThere {
		lines = append(lines, "  already there: "+id)
	}
	if r.RunID != "" {
		lines = append(lines, fmt.Sprintf("graded together in %s", r.RunID))
		lines = append(lines, r.Proof...)
	}
	if r.PullRequest != "" {
		lines = append(lines, "pull request: "+r.PullRequest)
	}
	for _, aside := range r.SetAside {
		lines = append(lines, fmt.Sprintf("set aside %s: %s [%s]", aside.RunID, progress.Line(aside.Message), aside.Code), "  next: "+aside.Next)
	}
	return lines
}

func (a *adapter) reviseCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "revise RUN COMMENT",
		Short: "Send a passed change back with a comment",
		Long: `Run a passed run's contract again from its tip, with your comment. The whole change is proved against its first base.
If that passes it replaces the earlier run, which otherwise stands.`,
		Example:           `  tau-run revise last "Keep the old flag as an alias."`,
		Args:              cobra.ExactArgs(2),
		ValidArgsFunction: completeRun,
		RunE: a.action(func(ctx context.Context, args []string) error {
			return a.ended(a.service.Revise(ctx, args[0], args[1], a.tell))
		}),
	}
}

func (a *adapter) dropCommand() *cobra.Command {
	var reason string
	var undo bool
	command := &cobra.Command{
		Use:               "drop RUN",
		Short:             "Turn a passed change down, or take a failed run off the to-do list",
		Example:           `  tau-run drop last --reason "We keep the old parser."`,
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: completeRun,
		RunE: a.action(func(ctx context.Context, args []string) error {
			if undo {
				id, err := a.service.Undrop(args[0])
				return a.done(id+" is no longer dropped", err)
			}
			id, err := a.service.Drop(ctx, args[0], whoami(), reason)
			return a.done("dropped "+id+"; its branch stays until tau-run prune --branches", err)
		}),
	}
	command.Flags().StringVar(&reason, "reason", "", "why")
	command.Flags().BoolVar(&undo, "undo", false, "take a drop back")
	return command
}
