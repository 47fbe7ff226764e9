package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/tau-run/tau-run/internal/base/document"
	"github.com/tau-run/tau-run/internal/base/durable"
	"github.com/tau-run/tau-run/internal/base/research"
)

func (a *adapter) researchCommand() *cobra.Command {
	var out string
	receipt := &cobra.Command{
		Use:     "receipt PACKET",
		Short:   "Validate a tau.research_source_packet.v1",
		Args:    cobra.ExactArgs(1),
		Example: "  tau-run research receipt packet.json --receipt receipt.json",
		RunE: a.action(func(_ context.Context, args []string) error {
			r, err := research.Check(document.Read(args[0]))
			if err == nil && out != "" {
				err = durable.WriteJSON(out, r)
			}
			if err == nil && a.json {
				printJSON(r)
			} else if err == nil {
				fmt.Fprintf(stdout, "%s: %s; design input that needs review, not proof\n", args[0], count(len(r.Packet.Sources), "source"))
			}
			return err
		}),
	}
	receipt.Flags().StringVar(&out, "receipt", "", "also write the receipt to `FILE`")
	command := &cobra.Command{Use: "research", Short: "Make a receipt for research", Example: receipt.Example}
	command.AddCommand(receipt)
	return command
}
