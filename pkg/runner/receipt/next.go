package receipt

import (
	"encoding/json"
	"maps"
	"slices"

	"github.com/tau-run/tau-run/internal/base/shellword"
	"github.com/tau-run/tau-run/pkg/contract"
	"github.com/tau-run/tau-run/pkg/runner/engine"
)

// Command is a tau-run command about a run, ready to paste.
func Command(run *engine.Run, dir, verb string, args ...string) string {
	ref := run.ID
	if run.Contract.Generic() {
		ref = dir // Two specs may share a run_id.
	}
	return shellword.Join(append([]string{"tau-run", verb, ref}, args...)...)
}

// RunCommand runs a file with the variables that a contract had.
func RunCommand(path string, c *contract.Contract) string {
	return "tau-run " + shellword.Join(RunArguments(path, c)...)
}

// RunArguments is RunCommand without the program.
func RunArguments(path string, c *contract.Contract) []string {
	words := []string{"run", path}
	for _, name := range slices.Sorted(maps.Keys(c.Bound.Vars)) {
		value, isText := c.Bound.Vars[name].(string)
		if encoded, _ := json.Marshal(c.Bound.Vars[name]); !isText {
			value = string(encoded)
		}
		words = append(words, "--var", name+"="+value)
	}
	return words
}

func next(run *engine.Run, dir string, alert engine.Alert) string {
	command := func(verb string, args ...string) string { return Command(run, dir, verb, args...) }
	n := run.Node(alert.Node)
	isDecision := alert.Code == engine.ApprovalRequired || slices.ContainsFunc(run.Asking(), func(t *engine.Task) bool {
		return t.Node == n
	})
	switch {
	case isDecision && len(run.Gates())+len(run.Asking()) > 1:
		return command("approve", "--node", alert.Node)
	case isDecision:
		return command("approve")
	case alert.Code == engine.SearchRequired:
		return command("resume", "--blocker-report", "REPORT", "--search-receipt", "RECEIPT")
	case alert.Code == engine.TestChurn && run.NodeStatus(n) == engine.Waiting:
		return command("resume", "--blocker-report", "REPORT")
	case alert.Code == "goal_changed":
		return RunCommand(run.Successor.Path, run.Contract)
	case alert.Code == engine.PluginCrashed || alert.Code == engine.PluginHung, n == nil && !run.Finished(),
		alert.Code == engine.RunnerGone.Code, n != nil && run.NodeStatus(n) == engine.Waiting:
		return command("resume")
	case n == nil || n.Result != nil && n.Result.Unspent && run.Contract.Bound.Source != "":
		return RunCommand(run.Contract.Bound.Path, run.Contract)
	case alert.Code == engine.MaxAttemptsExceeded || alert.Code == engine.TestChurn || n.IsGate():
		return command("repair", "--node", n.ID)
	case n.Attempts() == 0 && (n.Result == nil || !n.Result.Unspent):
		return command("status")
	case n.Result != nil && n.Result.Change != nil && len(n.Result.Checks) == 0:
		return command("diff", "--node", n.ID)
	}
	return command("logs", n.ID)
}
