package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/tau-run/tau-run/internal/base/logs"
	"github.com/tau-run/tau-run/internal/base/problem"
	"github.com/tau-run/tau-run/pkg/runner/receipt"
)

func (a *app) verifyCommand() *cobra.Command {
	var named string
	command := &cobra.Command{
		Use:   "verify RUN",
		Short: "Check that a run's journal, evidence and receipt are as they were signed",
		Long: `Check the journal's chain, the receipt's signature and seal, every evidence hash, and that replaying
the journal gives this receipt. Exit 0 means that the receipt is genuine, whatever its status.`,
		Example: "  tau-run verify last\n  tau-run verify ./copied-run --key their-ed25519.pub",
		Args:    cobra.ExactArgs(1), ValidArgsFunction: completeRun,
		RunE: a.onRun(func(_ context.Context, dir string, _ []string) error {
			var err error
			key := a.ownKey()
			if named != "" {
				if key, err = receipt.ReadPublicKey(named); err != nil {
					return problem.New(problem.Invalid, "usage", "pass keys/"+receipt.PublicKeyName+" from the machine that ran it", "cannot use --key: %v", err)
				}
			}
			// With no key of its own, this machine trusts none, and Verify says so after what else it finds.
			r, err := receipt.Verify(dir, key)
			if err != nil {
				return err
			}
			if a.json {
				printJSON(map[string]any{"ok": true, "run_id": r.RunID, "status": r.Status, "journal": r.Journal, "public_key": r.PublicKey, "tests": r.Tests})
			} else {
				fmt.Printf("verified: %s is %s, in %s signed by %s\n", r.RunID, r.Status, count(r.Journal.Length, "event"), r.PublicKey)
				for _, line := range r.Proof() {
					fmt.Println(logs.Printable(line))
				}
			}
			return nil
		}),
	}
	command.Flags().StringVar(&named, "key", "", "the trusted public key, as a `FILE` or in base64 (default this machine's)")
	return command
}
