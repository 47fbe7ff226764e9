package cli

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tau-run/tau-run/internal/app"
	"github.com/tau-run/tau-run/internal/base/logs"
	"github.com/tau-run/tau-run/internal/base/problem"
	"github.com/tau-run/tau-run/internal/landing/review"
	"github.com/tau-run/tau-run/internal/tau/lane"
	"github.com/tau-run/tau-run/internal/ui/cli/progress"
	"github.com/tau-run/tau-run/pkg/runner/engine"
	"github.com/tau-run/tau-run/pkg/runner/journal"
	"github.com/tau-run/tau-run/pkg/runner/receipt"
)

type verified struct {
	OK        bool             `json:"ok"`
	RunID     string           `json:"run_id"`
	Status    engine.Status    `json:"status"`
	Journal   journal.Head     `json:"journal"`
	PublicKey string           `json:"public_key"`
	Tests     *engine.Tests    `json:"tests"`
	Review    *review.Standing `json:"review,omitempty"`
}

func (a *adapter) verifyCommand() *cobra.Command {
	var key string
	var commit app.CommitRequest
	command := &cobra.Command{
		Use:   "verify RUN",
		Short: "Check that a run's journal, evidence and receipt are as they were signed",
		Long: `Check the journal's chain, the receipt's signature and seal, every evidence hash, and that replaying
the journal gives this receipt. Exit 0 means that the receipt is genuine, whatever its status.
Given the file of a lane's receipt, it checks that signature. With --commit, it checks the proof that land or prove
has left in the repository.`,
		Example:           "  tau-run verify last\n  tau-run verify ./copied-run --key their-ed25519.pub\n  tau-run verify --commit HEAD --key night.pub --rerun",
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: completeRun,
		RunE: a.action(func(ctx context.Context, args []string) error {
			if (len(args) == 1) == (commit.Rev != "") || commit.Rerun && commit.Rev == "" {
				return problem.New(problem.Invalid, "usage", "tau-run verify --help", "name either a run or, with --commit, a commit")
			}
			if commit.Rev != "" {
				commit.Key = key
				return a.verifyCommit(ctx, commit)
			}
			if info, err := os.Stat(args[0]); err == nil && !info.IsDir() && filepath.Ext(args[0]) == ".json" {
				return a.verifyLane(args[0], key)
			}
			r, err := a.service.Verify(args[0], key)
			if err == nil {
				a.printVerified(r, review.Of(ctx, r))
			}
			return err
		}),
	}
	command.Flags().StringVar(&key, "key", "", "the trusted public key, as a `FILE` or in base64 (default this machine's)")
	command.Flags().StringVar(&commit.Rev, "commit", "", "check the proof of this `REV`, in refs/notes/tau")
	command.Flags().StringVar(&commit.Repo, "repo", ".", "with --commit, the repository's `DIR`")
	command.Flags().BoolVar(&commit.Rerun, "rerun", false, "with --commit, also run its checks again here")
	return command
}

func (a *adapter) printVerified(r *receipt.Receipt, standing *review.Standing) {
	if a.json {
		printJSON(verified{true, r.RunID, r.Status, r.Journal, r.PublicKey, r.Tests, standing})
		return
	}
	fmt.Fprintf(stdout, "verified: %s is %s, in %s signed by %s\n", r.RunID, r.Status, count(r.Journal.Length, "event"), r.PublicKey)
	if note := describeReview(standing); note != "" {
		fmt.Fprintln(stdout, note)
	}
	for _, line := range r.Proof() {
		fmt.Fprintln(stdout, logs.Printable(line))
	}
}

func (a *adapter) verifyLane(path, key string) error {
	trusted, err := a.service.TrustedKey(key)
	if err != nil {
		return err
	}
	r, err := lane.Verify(path, trusted)
	if err != nil {
		return err
	}
	return a.done(logs.Printable(fmt.Sprintf("verified: a %s that is %s, signed by %s", r.Schema, r.Status, r.PublicKey)), nil)
}

func (a *adapter) verifyCommit(ctx context.Context, request app.CommitRequest) error {
	reply, err := a.service.VerifyCommit(ctx, request)
	if err != nil {
		return err
	}
	a.display.Clear()
	if a.json {
		printJSON(reply)
		return nil
	}
	lines := []string{fmt.Sprintf("verified: %.12s was graded against %.12s, signed by %s", reply.Commit, reply.Base, reply.PublicKey)}
	for _, graded := range reply.Gradings {
		for _, check := range graded.Checks {
			lines = append(lines, fmt.Sprintf("check %s: %s", check.Name, progress.Line(string(check.Run))))
		}
		for _, name := range graded.HeldOut {
			lines = append(lines, fmt.Sprintf("check %s: held out, and never run again", name))
		}
		if len(graded.Checks)+len(graded.HeldOut) == 0 {
			lines = append(lines, "no check was run")
		}
		if graded.Tests != nil {
			lines = append(lines, "tests: "+receipt.Summarise(graded.Tests))
		}
	}
	for _, id := range reply.Reruns {
		lines = append(lines, "passes here too, in "+id)
	}
	fmt.Fprintln(stdout, logs.Printable(strings.Join(lines, "\n")))
	return nil
}
