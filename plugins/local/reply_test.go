package local

import (
	"encoding/json"
	"regexp"
	"testing"

	"github.com/tau-run/tau-run/pkg/executor"
)

// Only a handoff that says so passes, and whatever is read from one can be sent to the runner.
func FuzzHandoff(f *testing.F) {
	f.Add(
		[]byte(
			`{"schema": "tau.agent_handoff.v1", "github": {"repo": "a/b", "target": "t"}, "goal": {"goal_id": "g", "goal_version": 1, "goal_hash": "h"},
"previous_subagent": "coder", "context": {"summary": "s", "artifacts": []}, "rationale": "r", "required_evidence": [], "stop_condition": "s",
"result": {"status": "PASS", "summary": "s", "evidence": ["a.txt", {"kind": "k", "path": "b", "goal_hash": "h"}]}, "next_agent": {"name": "human", "executor": "human", "reason": "r"}}`,
		),
	)
	passing := regexp.MustCompile(`(?i)"status":"(pass|completed)"`)
	f.Fuzz(func(t *testing.T, stdout []byte) {
		result, err := readReply(stdout, executor.Order{NodeID: "coder"}, []any{"a.txt"})
		if err != nil {
			return
		}
		if _, err := json.Marshal(result); err != nil || result.Status == executor.Pass && !passing.Match(result.Reply) {
			t.Fatalf("%+v, %v", result, err)
		}
	})
}
