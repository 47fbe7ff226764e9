package cli

import (
	"context"

	"github.com/spf13/cobra"
	"github.com/tau-run/tau-run/internal/base/problem"
	"github.com/tau-run/tau-run/internal/ui/mcp"
	"github.com/tau-run/tau-run/internal/ui/tui"
	"github.com/tau-run/tau-run/pkg/machine"
	"github.com/tau-run/tau-run/pkg/runner"
)

func (a *adapter) uiCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "ui",
		Short:   "Review the night in the terminal",
		Example: "  tau-run ui",
		Args:    cobra.NoArgs,
		RunE: a.action(func(ctx context.Context, _ []string) error {
			if !stdoutIsTerminal() || a.json {
				return problem.New(problem.Invalid, "usage", "tau-run status --todo", "the UI needs a terminal")
			}
			a.observe = func(runner.Update) {}
			return tui.Run(ctx, a.service, whoami())
		}),
	}
}

func (a *adapter) mcpCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "mcp",
		Short:   "Serve tau-run's tools to a coding agent, over stdio",
		Example: "  claude mcp add tau-run -- tau-run mcp",
		Args:    cobra.NoArgs,
		RunE:    a.action(func(ctx context.Context, _ []string) error { return mcp.Serve(ctx, machine.Version()) }),
	}
}
