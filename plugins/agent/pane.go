package agent

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strconv"

	"github.com/tau-run/tau-run/internal/base/pane"
	"github.com/tau-run/tau-run/pkg/executor"
)

func (a *attempt) paneName() string {
	name := []string{a.order.DagID, a.order.NodeID, a.order.Agent, a.name}
	if a.order.Item != nil {
		name = append(name, fmt.Sprint("item ", a.order.Item.Index))
	}
	return pane.Name(a.order.Attempt, name...)
}

// showPane follows the masked log, so the pane shows no secret. The work goes on without one.
func (a *attempt) showPane(ctx context.Context) {
	if a.Pane == "" || a.order.Paths.Run == "" {
		return
	}
	self, _ := os.Executable()
	a.pane = &pane.Pane{Backend: a.Pane, Name: a.paneName(), Socket: a.PaneSocket}
	follow := []string{self, "logs", a.order.Paths.Run, a.order.NodeID, "--follow", "--attempt", strconv.Itoa(a.order.Attempt)}
	if a.order.Item != nil {
		follow = append(follow, "--item", strconv.Itoa(a.order.Item.Index))
	}
	if err := a.pane.Open(ctx, a.order.Paths.Run, a.order.HostEnv, follow); err != nil {
		a.reporter.Progress("there is no pane: " + err.Error())
	} else {
		a.reporter.Progress("its " + a.Pane + " pane is " + a.pane.Name)
	}
}

// cleanup counts what has been looked for and found gone: the pane if there is one, or else the agent's processes.
func (a *attempt) cleanup(ctx context.Context, processesLeft int) map[string]any {
	mode := cmp.Or(a.Cleanup, pane.Apply)
	absent := processesLeft == 0
	receipt := map[string]any{
		"schema":         "tau.herdr_cleanup_receipt.v1",
		"verdict":        executor.Pass,
		"mode":           mode,
		"herdr_used":     a.Pane == "herdr",
		"processes_left": processesLeft,
	}
	if a.pane != nil {
		outcome := a.pane.Clean(context.WithoutCancel(ctx), mode, a.order.HostEnv)
		receipt["panes"] = []pane.Outcome{outcome}
		absent = absent && outcome.State == "absent" && a.pane.ID != ""
	}
	if absent {
		receipt["post_verified_absent_count"] = 1
	} else if mode == pane.Apply || processesLeft > 0 {
		receipt["verdict"] = executor.Fail
		receipt["code"] = "cleanup_apply_without_absence_proof"
	}
	return receipt
}
