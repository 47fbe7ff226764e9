package local

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"io"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/tau-run/tau-run/internal/base/document"
	"github.com/tau-run/tau-run/pkg/executor"
	"github.com/tau-run/tau-run/pkg/executor/command"
)

const handoffSchema = "tau.agent_handoff.v1"

type handoff command.Handoff

func (h *handoff) run(ctx context.Context, order executor.Order, cmd *executor.Cmd) (executor.Result, error) {
	name := order.NodeID
	if !h.Sequential {
		name = cmp.Or(order.Agent, name)
	}
	request := h.request(order, name)
	line, err := json.Marshal(request)
	if err != nil {
		return executor.Result{}, err
	}
	hash, _ := order.Goal["goal_hash"].(string)
	stdout := &answerBuffer{}
	cmd.Stdin = append(line, '\n')
	cmd.Stdout = io.MultiWriter(cmd.Stdout, stdout)
	cmd.Env = append(cmd.Env, "TAU_HANDOFF_SELECTED_AGENT="+name, "TAU_HANDOFF_ACTIVE_GOAL_HASH="+hash,
		"TAU_HANDOFF_COMMAND_ARTIFACT_DIR="+order.Paths.Artifacts, "TAU_HANDOFF_AGENT_REGISTRY_ROOT="+h.Registry)
	exit, err := cmd.Run(ctx)
	if err != nil {
		return executor.Result{}, err
	}
	result, err := readReply(stdout.Bytes(), order, list(object(request["result"])["evidence"]))
	switch {
	case exit == 0:
		return result, err
	case err == nil && result.Status == executor.Blocked:
		result.Next = ""
		result.ExitCode = &exit
		return result, nil
	}
	// A crash is not an answer, so no edge may route it.
	return executor.Result{}, executor.Errorf("command_failed", "exit status %d", exit)
}

// answerBuffer keeps one byte more than an answer may have.
type answerBuffer struct{ bytes.Buffer }

func (b *answerBuffer) Write(p []byte) (int, error) {
	b.Buffer.Write(p[:min(len(p), maxAnswerBytes+1-b.Len())])
	return len(p), nil
}

func object(v any) map[string]any {
	fields, _ := v.(map[string]any)
	return fields
}

func list(v any) []any {
	items, _ := v.([]any)
	return items
}

func text(v any) string {
	s, _ := v.(string)
	return s
}

func (h *handoff) request(order executor.Order, name string) map[string]any {
	earlier := slices.Clone(order.Predecessors)
	if order.Feedback != nil {
		earlier = append(earlier, *order.Feedback)
	}
	var request map[string]any
	if last := len(earlier) - 1; h.Sequential && last >= 0 && earlier[last].Reply != nil {
		request = h.relay(order, earlier[last])
	} else {
		request = h.fresh(order, earlier)
	}
	next := map[string]any{"reason": "the contract routes the work here", "executor": "local"}
	maps.Copy(next, object(request["next_agent"]))
	next["name"], request["next_agent"] = name, next

	context := object(request["context"])
	for key, value := range order.Context {
		if key == "summary" {
			key = "dag_context_summary"
		}
		// What the previous node said stands, as it does in Tau's loop.
		if _, said := context[key]; !said {
			context[key] = value
		}
	}
	node := map[string]any{
		"dag_id":            order.DagID,
		"node_id":           order.NodeID,
		"agent":             order.Agent,
		"executor":          "local",
		"goal":              order.Goal,
		"target":            order.Target,
		"required_evidence": append([]string{}, order.RequiredEvidence...),
	}
	maps.Copy(node, h.Node)
	maps.Copy(context, map[string]any{
		"dag_node_id":       order.NodeID,
		"dag_agent_role":    order.Agent,
		"tau_dag_node":      node,
		"last_failure":      order.LastFailure,
		"course_correction": order.Correction,
		"inputs":            order.Inputs,
	})
	return request
}

func (h *handoff) fresh(order executor.Order, earlier []executor.Accepted) map[string]any {
	evidence := []any{map[string]any{
		"kind":   "dag_contract",
		"schema": "tau.dag_contract.v1",
		"path":   h.ContractPath,
		"sha256": "sha256:" + h.ContractSHA256,
	}}
	artifacts := []any{h.ContractPath}
	for _, accepted := range earlier {
		if accepted.Reply != nil {
			reply := h.relay(order, accepted)
			evidence = append(evidence, list(object(reply["result"])["evidence"])...)
			artifacts = append(artifacts, list(object(reply["context"])["artifacts"])...)
			continue
		}
		for _, item := range accepted.Evidence {
			fields := map[string]any{"kind": item.Kind, "goal_hash": order.Goal["goal_hash"]}
			maps.Copy(fields, item.Fields)
			if item.Path != "" {
				fields["path"] = item.Path
				artifacts = append(artifacts, item.Path)
			}
			evidence = append(evidence, fields)
		}
	}
	status := "DAG_NODE_READY"
	required := order.RequiredEvidence
	if h.Sequential {
		status = "DAG_DISPATCH_REQUESTED"
		required = h.RequiredEvidence
	}
	summary := order.DagID + " dispatches " + order.NodeID
	return map[string]any{
		"schema":            handoffSchema,
		"goal":              order.Goal,
		"previous_subagent": "human",
		"github":            map[string]any{"repo": text(order.Target["repo"]), "target": text(order.Target["target"])},
		"context":           map[string]any{"summary": summary, "artifacts": artifacts},
		"result":            map[string]any{"status": status, "summary": summary, "evidence": evidence},
		"rationale":         "the contract routes the work here",
		"required_evidence": append([]string{}, required...),
		"stop_condition":    "the node answers with one " + handoffSchema,
	}
}

// relay is an earlier reply, with its evidence at paths that this node can use.
func (h *handoff) relay(order executor.Order, accepted executor.Accepted) (reply map[string]any) {
	_ = document.UnmarshalJSON(accepted.Reply, &reply)
	if object(reply["context"]) == nil {
		return h.fresh(order, nil)
	}
	for i, item := range list(object(reply["result"])["evidence"]) {
		path := text(object(item)["path"])
		if path == "" || i >= len(accepted.Evidence) || accepted.Evidence[i].Path == "" {
			continue
		}
		if _, err := os.Stat(path); err != nil || order.Sandbox != nil || strings.HasPrefix(path, h.RunDir+"/") {
			object(item)["path"] = accepted.Evidence[i].Path
			if object(item)["sha256"] != nil && !strings.HasSuffix(text(object(item)["sha256"]), accepted.Evidence[i].SHA256) {
				object(item)["sha256"] = accepted.Evidence[i].SHA256 // The copy has a secret masked.
			}
		}
	}
	return reply
}
