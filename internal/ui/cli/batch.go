package cli

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tau-run/tau-run/internal/app"
	"github.com/tau-run/tau-run/internal/app/view"
	"github.com/tau-run/tau-run/internal/base/document"
	"github.com/tau-run/tau-run/internal/base/problem"
	"github.com/tau-run/tau-run/internal/queue/backlog"
	"github.com/tau-run/tau-run/internal/queue/backlog/rows"
	"github.com/tau-run/tau-run/internal/ui/cli/progress"
	"github.com/tau-run/tau-run/pkg/contract"
	"github.com/tau-run/tau-run/pkg/runner"
	"github.com/tau-run/tau-run/pkg/runner/receipt"
)

// work is the flags of the commands that start a run, or a batch of them.
type work struct {
	variables
	terms backlog.Terms
	start runner.Start
	jobs  int
	// isLater is set for work that must keep to the branch that is checked out now, however late it starts.
	isLater bool
}

func registerTerms(command *cobra.Command, terms *backlog.Terms) {
	command.Flags().StringVar((*string)(&terms.Until), "until", "", "end all the work by this `TIME`, such as 07:00 or 8h")
	command.Flags().Float64Var(&terms.BudgetUSD, "budget", 0, "spend at most so many `DOLLARS` on all of it")
}

func (w *work) register(command *cobra.Command) {
	w.variables.register(command)
	registerTerms(command, &w.terms)
	command.Flags().BoolVar(&w.start.NoResume, "no-resume", false, "start afresh although there is a run or a batch to continue")
}

func (w *work) registerJobs(command *cobra.Command) {
	command.Flags().IntVar(&w.jobs, "jobs", 1, "rows of --each to run at once")
}

// load makes a batch of one row of a single run that has terms, as those are kept with a batch.
func (w *work) load(d *document.Document, options contract.Options) (loaded, error) {
	options.Capped = w.terms.BudgetUSD > 0
	if w.each != "" || w.terms == (backlog.Terms{}) && !w.isLater {
		return w.mustLoad(d, options)
	}
	single := variables{pairs: w.pairs, each: "-", backlog: []rows.Row{{}}}
	return single.mustLoad(d, options)
}

func (w *work) request(a *adapter, plan *backlog.Plan) app.BatchRequest {
	return app.BatchRequest{Plan: plan, Terms: w.terms, Start: w.start, Jobs: w.jobs, Tell: a.display.Println}
}

// runWork runs a contract, or its batch, in the foreground.
func (a *adapter) runWork(ctx context.Context, w *work, d *document.Document, options contract.Options) error {
	if w.jobs < 1 {
		return problem.New(problem.Invalid, "usage", "tau-run run --help", "--jobs must be at least 1")
	}
	if err := a.readBacklog(ctx, &w.variables); err != nil {
		return err
	}
	l, err := w.load(d, options)
	if err != nil {
		return err
	}
	if l.plan == nil {
		return a.ended(a.service.Run(ctx, l.contract, w.start))
	}
	if w.start.Dir != "" {
		if l.plan.RunDir, err = filepath.Abs(w.start.Dir); err != nil {
			return err
		}
	}
	a.display.ManyRuns = w.each != ""
	reply, err := a.service.RunBatch(ctx, w.request(a, l.plan))
	switch {
	case err != nil:
		return err
	case w.each == "":
		return a.ended(reply.Rows[0].Receipt, reply.Rows[0].Err)
	}
	a.printBatch(ctx, reply)
	return nil
}

// submitWork puts a contract, or its batch, in an inbox.
func (a *adapter) submitWork(ctx context.Context, service *app.Service, w *work, d *document.Document, options contract.Options) error {
	options.LateEnv = true
	if err := a.readBacklog(ctx, &w.variables); err != nil {
		return err
	}
	l, err := w.load(d, options)
	if err != nil {
		return err
	}
	reply := submitReply{OK: true}
	paths := []string{""}
	if l.plan == nil {
		paths[0], err = service.Submit(l.contract)
	} else {
		reply.Batch, paths, err = service.SubmitBatch(ctx, w.request(a, l.plan))
	}
	reply.Entries = paths
	switch {
	case err != nil:
	case a.json:
		printJSON(reply)
	case len(paths) == 0:
		fmt.Fprintln(stdout, "all its rows have been submitted")
	default:
		fmt.Fprintln(stdout, strings.Join(paths, "\n"))
	}
	return err
}

func (a *adapter) printBatch(ctx context.Context, reply app.BatchReply) {
	const mostExplained = 20
	a.display.Clear()
	a.exit = reply.Rows.Exit()
	var values []any
	var started []*receipt.Receipt
	for _, row := range reply.Rows {
		if row.Err == nil {
			values = append(values, asStored{row.Receipt})
			started = append(started, row.Receipt)
			continue
		}
		value, exit := errorJSON(row.Err)
		values = append(values, value)
		if exit != problem.Interrupted && len(values)-len(started) <= mostExplained {
			fmt.Fprintf(os.Stderr, "%s: %s\n", progress.Line(row.Name), describeProblem(problem.Of(row.Err)))
		}
	}
	if a.json {
		printJSON(values)
		return
	}
	runs := view.Fresh(context.WithoutCancel(ctx), started)
	printMorning(runs)
	if len(started) < len(reply.Rows) {
		fmt.Fprintf(stdout, "%s did not run\n", count(len(reply.Rows)-len(started), "row"))
	}
	headline, _, _ := strings.Cut(reply.Rows.Digest(), "\n")
	fmt.Fprintf(stdout, "batch %s: %s\n", reply.ID, headline)
	if slices.ContainsFunc(runs, func(run view.Listed) bool { return run.Review.IsOpen() }) {
		fmt.Fprintln(stdout, "  next: tau-run land --batch "+reply.ID)
	}
}
