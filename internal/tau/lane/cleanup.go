package lane

import (
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/tau-run/tau-run/internal/base/pane"
)

// Cleanup looks for the panes of the run in dir and, in the mode apply, closes them.
func Cleanup(ctx context.Context, dir, mode string) (*Receipt, error) {
	r := newReceipt("tau.herdr_cleanup_receipt.v1")
	panes, err := pane.Recorded(dir)
	outcomes := []pane.Outcome{}
	absent := 0
	for _, p := range panes {
		o := p.Clean(ctx, mode, os.Environ())
		outcomes = append(outcomes, o)
		if o.State == "absent" {
			absent++
		}
		r.refuse(
			o.State == "unknown" || mode == pane.Apply && o.State != "absent",
			"cleanup_apply_without_absence_proof: %s is %s %s",
			p.Name,
			o.State,
			o.Error,
		)
		r.Summary += fmt.Sprintf("%s is %s\n", p.Name, o.State)
		for _, argv := range o.Commands {
			r.Summary += "  " + strings.Join(argv, " ") + "\n"
		}
	}
	r.Summary += fmt.Sprintf("%s: %d of %d panes are absent", mode, absent, len(panes))
	r.Path = inRun(dir, "herdr-cleanup-receipt.json")
	r.Details = map[string]any{"mode": mode, "panes": outcomes, "post_verified_absent_count": absent}
	return r, err
}
