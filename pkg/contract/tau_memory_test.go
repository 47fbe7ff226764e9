package contract_test

import (
	"strings"
	"testing"

	"github.com/tau-run/tau-run/internal/base/document"
	"github.com/tau-run/tau-run/pkg/contract"
)

func TestTheMemoryGates(t *testing.T) {
	const good = `dag_id: d
goal: {summary: s, goal_hash: "sha256:g"}
target: {repo: o/r, target: t}
nodes: [{id: a, run: x}]
memory_intent: {schema: memory.intent.v1, memory_first: true, route: COMPLIANCE, confidence: 0.9, goal_hash: "sha256:g", target: {repo: o/r}}
evidence_case: {schema: memory.evidence_case.v1, sha256: "sha256:HASH", support_artifacts: [], target: t}
`
	for _, test := range []struct{ from, to, want string }{
		{"", "", ""},
		{"memory.intent", "intent", "invalid_memory_intent_schema"},
		{"first: true", "first: false", "memory_first_required"},
		{"route:", "way:", "missing_memory_route"},
		{"COMPLIANCE", "clarify", "memory_route_not_dispatchable"},
		{"0.9", "0.4", "memory_intent_low_confidence"},
		{`"sha256:g", target`, "other, target", "memory_intent_goal_hash_mismatch"},
		{"{repo: o/r}", "{repo: other}", "memory_intent_target_mismatch"},
		{"0.9,", "0.9, evidence: [],", "inline_memory_evidence_rejected"},
		{"memory_intent: {", "memory_intent: gone.json\ncontext: {", "memory_intent_unreadable"},
		{"memory_intent: {", "context: {", "memory_intent_gate_not_passed"},
		{"evidence_case.v1", "case.v1", "invalid_evidence_case_schema"},
		{"HASH", "short", "missing_evidence_case_hash"},
		{"artifacts: []", "artifacts: one", "invalid_evidence_case_support_artifacts"},
		{"[], target: t", "[], target: other", "evidence_case_target_mismatch"},
	} {
		text := strings.Replace(strings.Replace(good, test.from, test.to, 1), "HASH", strings.Repeat("a", 64), 1)
		_, found := contract.FromDocument(document.Parse("c.yaml", []byte(text)), contract.Options{})
		got := ""
		if len(found) > 0 {
			got = found[0].Code
		}
		if got != test.want {
			t.Errorf("with %q: got %q, want %q", test.to, got, test.want)
		}
	}
}
