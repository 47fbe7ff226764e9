package local

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tau-run/tau-run/internal/base/lazy"
	"github.com/tau-run/tau-run/pkg/executor"
)

var statusWord = lazy.Regexp(`^[A-Z][A-Z0-9_]{0,63}$`)

// readReply turns a tau.agent_handoff.v1 into a claim.
func readReply(stdout []byte, order executor.Order, given []any) (executor.Result, error) {
	if len(stdout) > maxAnswerBytes {
		return executor.Result{}, executor.Errorf("malformed_handoff", "the reply is larger than 4 MiB: put large data in files")
	}
	reply, err := parseObject(stdout)
	if err != nil {
		return executor.Result{}, executor.Errorf("malformed_handoff", "stdout must be exactly one JSON object: %v", err)
	}
	if reply["schema"] == "tau.human_goal_change.v1" {
		return executor.Result{
			Status:       executor.Blocked,
			Code:         "goal_change_requested",
			ProposedGoal: reply["new_goal"],
			Summary:      "it proposes another goal, which only a person can apply",
		}, nil
	}
	if problem := replyProblem(reply, order); problem != "" {
		return executor.Result{}, executor.Errorf("malformed_handoff", "the reply is not a %s: %s", handoffSchema, problem)
	}
	said := object(reply["result"])
	goal := object(reply["goal"])
	github := object(reply["github"])
	result := executor.Result{
		Summary: inputText(said["summary"]),
		Output:  maps.Clone(said),
		Next:    text(object(reply["next_agent"])["name"]),
		Goal: map[string]any{
			"goal_id":      goal["goal_id"],
			"goal_version": goal["goal_version"],
			"goal_hash":    goal["goal_hash"],
		},
		Target:       map[string]any{"repo": github["repo"], "target": github["target"]},
		Evidence:     evidenceOf(list(said["evidence"]), given, order),
		Usage:        new(usageOf(said["usage"])),
		Mocked:       said["mocked"] == true,
		ProviderLive: said["provider_live"] == true,
	}
	for _, key := range []string{"status", "summary", "evidence"} {
		delete(result.Output, key)
	}
	for _, proposal := range []any{reply["new_goal"], said["new_goal"], said["proposed_goal"]} {
		if proposal != nil {
			result.ProposedGoal = proposal
		}
	}
	result.Status = strings.ToUpper(text(said["status"]))
	switch result.Status {
	case "COMPLETED":
		result.Status = executor.Pass
	case executor.Pass, executor.Revise, executor.Fail, executor.Blocked, executor.Waiting:
	default:
		result.Status, result.Code = executor.Blocked, strings.ToLower(result.Status)
	}
	result.Reply, err = json.Marshal(reply)
	return result, err
}

func replyProblem(reply map[string]any, order executor.Order) string {
	for _, path := range []string{
		"schema", "github.repo", "github.target", "goal.goal_id", "goal.goal_version", "goal.goal_hash", "previous_subagent",
		"context.summary", "context.artifacts", "result.status", "result.summary", "result.evidence",
		"rationale", "stop_condition", "next_agent.name", "next_agent.reason", "required_evidence",
	} {
		fields := reply
		parent, key, nested := strings.Cut(path, ".")
		if nested {
			fields = object(reply[parent])
		} else {
			key = parent
		}
		if _, present := fields[key]; !present {
			return path + " is missing"
		}
	}
	required, isList := reply["required_evidence"].([]any)
	switch name := text(reply["previous_subagent"]); {
	case reply["schema"] != handoffSchema:
		return fmt.Sprintf("its schema is %.60v", reply["schema"])
	case name == "" || name != order.NodeID && name != order.Agent:
		return fmt.Sprintf("previous_subagent is %.60q, not %q", name, order.NodeID)
	case text(reply["rationale"]) == "" || text(reply["stop_condition"]) == "" || text(object(reply["next_agent"])["name"]) == "":
		return "rationale, stop_condition and next_agent.name must be text, and not empty"
	case !isList || slices.ContainsFunc(required, func(v any) bool {
		_, isText := v.(string)
		return !isText
	}):
		return "required_evidence must be a list of strings"
	case !statusWord.MatchString(strings.ToUpper(text(object(reply["result"])["status"]))):
		return "result.status must be a word such as PASS"
	}
	return ""
}

// evidenceOf gives one item for each in items, in order.
func evidenceOf(items, given []any, order executor.Order) (evidence []executor.Evidence) {
	unrelayed := map[string]int{}
	for _, item := range given {
		unrelayed[inputText(item)]++
	}
	for _, item := range items {
		fields := object(item)
		e := executor.Evidence{
			Kind:   text(fields["kind"]),
			Path:   text(fields["path"]),
			SHA256: text(fields["sha256"]),
			Fields: fields,
		}
		if name := text(item); isFile(name, order) {
			e.Path = name
		} else if name != "" {
			e.Kind = name
		}
		if key := inputText(item); unrelayed[key] > 0 {
			unrelayed[key]--
			e.Relayed = true
		}
		evidence = append(evidence, e)
	}
	return evidence
}

// isFile tells a bare string that names a file from one that names a kind.
func isFile(name string, order executor.Order) bool {
	paths := []string{filepath.Join(order.Paths.Artifacts, name), filepath.Join(order.Paths.Work, name)}
	if filepath.IsAbs(name) {
		paths = []string{name}
	}
	return strings.ContainsAny(name, "./") && slices.ContainsFunc(paths, func(path string) bool {
		info, err := os.Stat(path)
		return err == nil && info.Mode().IsRegular()
	})
}
