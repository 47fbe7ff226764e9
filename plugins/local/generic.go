package local

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tau-run/tau-run/internal/base/digest"
	"github.com/tau-run/tau-run/pkg/executor"
	"github.com/tau-run/tau-run/pkg/executor/command"
)

const receiptSchema = "tau.generic_dag_node_receipt.v1"

type generic command.Generic

func (g *generic) run(ctx context.Context, order executor.Order, cmd *executor.Cmd) (executor.Result, error) {
	// A receipt that was there before proves nothing about this attempt.
	if err := os.Remove(g.ReceiptPath); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return executor.Result{}, err
	}
	path := filepath.Join(order.Paths.Scratch, "context.json")
	context := g.context(order)
	if err := os.MkdirAll(filepath.Dir(g.ReceiptPath), 0o755); err != nil {
		return executor.Result{}, err
	}
	if err := os.WriteFile(path, context, 0o600); err != nil {
		return executor.Result{}, err
	}
	cmd.Env = append(cmd.Env, "TAU_GENERIC_DAG_CONTEXT="+path, "TAU_GENERIC_DAG_CONTEXT_SHA256="+digest.Of(context).String())
	exit, err := cmd.Run(ctx)
	if err != nil || exit != 0 {
		return exited(exit), err
	}
	receipt, err := readObject(g.ReceiptPath)
	if errors.Is(err, fs.ErrNotExist) {
		return executor.Result{}, executor.Errorf("receipt_missing", "the command exited 0 without writing %s", g.ReceiptPath)
	}
	if err == nil {
		err = g.check(receipt, order)
	}
	if err != nil {
		return executor.Result{}, executor.Errorf("invalid_receipt", "%s: %v", g.ReceiptPath, err)
	}
	return g.claim(receipt), nil
}

func (g *generic) context(order executor.Order) []byte {
	outputs := map[string]any{}
	inputs := []any{}
	for _, accepted := range order.Predecessors {
		outputs[accepted.NodeID] = accepted.Output
	}
	for _, id := range g.ContextFrom {
		if outputs[id] != nil {
			inputs = append(inputs, outputs[id])
		}
	}
	context, _ := json.Marshal(map[string]any{
		"schema":          "tau.generic_dag_node_context.v1",
		"run_id":          order.RunID,
		"node_id":         order.NodeID,
		"accepted_inputs": inputs,
	})
	return context
}

func (g *generic) check(receipt map[string]any, order executor.Order) error {
	for _, key := range []string{"artifacts", "commands_run", "errors", "policy_exceptions"} {
		if _, isList := receipt[key].([]any); !isList {
			return fmt.Errorf("%s must be a list", key)
		}
	}
	status := strings.ToUpper(text(receipt["status"]))
	verdict := strings.ToUpper(text(receipt["verdict"]))
	switch {
	case receipt["schema"] != receiptSchema:
		return errors.New("schema must be " + receiptSchema)
	case receipt["node_id"] != order.NodeID:
		return fmt.Errorf("node_id must be %q", order.NodeID)
	case status != executor.Pass && status != executor.Blocked:
		return errors.New("status must be PASS or BLOCKED")
	case !slices.Contains([]string{"PASS", "REVISE", "BLOCKED", "CANCELLED", "SUBAGENT_ERROR", "SUBAGENT_TIMEOUT"}, verdict):
		return fmt.Errorf("verdict cannot be %.60q", verdict)
	case (status == executor.Pass) != (verdict == executor.Pass):
		return errors.New("status and verdict must both be PASS, or neither")
	case strings.TrimSpace(text(receipt["handoff_summary"])) == "":
		return errors.New("handoff_summary is empty")
	case receipt["accepted_output"] != nil && object(receipt["accepted_output"]) == nil:
		return errors.New("accepted_output must be an object")
	case g.GoalHash != "" && receipt["goal_hash"] == nil:
		return errors.New("goal_hash is missing")
	case g.WorkOrderSHA256 != "" && !isSameDigest(g.WorkOrderSHA256, text(receipt["work_order_sha256"])):
		return errors.New("work_order_sha256 is not the digest of the work order")
	case receipt["provider_live"] != true:
		return nil
	}
	for _, key := range []string{"live", "goal_hash", "attempt", "workspace_id", "pane_id", "terminal_id", "visible_log_path", "visible_log_sha256"} {
		if value := receipt[key]; value == nil || value == false || value == "" {
			return fmt.Errorf("provider_live needs %s", key)
		}
	}
	return nil
}

func (g *generic) claim(receipt map[string]any) executor.Result {
	result := executor.Result{
		Status:       strings.ToUpper(text(receipt["status"])),
		Summary:      text(receipt["handoff_summary"]),
		Output:       object(receipt["accepted_output"]),
		Usage:        new(usageOf(receipt["usage"], receipt["cost_estimate"])),
		Mocked:       receipt["mocked"] == true,
		ProviderLive: receipt["provider_live"] == true,
		Evidence: []executor.Evidence{{
			Kind:   "node_receipt",
			Path:   g.ReceiptPath,
			Fields: map[string]any{"schema": receiptSchema},
		}},
	}
	if strings.EqualFold(text(receipt["verdict"]), executor.Revise) {
		result.Status = executor.Revise
	}
	if g.GoalHash != "" {
		result.Goal = map[string]any{"goal_hash": receipt["goal_hash"]}
	}
	for _, artifact := range list(receipt["artifacts"]) {
		fields := object(artifact)
		result.Evidence = append(result.Evidence, executor.Evidence{
			Kind:   text(fields["kind"]),
			Path:   text(artifact) + text(fields["path"]),
			SHA256: text(fields["sha256"]),
		})
	}
	if result.ProviderLive {
		result.Evidence = append(result.Evidence, executor.Evidence{
			Kind:   "visible_log",
			Path:   text(receipt["visible_log_path"]),
			SHA256: text(receipt["visible_log_sha256"]),
		})
	}
	return result
}

func isSameDigest(ours, theirs string) bool {
	sum, err := digest.Parse(ours)
	return err == nil && sum.Is(theirs)
}
