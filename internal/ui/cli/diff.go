package cli

import (
	"context"
	"fmt"
	"os"
	"slices"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/tau-run/tau-run/internal/app/view"
	"github.com/tau-run/tau-run/internal/base/logs"
	"github.com/tau-run/tau-run/internal/ui/cli/progress"
)

func (a *adapter) diffCommand() *cobra.Command {
	var query view.ChangeQuery
	var stat, binary bool
	command := &cobra.Command{
		Use:               "diff RUN",
		Short:             "Print the change that a run accepted, or one that it refused",
		Long:              "Print the whole accepted change or, if there is none, the last refused one. The patch goes to stdout, and what it is to stderr.",
		Example:           "  tau-run diff last\n  tau-run diff last --refused\n  tau-run diff last --node fix --attempt 1 --binary | git apply",
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: completeRun,
		RunE: a.action(func(ctx context.Context, args []string) error {
			run, err := a.service.Open(args[0])
			if err != nil {
				return err
			}
			change, err := run.Change(ctx, query)
			if err != nil {
				return err
			}
			if stat {
				return a.printStat(change)
			}
			a.printChange(change, binary)
			return nil
		}),
	}
	command.Flags().StringVar(&query.Node, "node", "", "the last change that this node left")
	command.Flags().IntVar(&query.Attempt, "attempt", 0, "the change that this attempt left")
	command.Flags().BoolVar(&query.Refused, "refused", false, "the last change that was not kept")
	command.Flags().BoolVar(&binary, "binary", false, "include the data of binary files, for git apply")
	command.Flags().BoolVar(&stat, "stat", false, "only count the lines in each file")
	return command
}

func (a *adapter) printChange(change view.Change, binary bool) {
	if a.json {
		printJSON(change)
		return
	}
	explainChange(change)
	if readable := change.Readable(); !binary && readable != change.Patch {
		fmt.Fprintln(os.Stderr, "binary files are only named; to apply them, pass --binary")
		change.Patch = readable
	}
	if stdoutIsTerminal() {
		change.Patch = logs.Printable(change.Patch)
	}
	fmt.Fprint(stdout, change.Patch)
}

func explainChange(change view.Change) {
	for _, line := range slices.Concat([]string{change.Reason, describeReview(change.Review)}, change.Proof) {
		if line != "" {
			fmt.Fprintln(os.Stderr, logs.Printable(line))
		}
	}
}

func (a *adapter) printStat(change view.Change) error {
	files, err := change.Stat()
	if err != nil {
		return err
	}
	if a.json {
		printJSON(statReply{Kind: change.Kind, Reason: change.Reason, Review: change.Review, Files: files})
		return nil
	}
	explainChange(change)
	table := tabwriter.NewWriter(stdout, 0, 0, 2, ' ', 0)
	var total view.FileStat
	for _, file := range files {
		size := fmt.Sprintf("+%d -%d", file.Insertions, file.Deletions)
		if file.Binary {
			size = "binary"
		}
		name := file.Path
		if file.From != "" {
			name = file.From + " => " + name
		}
		fmt.Fprintf(table, "%s\t%s\n", progress.Line(name), size)
		total.Insertions += file.Insertions
		total.Deletions += file.Deletions
	}
	fmt.Fprintf(table, "%s\t+%d -%d\n", count(len(files), "file"), total.Insertions, total.Deletions)
	_ = table.Flush() // Stdout remembers a failure.
	return nil
}
