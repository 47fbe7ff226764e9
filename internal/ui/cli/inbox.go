package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"time"

	"github.com/bmatcuk/doublestar/v4"
	"github.com/spf13/cobra"

	"github.com/tau-run/tau-run/internal/app"
	"github.com/tau-run/tau-run/internal/base/document"
	"github.com/tau-run/tau-run/internal/base/logs"
	"github.com/tau-run/tau-run/internal/base/problem"
	"github.com/tau-run/tau-run/internal/queue/inbox"
)

func (a *adapter) watchCommand() *cobra.Command {
	var w inbox.Watcher
	var noWatchdog bool
	command := &cobra.Command{
		Use:   "watch [DIR]",
		Short: "Run the contracts that arrive in an inbox",
		Long: `Run the contract files, and the folders with a contract.hcl, .json or .yaml, that arrive in DIR (default $TAU_HOME/inbox).
Each ends in done/, blocked/, waiting/ or rejected/, with its receipt or diagnostics beside it.`,
		Example: "  tau-run watch\n  tau-run watch ./inbox --once\n  tau-run watch --pattern 'nightly/**' --jobs 2",
		Args:    cobra.MaximumNArgs(1),
		RunE: a.action(func(ctx context.Context, args []string) (err error) {
			if w.Jobs < 1 || w.Settle <= 0 || slices.ContainsFunc(w.Patterns, func(p string) bool {
				return !doublestar.ValidatePattern(p)
			}) {
				return problem.New(
					problem.Invalid,
					"usage",
					"tau-run watch --help",
					"--jobs and --settle must be above 0, and each --pattern a valid glob",
				)
			}
			a.service, err = a.service.WithInbox(append(args, "")[0])
			if err != nil {
				return err
			}
			if _, err := os.Stat(string(a.service.Inbox)); len(args) > 0 && errors.Is(err, os.ErrNotExist) {
				a.display.Println("making the new inbox " + string(a.service.Inbox))
			}
			a.display.ManyRuns = true
			if w.Once || noWatchdog {
				return a.watch(ctx, &w, nil)
			}
			return a.watch(ctx, &w, a.reportSweep)
		}),
	}
	command.Flags().BoolVar(&w.Once, "once", false, "drain the inbox and exit: 0 if everything passed, else 1")
	command.Flags().BoolVar(&noWatchdog, "no-watchdog", false, "leave sweeps and schedules to another process")
	command.Flags().IntVar(&w.Jobs, "jobs", 4, "runs at once")
	command.Flags().StringArrayVar(&w.Patterns, "pattern", nil, "take only the entries that match this `GLOB`, from the inbox")
	command.Flags().DurationVar(&w.Settle, "settle", time.Second, "how long an entry must stay unchanged")
	command.Flags().BoolVar(&w.AllowShared, "allow-shared", false, "accept an inbox that other users can write to")
	return command
}

func (a *adapter) watch(ctx context.Context, w *inbox.Watcher, sweeps app.SweepReport) error {
	outcomes := map[string]inbox.Outcome{}
	faults := 0
	w.Fault = func(err error) {
		faults++
		a.display.Println(describeProblem(problem.Of(err)))
	}
	w.Filed = func(id string, outcome inbox.Outcome) {
		text := fmt.Sprintf("%s -> %s", outcome.Entry, outcome.Path)
		if outcome.Diagnostics != nil {
			text += "\n" + outcome.Diagnostics[:min(len(outcome.Diagnostics), 5)].Error()
		} else if r := outcome.Receipt; r != nil && len(r.Alerts) > 0 {
			text += "\n" + describeAlert(r.Alerts[0])
		}
		a.display.Println(logs.Printable(text))
		outcome.Receipt = nil
		if w.Once || a.json {
			outcomes[id] = outcome
		}
	}
	if !w.Once {
		a.display.Println("watching " + string(a.service.Inbox))
	}
	if err := a.service.Watch(ctx, w, sweeps); err != nil {
		return err
	}
	a.display.Clear()
	filed := slices.AppendSeq([]inbox.Outcome{}, maps.Values(outcomes))
	slices.SortFunc(filed, func(a, b inbox.Outcome) int { return cmp.Compare(a.Path, b.Path) })
	switch {
	case ctx.Err() != nil:
		a.exit = problem.Interrupted
	case faults > 0:
		a.exit = problem.Broken
	case slices.ContainsFunc(filed, func(o inbox.Outcome) bool { return o.Tray != inbox.Done }):
		a.exit = problem.Blocked
	}
	if a.json {
		printJSON(watchReply{OK: a.exit == problem.Passed, Entries: filed})
	}
	return nil
}

func (a *adapter) submitCommand() *cobra.Command {
	var w work
	var dir string
	command := &cobra.Command{
		Use:               "submit FILE",
		Short:             "Check a contract and put it in the inbox, in one step",
		Long:              "Check a contract and put a copy in the inbox, in one step. Its relative paths still start at its own folder.",
		Example:           "  tau-run submit fix.hcl --var issue=47\n  tau-run submit fix.hcl --each issues.csv --until 07:00 --inbox ./inbox",
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: completeContract,
		RunE: a.action(func(ctx context.Context, args []string) error {
			service, err := a.service.WithInbox(dir)
			if err != nil {
				return err
			}
			return a.submitWork(ctx, service, &w, document.Read(args[0]), a.runner.ContractOptions())
		}),
	}
	w.register(command)
	command.Flags().StringVar(&dir, "inbox", "", "the inbox `DIR` (default $TAU_HOME/inbox)")
	return command
}
