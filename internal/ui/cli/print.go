package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/tau-run/tau-run/internal/app/view"
	"github.com/tau-run/tau-run/internal/base/logs"
	"github.com/tau-run/tau-run/internal/base/problem"
	"github.com/tau-run/tau-run/internal/landing/review"
	"github.com/tau-run/tau-run/internal/ui/cli/progress"
	"github.com/tau-run/tau-run/pkg/contract"
	"github.com/tau-run/tau-run/pkg/executor"
	"github.com/tau-run/tau-run/pkg/runner/engine"
	"github.com/tau-run/tau-run/pkg/runner/receipt"
)

// A receipt's table leaves out the nodes that passed once there are more than this.
const mostNodesShown = 40

func printDiagnostics(found contract.Diagnostics) {
	if len(found) > 0 {
		fmt.Fprintln(os.Stderr, logs.Printable(found.Error()))
	}
}

func describeProblem(p *problem.Problem) string {
	text := fmt.Sprintf("tau-run: %s [%s]", p.Message, p.Code)
	if p.Next != "" {
		text += "\n  next: " + p.Next
	}
	return logs.Printable(text)
}

// errorJSON is an error as --json prints it, and its exit code.
func errorJSON(err error) (failureReply, int) {
	if found, invalid := errors.AsType[contract.Diagnostics](err); invalid {
		return failureReply{Diagnostics: found}, problem.Invalid
	}
	return failureReply{Error: problem.Of(err)}, problem.Of(err).Exit
}

func (a *adapter) printError(err error) {
	a.display.Clear()
	var value any
	value, a.exit = errorJSON(err)
	if a.json {
		printJSON(value)
	}
	if found, invalid := errors.AsType[contract.Diagnostics](err); invalid {
		printDiagnostics(found)
	} else {
		fmt.Fprintln(os.Stderr, describeProblem(problem.Of(err)))
	}
}

// done reports a change that has nothing more to say.
func (a *adapter) done(text string, err error) error {
	if err == nil && a.json {
		printJSON(doneReply{OK: true})
	} else if err == nil {
		fmt.Fprintln(stdout, text)
	}
	return err
}

// ended prints the receipt of a run that this command ran, and exits by it.
func (a *adapter) ended(r *receipt.Receipt, err error) error {
	if err == nil {
		a.printReceipt(r)
		a.exit = r.ExitCode()
	}
	return err
}

// printReceipt is printReviewed with the repository as it is now.
func (a *adapter) printReceipt(r *receipt.Receipt) {
	a.printReviewed(r, review.Of(context.Background(), r))
}

func (a *adapter) printReviewed(r *receipt.Receipt, standing *review.Standing) {
	a.display.Clear()
	if a.json {
		warnIfMoved(standing)
		printReceiptJSON(r)
		return
	}
	fmt.Fprintf(stdout, "%s  %s\n", progress.Paint(os.Stdout, r.Status, string(r.Status)), r.RunID)
	table := tabwriter.NewWriter(stdout, 0, 0, 2, ' ', 0)
	shown := 0
	for _, n := range r.Nodes {
		if quiet := n.Status == engine.Pass || n.Status == engine.Skipped ||
			n.Status == engine.Pending; quiet && len(r.Nodes) > mostNodesShown ||
			shown == mostNodesShown {
			continue
		}
		shown++
		fmt.Fprintln(table, strings.TrimRight(fmt.Sprintf("  %s\t%s\t%s", n.ID, n.Status, describeNode(n)), "\t"))
	}
	_ = table.Flush()
	if shown < len(r.Nodes) {
		fmt.Fprintf(stdout, "  %d of %d nodes are shown\n", shown, len(r.Nodes))
	}
	if r.Branch != "" {
		fmt.Fprintf(stdout, "branch: %s (%s)\n", r.Branch, diffstat(r))
	}
	if note := describeReview(standing); note != "" {
		fmt.Fprintln(stdout, note)
	}
	for _, line := range r.Proof() {
		fmt.Fprintln(stdout, logs.Printable(line))
	}
	printQuestions(r)
	if r.Usage != (engine.Usage{}) {
		fmt.Fprintf(stdout, "usage: %d tokens in, %d out, cost %s\n", r.Usage.InputTokens, r.Usage.OutputTokens, cost(r.Usage))
	}
	for _, proposal := range r.GoalProposals {
		fmt.Fprintf(stdout, "%s proposed another goal; the receipt has it under goal_proposals\n", proposal.Node)
	}
	if len(r.Expansions) > 0 {
		fmt.Fprintf(stdout, "%s proposed more work\n  next: tau-run lane expansion-validate %s\n", r.Expansions[len(r.Expansions)-1].Node, r.RunID)
	}
	for _, alert := range r.Alerts[:min(len(r.Alerts), mostNodesShown)] {
		fmt.Fprintln(stdout, describeAlert(alert))
	}
	actions := view.ActionsOf(r, standing)
	if actions.Reject != "" {
		fmt.Fprintln(stdout, "  or: "+actions.Reject+" WHY --resume")
	}
	if actions.Retry != "" {
		fmt.Fprintln(stdout, "  "+describeRetry(actions))
	}
	if actions.Land != "" {
		fmt.Fprintf(stdout, "  next: %s; then land, revise or drop it\n", actions.Next)
	}
	if earlier := r.Revises; earlier != nil && r.ExitCode() == problem.Blocked {
		fmt.Fprintf(stdout, "%s still stands\n", earlier[len(earlier)-1])
	}
	if r.Signature != "" {
		fmt.Fprintf(stdout, "receipt: %s/%s\n", r.RunDir, receipt.Name)
	}
}

// printReceiptJSON prints a signed receipt byte for byte.
func printReceiptJSON(r *receipt.Receipt) {
	text, err := r.Text()
	stdout.failure = cmp.Or(stdout.failure, err)
	_, _ = stdout.Write(text) // It remembers a failure.
}

// asStored is a receipt in a longer JSON value, with the members that it was signed with.
type asStored struct{ *receipt.Receipt }

func (r asStored) MarshalJSON() ([]byte, error) { return r.Text() }

// printQuestions shows what a change did to the tests that a person is asked about.
func printQuestions(r *receipt.Receipt) {
	const mostLines = 80
	for _, n := range r.Nodes {
		for _, question := range n.Questions {
			if question.Diff == nil {
				continue
			}
			patch, _ := executor.ReadWithin(r.RunDir, question.Diff.Path, logs.HeadBytes) // The path is printed in any case.
			lines := slices.Collect(strings.Lines(string(patch)))
			fmt.Fprintf(stdout, "\n%s\n", logs.Printable(strings.Join(lines[:min(len(lines), mostLines)], "")))
			if len(lines) > mostLines || len(lines) == 0 {
				fmt.Fprintf(stdout, "the whole of that diff: %s/%s\n", r.RunDir, question.Diff.Path)
			}
		}
	}
}

func describeNode(n receipt.Node) string {
	var parts []string
	if n.AttemptCount > 1 {
		parts = append(parts, count(n.AttemptCount, "attempt"))
	}
	if n.Status == engine.Pass && n.Summary != "" {
		parts = append(parts, fmt.Sprintf("%.100s", progress.Line(n.Summary)))
	}
	return strings.Join(parts, "; ")
}

func describeAlert(alert receipt.Alert) string {
	where := ""
	if alert.Node != "" {
		where = alert.Node + ": "
	}
	return logs.Printable(fmt.Sprintf("%s%s [%s]\n  next: %s", where, strings.Join(strings.Fields(alert.Message), " "), alert.Code, alert.Next))
}

func describeRetry(actions view.Actions) string { return "retry: " + actions.Retry + " --resume" }

func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}

func diffstat(r *receipt.Receipt) string {
	if !r.HasChange() {
		return "no change kept"
	}
	stat := r.Target.Diffstat
	return fmt.Sprintf("%s +%d -%d", count(stat.Files, "file"), stat.Insertions, stat.Deletions)
}

func cost(usage engine.Usage) string {
	if usage.CostUSD == nil {
		return "unknown"
	}
	return dollars(*usage.CostUSD)
}

func dollars(usd float64) string {
	if usd > 0 && usd < 0.01 {
		return fmt.Sprintf("$%.2g", usd)
	}
	return fmt.Sprintf("$%.2f", usd)
}
