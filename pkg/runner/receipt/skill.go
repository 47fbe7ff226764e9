package receipt

import (
	"cmp"
	"path/filepath"

	"github.com/tau-run/tau-run/pkg/runner/engine"
)

// WriteSkillFiles puts copies of a skill node's files, and its receipt, where its spec expects them.
func WriteSkillFiles(run *engine.Run, dir string, a *engine.Attempt) error {
	g := a.Task.Node.Generic
	result := a.Result
	if g == nil || g.OutputDir == "" || result == nil || a.Void {
		return nil
	}
	artifacts := []any{}
	faults := []string{}
	status := engine.Pass
	for _, item := range result.Evidence {
		artifacts = append(artifacts, map[string]string{
			"kind":   item.Kind,
			"path":   filepath.Join(g.OutputDir, item.Name),
			"sha256": item.SHA256.String(),
		})
	}
	if err := copyFiles(dir, result, g.OutputDir); err != nil {
		return err
	}
	var output any
	if result.Status == engine.Pass {
		output = result.Output
	} else {
		status, faults = engine.Blocked, []string{string(result.Reason())}
	}
	return writeDerived(g.ReceiptPath, map[string]any{
		"schema":            "tau.generic_dag_node_receipt.v1",
		"node_id":           a.Task.Node.ID,
		"status":            status,
		"verdict":           status,
		"accepted_output":   output,
		"goal_hash":         run.Contract.Goal.Hash,
		"work_order_sha256": g.WorkOrderSHA256,
		"handoff_summary":   cmp.Or(result.Summary, string(status)),
		"artifacts":         artifacts,
		"errors":            faults,
		"commands_run":      []string{},
		"policy_exceptions": []string{},
		"mocked":            result.Mocked,
		"live":              !result.Mocked,
	})
}
