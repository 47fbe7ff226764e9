package cli

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"runtime"
	"slices"

	"github.com/spf13/cobra"

	"github.com/tau-run/tau-run/internal/base/durable"
	"github.com/tau-run/tau-run/internal/base/logs"
	"github.com/tau-run/tau-run/internal/base/parallel"
	"github.com/tau-run/tau-run/internal/base/problem"
	"github.com/tau-run/tau-run/internal/setup/doctor"
	"github.com/tau-run/tau-run/internal/tau/proof"
)

// latestProofs verifies the receipts of the latest runs that have one. One that does not verify makes the command exit 1.
func (a *adapter) latestProofs(most int) ([]*proof.Entry, error) {
	runs, err := a.runner.Store.List("")
	entries := []*proof.Entry{}
	key := a.runner.Store.PublicKey()
	for len(runs) > 0 && len(entries) < most {
		next := make([]*proof.Entry, min(len(runs), most-len(entries)))
		parallel.Each(len(next), runtime.NumCPU(), func(i int) { next[i] = proof.OfRun(runs[i].Dir, key) })
		runs = runs[len(next):]
		entries = append(entries, slices.DeleteFunc(next, func(e *proof.Entry) bool { return e == nil })...)
	}
	if slices.ContainsFunc(entries, func(e *proof.Entry) bool { return !e.Verified }) {
		a.exit = problem.Blocked
	}
	return entries, err
}

func (a *adapter) proofStatusCommand() *cobra.Command {
	var most int
	command := &cobra.Command{
		Use:     "proof-status",
		Short:   "Run sanity, and say what receipts show live, mocked and not at all",
		Example: "  tau-run proof-status",
		Args:    cobra.NoArgs,
		RunE: a.action(func(ctx context.Context, _ []string) error {
			findings, err := doctor.Sanity(ctx, a.runner)
			if err != nil {
				return err
			}
			entries, err := a.latestProofs(most)
			if err != nil {
				return err
			}
			s := proof.StatusOf(entries, a.runner.Plugins().Names())
			a.judge(findings)
			if a.json {
				printJSON(proofStatusReply{OK: a.exit == problem.Passed, Sanity: findings, Proof: s})
				return nil
			}
			a.printFindings(findings)
			text := fmt.Sprintf("\n%s verify, of which %d passed. Their accepted attempts:\n", count(s.Verified, "run"), s.Passed)
			for _, name := range slices.Sorted(maps.Keys(s.Exercised)) {
				use := s.Exercised[name]
				text += fmt.Sprintf("  %s: %d live (%d with a provider), %d mocked\n", name, use.Live, use.ProviderLive, use.Mocked)
			}
			for _, e := range s.Unverified {
				text += fmt.Sprintf("not counted: %s: %s\n", e.Path, e.Problem)
			}
			for _, sentence := range s.NotClaimed {
				text += "not claimed: " + sentence + "\n"
			}
			fmt.Fprint(stdout, logs.Printable(text))
			return nil
		}),
	}
	command.Flags().IntVar(&most, "last", 200, "how many of the latest receipts to read")
	return command
}

func (a *adapter) latestProofsCommand() *cobra.Command {
	var most int
	command := &cobra.Command{
		Use:     "latest-proofs",
		Short:   "Verify the latest receipts, and say what each proves",
		Example: "  tau-run latest-proofs --last 3",
		Args:    cobra.NoArgs,
		RunE: a.action(func(context.Context, []string) error {
			entries, err := a.latestProofs(most)
			if err == nil && a.json {
				printJSON(entries)
			} else if err == nil && len(entries) == 0 {
				fmt.Fprintln(stdout, "no receipts")
			}
			for i := 0; i < len(entries) && !a.json; i++ {
				fmt.Fprintln(stdout, logs.Printable(describeProof(entries[i])))
			}
			return err
		}),
	}
	command.Flags().IntVar(&most, "last", 5, "how many")
	return command
}

func describeProof(e *proof.Entry) string {
	if !e.Verified {
		return fmt.Sprintf("%s\n  does not verify: %s [%s]", e.Path, e.Problem, e.Code)
	}
	text := fmt.Sprintf("%s  %s  live: %t, provider live: %t, mocked: %t", e.RunID, e.Status, *e.Live, *e.ProviderLive, *e.Mocked)
	for _, sentence := range e.Scope.Proves {
		text += "\n  proves: " + sentence
	}
	for _, sentence := range e.Scope.DoesNotProve {
		text += "\n  does not prove: " + sentence
	}
	return text
}

func (a *adapter) proofIndexCommand() *cobra.Command {
	var out string
	build := &cobra.Command{
		Use:     "build [DIR]...",
		Short:   "Write a line of JSON for each receipt under DIR (default all runs)",
		Example: "  tau-run proof-index build --out proofs.jsonl",
		RunE: a.action(func(_ context.Context, roots []string) error {
			if len(roots) == 0 {
				runs, err := a.runner.Store.List("")
				if err != nil {
					return err
				}
				for _, run := range runs {
					roots = append(roots, run.Dir)
				}
			}
			entries, err := proof.Index(roots, a.runner.Store.PublicKey())
			if err != nil {
				return problem.New(problem.Invalid, "file_unreadable", "name folders that you can read", "%v", err)
			}
			var lines bytes.Buffer
			for _, e := range entries {
				_ = json.NewEncoder(&lines).Encode(e)
			}
			if _, err = a.runner.Home.Make(); err == nil {
				out = cmp.Or(out, a.runner.Home.Path("proof-index.jsonl"))
				err = durable.WriteFile(out, lines.Bytes())
			}
			if err == nil && a.json {
				printJSON(proofIndexReply{OK: true, Path: out, Receipts: len(entries)})
			} else if err == nil {
				fmt.Fprintf(stdout, "indexed %s in %s\n", count(len(entries), "receipt"), out)
			}
			return err
		}),
	}
	build.Flags().StringVar(&out, "out", "", "the index `FILE` (default $TAU_HOME/proof-index.jsonl)")
	command := &cobra.Command{Use: "proof-index", Short: "Index receipts", Example: build.Example}
	command.AddCommand(build)
	return command
}
