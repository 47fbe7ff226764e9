package cli

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/tau-run/tau-run/internal/base/logs"
	"github.com/tau-run/tau-run/internal/tau/lane"
	"github.com/tau-run/tau-run/pkg/runner/engine"
	"github.com/tau-run/tau-run/pkg/runner/journal"
	"github.com/tau-run/tau-run/pkg/runner/receipt"
)

type verified struct {
	OK        bool          `json:"ok"`
	RunID     string        `json:"run_id"`
	Status    engine.Status `json:"status"`
	Journal   journal.Head  `json:"journal"`
	PublicKey string        `json:"public_key"`
	Tests     *engine.Tests `json:"tests"`
}

func (a *adapter) verifyCommand() *cobra.Command {
	var key string
	command := &cobra.Command{
		Use:   "verify RUN",
		Short: "Check that a run's journal, evidence and receipt are as they were signed",
		Long: `Check the journal's chain, the receipt's signature and seal, every evidence hash, and that replaying
the journal gives this receipt. Exit 0 means that the receipt is genuine, whatever its status.
Given the file of a lane's receipt, it checks that signature.`,
		Example:           "  tau-run verify last\n  tau-run verify ./copied-run --key their-ed25519.pub",
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: completeRun,
		RunE: a.action(func(_ context.Context, args []string) error {
			if info, err := os.Stat(args[0]); err == nil && !info.IsDir() && filepath.Ext(args[0]) == ".json" {
				return a.verifyLane(args[0], key)
			}
			r, err := a.service.Verify(args[0], key)
			if err == nil {
				a.printVerified(r)
			}
			return err
		}),
	}
	command.Flags().StringVar(&key, "key", "", "the trusted public key, as a `FILE` or in base64 (default this machine's)")
	return command
}

func (a *adapter) printVerified(r *receipt.Receipt) {
	if a.json {
		printJSON(verified{true, r.RunID, r.Status, r.Journal, r.PublicKey, r.Tests})
		return
	}
	fmt.Fprintf(stdout, "verified: %s is %s, in %s signed by %s\n", r.RunID, r.Status, count(r.Journal.Length, "event"), r.PublicKey)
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
