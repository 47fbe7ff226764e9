package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/tau-run/tau-run/internal/base/document"
	"github.com/tau-run/tau-run/internal/base/problem"
	"github.com/tau-run/tau-run/pkg/contract"
)

func (a *adapter) schemaCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "schema",
		Short:   "Print the JSON Schema of contracts, for editors",
		Example: "  tau-run schema > contract.schema.json",
		Args:    cobra.NoArgs,
		RunE: a.action(func(context.Context, []string) error {
			fmt.Fprintf(stdout, "%s", contract.JSONSchema())
			return nil
		}),
	}
}

func (a *adapter) validateCommand() *cobra.Command {
	var vars variables
	var noFiles bool
	command := &cobra.Command{
		Use:               "validate FILE...",
		Short:             "Report every mistake in contracts",
		Example:           "  tau-run validate contracts/*.hcl\n  tau-run validate --no-files from-another-machine.yaml",
		Args:              cobra.MinimumNArgs(1),
		ValidArgsFunction: completeContract,
		RunE: a.action(func(ctx context.Context, paths []string) error {
			if err := a.readBacklog(ctx, &vars); err != nil {
				return err
			}
			options := a.runner.ContractOptions()
			all := contract.Diagnostics{}
			options.Preview = true
			options.NoFiles = noFiles
			for _, path := range paths {
				l, err := vars.load(document.Read(path), options, nil)
				if err != nil {
					return err
				}
				found := l.found
				all = append(all, found...)
				if !a.json {
					printDiagnostics(found)
					if !found.HasErrors() {
						fmt.Fprintf(stdout, "%s: ok\n", path)
					}
				}
			}
			if all.HasErrors() {
				a.exit = problem.Invalid
			}
			if a.json {
				printJSON(validateReply{OK: !all.HasErrors(), Diagnostics: all})
			}
			return nil
		}),
	}
	vars.register(command)
	command.Flags().BoolVar(&noFiles, "no-files", false, "skip the files and plugins that a contract points at")
	return command
}
