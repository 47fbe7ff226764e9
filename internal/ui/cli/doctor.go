package cli

import (
	"context"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/tau-run/tau-run/internal/base/logs"
	"github.com/tau-run/tau-run/internal/base/problem"
	"github.com/tau-run/tau-run/internal/setup/doctor"
)

func (a *adapter) judge(findings []doctor.Finding) {
	if slices.ContainsFunc(findings, func(f doctor.Finding) bool { return !f.Ready }) {
		a.exit = problem.NotReady
	}
}

func (a *adapter) printFindings(findings []doctor.Finding) {
	a.judge(findings)
	if a.json {
		printJSON(doctorReply{OK: a.exit == problem.Passed, Checks: findings})
		return
	}
	for _, f := range findings {
		line := fmt.Sprintf("%-9s  %s: %s", map[bool]string{true: "ok", false: "not ready"}[f.Ready], f.Name, f.Message)
		if f.Unused {
			line = fmt.Sprintf("%-9s  %s: %s", "unused", f.Name, f.Next)
		} else if f.Next != "" {
			line += "\n           next: " + f.Next
		}
		fmt.Fprintln(stdout, logs.Printable(line))
	}
}

// doctor makes a command that looks at the machine, and then at more.
func (a *adapter) doctor(more func(ctx context.Context, probe bool) ([]doctor.Finding, error)) *cobra.Command {
	var probe bool
	command := &cobra.Command{
		Use:         "doctor",
		Short:       "Check that this machine can do the work; exit 3 if not",
		Example:     "  tau-run doctor --probe",
		Args:        cobra.NoArgs,
		Annotations: map[string]string{reportsBadSettings: "yes"},
		RunE: a.action(func(ctx context.Context, _ []string) error {
			findings, err := more(ctx, probe)
			if err == nil {
				a.printFindings(append(doctor.Machine(ctx, a.runner), findings...))
			}
			return err
		}),
	}
	command.Flags().BoolVar(&probe, "probe", false, "also ask each backend, which may cost a token or a query")
	return command
}

func (a *adapter) doctorCommand() *cobra.Command {
	return a.doctor(func(ctx context.Context, probe bool) ([]doctor.Finding, error) {
		return append(doctor.Plugins(a.runner), doctor.Backends(ctx, a.runner, probe)...), nil
	})
}

func (a *adapter) sanityCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "sanity",
		Short:   "Put a true and a false claim through an inbox and a plugin; exit 3 if not as expected",
		Example: "  tau-run sanity",
		Args:    cobra.NoArgs,
		RunE: a.action(func(ctx context.Context, _ []string) error {
			findings, err := doctor.Sanity(ctx, a.runner)
			if err == nil {
				a.printFindings(findings)
			}
			return err
		}),
	}
}
