package cli

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/tau-run/tau-run/internal/base/git"
	"github.com/tau-run/tau-run/internal/base/logs"
	"github.com/tau-run/tau-run/pkg/runner"
	"github.com/tau-run/tau-run/pkg/runner/engine"
	"github.com/tau-run/tau-run/pkg/runner/receipt"
)

type shownChange struct {
	// Kind is accepted, waiting, refused, unfinished or none.
	Kind    string `json:"kind"`
	Node    string `json:"node,omitempty"`
	Attempt int    `json:"attempt,omitempty"`
	Reason  string `json:"reason,omitempty"`
	// Proof is what the tests show about it, and what was put back.
	Proof []string `json:"proof,omitempty"`
	Patch string   `json:"patch"`
}

func (a *app) diffCommand() *cobra.Command {
	var node string
	var attempt int
	var refused bool
	command := &cobra.Command{
		Use:     "diff RUN",
		Short:   "Print the change that a run accepted, or one that it refused",
		Long:    "Print the whole accepted change or, if there is none, the last refused one. The patch goes to stdout, and what it is to stderr.",
		Example: "  tau-run diff last\n  tau-run diff last --refused\n  tau-run diff last --node fix --attempt 1 | git apply",
		Args:    cobra.ExactArgs(1), ValidArgsFunction: completeRun,
		RunE: a.onRun(func(ctx context.Context, dir string, _ []string) error {
			r, run, err := runner.Inspect(dir)
			if err == nil {
				err = unknownNode(run, node)
			}
			if err != nil {
				return err
			}
			shown := shownChange{Kind: "none", Reason: "there is no such change"}
			if !refused && node == "" && attempt == 0 {
				shown.Reason = "the run has changed no file"
			}
			if r.HasChange() && len(run.Asking()) == 0 && !refused && node == "" && attempt == 0 {
				shown, err = acceptedChange(ctx, run)
				shown.Proof = r.Proof()
			} else {
				for _, past := range slices.Backward(run.History) {
					if hasPatch(dir, past) && (!refused || past.Commit() == "") &&
						(node == "" || node == past.Task.Node.ID) && (attempt == 0 || attempt == past.Number) {
						shown, err = changeOf(dir, past)
						break
					}
				}
			}
			if err == nil {
				a.printChange(shown)
			}
			return err
		}),
	}
	command.Flags().StringVar(&node, "node", "", "the last change that this node left")
	command.Flags().IntVar(&attempt, "attempt", 0, "the change that this attempt left")
	command.Flags().BoolVar(&refused, "refused", false, "the last change that was not kept")
	return command
}

func acceptedChange(ctx context.Context, run *engine.Run) (shownChange, error) {
	var patch bytes.Buffer
	repo, err := git.Open(ctx, run.Target.Path)
	if err == nil {
		err = repo.Patch(ctx, run.Target.Commit, run.Tip, &patch)
	}
	return shownChange{Kind: "accepted", Reason: "accepted on " + cmp.Or(run.Target.Branch, run.Tip), Patch: patch.String()}, err
}

func hasPatch(dir string, past *engine.Attempt) bool {
	if past.Result != nil {
		return past.Result.Change != nil && past.Result.Change.Patch != nil
	}
	_, err := os.Stat(filepath.Join(dir, past.Dir(), runner.PatchName))
	return err == nil
}

func changeOf(dir string, past *engine.Attempt) (shownChange, error) {
	shown := shownChange{Kind: "refused", Node: past.Task.Name(), Attempt: past.Number}
	what := fmt.Sprintf("attempt %d of %s", past.Number, shown.Node)
	switch {
	case past.Result == nil || past.Void:
		shown.Kind, shown.Reason = "unfinished", what+", as far as it had come when it was stopped"
	case past.Commit() != "":
		shown.Kind, shown.Reason = "accepted", what+", as it left it; accepted"
	case past.PendingCommit() != "":
		shown.Kind, shown.Reason = "waiting", what+"; it waits for a decision: "+past.Result.Questions[0].Message
	case past.Result.Status == engine.Pass:
		shown.Reason = what + "; not kept"
	default:
		shown.Reason = fmt.Sprintf("%s; refused: %s [%s]", what, past.Result.Summary, past.Result.Reason())
	}
	if past.Result != nil {
		shown.Proof = proofOf(past.Result)
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return shown, err
	}
	defer root.Close()
	patch, err := root.ReadFile(filepath.Join(past.Dir(), runner.PatchName))
	shown.Patch = string(patch)
	return shown, err
}

func proofOf(result *engine.Result) (lines []string) {
	if tests := receipt.TestsOf(result.Checks); tests != nil && result.Status == engine.Pass {
		lines = append([]string{"tests: " + receipt.Summarise(tests)}, receipt.Survivors(tests)...)
	}
	if restored := result.Change.Restored; len(restored) > 0 {
		lines = append(lines, "put back, as they are pinned, and so not graded or kept: "+strings.Join(restored, ", "))
	}
	return lines
}

func (a *app) printChange(shown shownChange) {
	if a.json {
		printJSON(shown)
		return
	}
	fmt.Fprintln(os.Stderr, logs.Printable(strings.Join(append([]string{shown.Reason}, shown.Proof...), "\n")))
	if term.IsTerminal(int(os.Stdout.Fd())) {
		shown.Patch = logs.Printable(shown.Patch)
	}
	fmt.Print(shown.Patch)
}
