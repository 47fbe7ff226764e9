package cli

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/tau-run/tau-run/internal/app/view"
	"github.com/tau-run/tau-run/internal/base/logs"
)

func (a *adapter) logsCommand() *cobra.Command {
	var reader view.Logs
	var follow bool
	var item int
	command := &cobra.Command{
		Use:               "logs RUN [NODE]",
		Short:             "Print what a run's nodes, set-up and checks printed",
		Example:           "  tau-run logs last\n  tau-run logs last fix -f",
		Args:              cobra.RangeArgs(1, 2),
		ValidArgsFunction: completeRun,
		RunE: a.onRun(func(ctx context.Context, dir string, rest []string) error {
			reader.Dir = dir
			reader.Node = append(rest, "")[0]
			if item >= 0 {
				reader.Item = &item
			}
			if a.json {
				return printLogsAsJSON(ctx, &reader, follow)
			}
			return printLogs(ctx, &reader, follow)
		}),
	}
	command.Flags().BoolVarP(&follow, "follow", "f", false, "keep printing until the run stops")
	command.Flags().BoolVar(&reader.All, "all", false, "also the checks on the base, with the old tests, on mutants and run again")
	command.Flags().BoolVar(&reader.Raw, "raw", false, "an agent's own events instead of its transcript, for attempts that have ended")
	command.Flags().IntVar(&reader.Attempt, "attempt", 0, "only the attempts with this number")
	command.Flags().IntVar(&item, "item", -1, "only the item of a for_each with this `INDEX`, from 0")
	return command
}

func printLogs(ctx context.Context, reader *view.Logs, follow bool) error {
	last := ""
	err := reader.Read(ctx, follow, func(chunk view.Chunk) error {
		if last != "" && last != chunk.Path {
			fmt.Fprintln(stdout)
		}
		if last != chunk.Path {
			fmt.Fprintf(stdout, "==> %s <==\n", chunk.Path)
		}
		last = chunk.Path
		if stdoutIsTerminal() {
			chunk.Text = logs.Printable(logs.WithoutColours(chunk.Text))
		}
		fmt.Fprint(stdout, chunk.Text)
		return stdout.failure
	})
	if last == "" && err == nil {
		fmt.Fprintln(os.Stderr, "nothing was printed")
	}
	// That is reported on the way out.
	if errors.Is(err, stdout.failure) {
		return nil
	}
	return err
}

// printLogsAsJSON prints each log once, and whole.
func printLogsAsJSON(ctx context.Context, reader *view.Logs, follow bool) error {
	whole := []view.Chunk{}
	places := map[string]int{}
	err := reader.Read(ctx, follow, func(chunk view.Chunk) error {
		if i, known := places[chunk.Path]; known {
			whole[i].Text += chunk.Text
			return nil
		}
		places[chunk.Path] = len(whole)
		whole = append(whole, chunk)
		return nil
	})
	if err == nil {
		printJSON(whole)
	}
	return err
}
