package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/tau-run/tau-run/internal/base/git"
	"github.com/tau-run/tau-run/internal/base/logs"
	"github.com/tau-run/tau-run/internal/base/problem"
	"github.com/tau-run/tau-run/internal/colleague/opinion"
	"github.com/tau-run/tau-run/internal/ui/cli/progress"
	"github.com/tau-run/tau-run/pkg/runner/engine"
)

func (a *adapter) feedbackCommand(q *asking) *cobra.Command {
	var grade opinion.Feedback
	command := &cobra.Command{
		Use:     "feedback [ID|last]",
		Short:   "Grade a work item, and see cost against rating for each model",
		Example: "  tau-run colleague feedback last --rating 4 --notes \"Found a real race.\"\n  tau-run colleague feedback",
		Args:    cobra.MaximumNArgs(1),
	}
	command.RunE = a.inRepo(q, func(_ context.Context, repo *git.Repo, records opinion.Records, args []string) error {
		grading := command.Flags().Changed("rating") || grade.Notes != "" || grade.By != ""
		if grading && (grade.Rating < 1 || grade.Rating > 5 || len(args) == 0) {
			return problem.New(
				problem.Invalid,
				"usage",
				"tau-run colleague feedback last --rating 4",
				"a grade needs a work item, and a --rating from 1 to 5",
			)
		}
		var item *opinion.Item
		if len(args) > 0 {
			found, err := records.Find(args[0])
			item = &found
			if err == nil && grading {
				grade.ID = item.ID
				grade.By = cmp.Or(grade.By, repo.Author(), whoami())
				grade.At = time.Now().UTC()
				item.Feedback, err = &grade, records.Grade(grade)
			}
			if err != nil {
				return err
			}
		}
		a.printFeedback(item, opinion.Returns(records.Items()))
		return nil
	})
	command.Flags().IntVar(&grade.Rating, "rating", 0, "how good it was, from 1 to 5")
	command.Flags().StringVar(&grade.Notes, "notes", "", "stored with the rating")
	command.Flags().StringVar(&grade.By, "by", "", "who is grading (default git's user.name)")
	return command
}

func (a *adapter) printFeedback(item *opinion.Item, returns []*opinion.Return) {
	if a.json {
		printJSON(feedbackReply{Item: item, Models: returns})
		return
	}
	if item != nil {
		graded := "not graded yet"
		if f := item.Feedback; f != nil {
			graded = fmt.Sprintf("rated %d of 5 by %s  %s", f.Rating, f.By, f.Notes)
		}
		fmt.Fprintln(
			stdout,
			logs.Printable(
				fmt.Sprintf("%s  %s  %.80s\n  %s\n  %s\n", item.ID, item.Status, progress.Line(item.Request), describeCost(&item.Answer), graded),
			),
		)
	}
	table := tabwriter.NewWriter(stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "model\titems\trated\tmean rating\ttokens\ttime\tcost")
	for _, r := range returns {
		rating := "-"
		if r.MeanRating != nil {
			rating = fmt.Sprintf("%.1f", *r.MeanRating)
		}
		fmt.Fprintf(
			table,
			"%s\t%d\t%d\t%s\t%d\t%.0f s\t%s\n",
			progress.Line(r.Model),
			r.Items,
			r.Rated,
			rating,
			r.Tokens,
			r.Seconds,
			cost(engine.Usage{CostUSD: r.CostUSD}),
		)
	}
	_ = table.Flush()
}

func (a *adapter) cleanCommand(q *asking) *cobra.Command {
	var dryRun bool
	command := &cobra.Command{
		Use:     "clean",
		Short:   "Remove the corrupt colleague/* branches and empty records that break git fetch",
		Example: "  tau-run colleague clean --dry-run",
		Args:    cobra.NoArgs,
		RunE: a.inRepo(q, func(ctx context.Context, repo *git.Repo, records opinion.Records, _ []string) error {
			cleaning, err := opinion.Clean(ctx, repo, records, dryRun)
			if err != nil {
				return err
			}
			items := slices.DeleteFunc(slices.Concat(cleaning.Branches, cleaning.Artifacts), func(c opinion.Cleaned) bool {
				return c.Action == "kept"
			})
			if slices.ContainsFunc(items, func(c opinion.Cleaned) bool { return c.Reason != "" }) {
				a.exit = problem.Blocked
			}
			if a.json {
				printJSON(cleaning)
				return nil
			}
			for _, item := range items {
				fmt.Fprintln(stdout, progress.Line(item.Action+" "+item.Ref+item.Artifact+" "+item.Reason))
			}
			if len(items) == 0 {
				fmt.Fprintln(stdout, "nothing to clean")
			}
			if n := len(cleaning.EmptyObjects); n > 0 {
				fmt.Fprintf(stdout, "%s left alone, such as %s\n  next: git prune\n", count(n, "empty object"), cleaning.EmptyObjects[0])
			}
			return nil
		}),
	}
	command.Flags().BoolVar(&dryRun, "dry-run", false, "only say what would go")
	return command
}
