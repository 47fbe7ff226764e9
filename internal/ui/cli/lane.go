package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tau-run/tau-run/internal/base/logs"
	"github.com/tau-run/tau-run/internal/base/pane"
	"github.com/tau-run/tau-run/internal/base/problem"
	"github.com/tau-run/tau-run/internal/base/shellword"
	"github.com/tau-run/tau-run/internal/github/gate"
	"github.com/tau-run/tau-run/internal/tau/lane"
	"github.com/tau-run/tau-run/internal/ui/cli/progress"
	"github.com/tau-run/tau-run/pkg/contract"
	"github.com/tau-run/tau-run/pkg/runner"
	"github.com/tau-run/tau-run/pkg/runner/engine"
)

// laneStep makes a command whose arguments are as in use: one or, with a bracket, two. One called RUN becomes its folder.
func (a *adapter) laneStep(use, short string, do func(ctx context.Context, first, second string) (*lane.Receipt, error)) *cobra.Command {
	var path string
	command := &cobra.Command{
		Use:     use,
		Short:   short,
		Example: "  tau-run lane " + use,
		Args:    cobra.RangeArgs(1, 1+strings.Count(use, "[")),
	}
	command.Flags().StringVar(&path, "receipt", "", "write the receipt to `FILE` (for a run, by default to its lanes/)")
	command.RunE = a.action(func(ctx context.Context, args []string) (err error) {
		if strings.Contains(use, " RUN") {
			if args[0], err = a.runner.Store.Find(args[0]); err != nil {
				return err
			}
		}
		r, err := do(ctx, args[0], append(args, "")[1])
		if err != nil {
			return err
		}
		r.Path = cmp.Or(path, r.Path)
		if !r.OK {
			a.exit = problem.Blocked
			r.Summary = strings.Join(r.Errors, "\n")
			r.Next = nil
		}
		if err = r.Save(a.runner.Store); err == nil {
			a.printLane(r)
		}
		return err
	})
	return command
}

func (a *adapter) printLane(r *lane.Receipt) {
	if a.json {
		printJSON(r)
		return
	}
	fmt.Fprintln(stdout, progress.Paint(os.Stdout, engine.Status(r.Status), r.Status), logs.Printable(strings.TrimSpace(r.Summary)))
	if r.Path != "" {
		fmt.Fprintln(stdout, "receipt: "+r.Path)
	}
	if r.NextTakesPath && r.Next != nil {
		r.Next = append(r.Next, r.Path)
	}
	if r.Next != nil {
		fmt.Fprintln(stdout, "  next: "+logs.Printable(shellword.Join(append([]string{"tau-run"}, r.Next...)...)))
	}
}

func (a *adapter) laneCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "lane",
		Short:   "Govern side effects: GitHub, expansion, locks, route memory, motifs and panes",
		Example: "  tau-run lane expansion-validate last\n  tau-run lane cleanup last --mode apply",
	}
	var mode string
	cleanup := a.laneStep("cleanup RUN", "Find a run's panes, and close them", func(ctx context.Context, dir, _ string) (*lane.Receipt, error) {
		if !slices.Contains([]string{pane.Audit, pane.DryRun, pane.Apply}, mode) {
			return nil, problem.New(problem.Invalid, "usage", "tau-run lane cleanup --help", "--mode is audit, dry-run or apply")
		}
		return lane.Cleanup(ctx, dir, mode)
	})
	cleanup.Flags().StringVar(&mode, "mode", pane.Audit, "audit, dry-run or apply")
	command.AddCommand(slices.Concat(a.githubLanes(), a.learningLanes(), []*cobra.Command{
		cleanup,
		a.shapeLane("locks-validate CONTRACT [LOCKS]", "Check branch locks", lane.Locks),
		a.shapeLane("motif-validate CONTRACT [MOTIF]", "Check that reviewers are independent", lane.Motif),
	})...)
	return command
}

func (a *adapter) shapeLane(use, short string, check func(path, file string, options contract.Options) (*lane.Receipt, error)) *cobra.Command {
	var vars variables
	command := a.laneStep(use, short, func(_ context.Context, path, file string) (*lane.Receipt, error) {
		common, err := vars.common()
		if err != nil {
			return nil, err
		}
		options := a.runner.ContractOptions()
		options.Vars = common
		options.LateEnv = true
		return check(path, file, options)
	})
	command.Flags().StringArrayVar(&vars.pairs, "var", nil, "set a variable, as `NAME=VALUE`")
	return command
}

func (a *adapter) githubLanes() []*cobra.Command {
	var out, policy string
	var start runner.Start
	redact := a.laneStep(
		"github-redact PROJECTION",
		"Write a copy without tokens and local paths",
		func(_ context.Context, path, _ string) (*lane.Receipt, error) {
			return lane.Redact(path, cmp.Or(out, strings.TrimSuffix(path, ".json")+".redacted.json"))
		},
	)
	redact.Flags().StringVar(&out, "out", "", "the copy's `FILE` (default beside it)")
	check := a.laneStep(
		"github-policy-check PROJECTION",
		"Say whether a policy allows a projection",
		func(_ context.Context, path, _ string) (*lane.Receipt, error) {
			return lane.PolicyCheck(a.runner, path, policy)
		},
	)
	check.Flags().StringVar(&policy, "policy", "", "a tau.github_apply_policy.v1 `FILE` (default the settings' policy)")
	apply := &cobra.Command{
		Use:     "github-apply PROJECTION",
		Short:   "Put a projection through the gate: a dry run without --apply",
		Example: "  tau-run lane github-apply projection.json --apply",
		Args:    cobra.ExactArgs(1),
		RunE: a.action(func(ctx context.Context, args []string) error {
			repo, steps, err := lane.ReadProjection(args[0])
			if err != nil {
				return err
			}
			c, err := gate.Compile(a.runner, "github-apply", "The projection is on "+repo, repo, steps)
			start.NoResume = !start.Apply
			if err != nil {
				return err
			}
			return a.endedGate(a.runner.Run(ctx, c, start))
		}),
	}
	apply.Flags().BoolVar(&start.Apply, "apply", false, applyHelp)
	return []*cobra.Command{redact, check, apply}
}

func (a *adapter) learningLanes() []*cobra.Command {
	var proposal, out string
	var clean bool
	var to lane.Sync
	signal := a.laneStep(
		"signal RUN",
		"List a run's proposals, verified routes and negative signals",
		func(_ context.Context, dir, _ string) (*lane.Receipt, error) {
			return lane.Signal(a.runner, dir)
		},
	)
	validate := a.laneStep(
		"expansion-validate RUN",
		"Check a proposal, and preview the new contract",
		func(_ context.Context, dir, _ string) (*lane.Receipt, error) {
			return lane.ValidateExpansion(a.runner, dir, proposal)
		},
	)
	validate.Flags().StringVar(&proposal, "proposal", "", "a tau.dag_expansion_proposal.v1 `FILE` (default the run's latest)")
	policy := a.laneStep(
		"expansion-policy VALIDATION",
		"Decide whether it may be applied",
		func(_ context.Context, path, _ string) (*lane.Receipt, error) {
			return lane.ExpansionPolicy(a.runner, path, clean)
		},
	)
	policy.Flags().BoolVar(&clean, "require-clean-signal", false, "refuse unless the run passed with no stand-in")
	apply := a.laneStep("expansion-apply POLICY", "Write the new contract", func(_ context.Context, path, _ string) (*lane.Receipt, error) {
		return lane.ApplyExpansion(a.runner, path, out)
	})
	apply.Flags().StringVar(&out, "out", "", "the new contract's `FILE` (default beside the old one)")
	candidates := a.laneStep(
		"memory-candidates RUN",
		"List the routes that may be remembered",
		func(_ context.Context, dir, _ string) (*lane.Receipt, error) {
			return lane.Candidates(a.runner, dir)
		},
	)
	sync := a.laneStep(
		"memory-sync CANDIDATES",
		"Remember them: a dry run without --apply",
		func(ctx context.Context, path, _ string) (*lane.Receipt, error) {
			return to.Run(ctx, a.runner, path)
		},
	)
	sync.Flags().BoolVar(&to.Apply, "apply", false, "store them, and read them back")
	sync.Flags().StringVar(&to.URL, "memory-url", "", "also send them to the Memory service at `URL`")
	sync.Flags().StringVar(&to.Collection, "collection", "tau_route_memory", "the collection's `NAME`")
	return []*cobra.Command{signal, validate, policy, apply, candidates, sync}
}
