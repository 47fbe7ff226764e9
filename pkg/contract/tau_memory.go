package contract

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/tau-run/tau-run/internal/base/document"
	"github.com/tau-run/tau-run/internal/base/lazy"
)

const leastConfidence = 0.5

var sha256Text = lazy.Regexp(`^(sha256:)?[0-9a-fA-F]{64}$`)

// memoryGate is one of the two inputs that Tau checks before any dispatch. Passing shows that it is well formed, not that memory is right.
type memoryGate struct {
	*loader
	key    string
	fields map[string]any
	failed bool
}

func (l *loader) checkMemoryGates() {
	intent := l.openMemoryGate("memory_intent", l.c.MemoryIntent)
	if intent.fields != nil {
		intent.checkIntent()
	}
	evidence := l.openMemoryGate("evidence_case", l.c.EvidenceCase)
	if evidence.fields != nil {
		evidence.checkEvidence()
		evidence.require(l.c.MemoryIntent != nil && !intent.failed, "memory_intent_gate_not_passed", "needs a memory_intent that passes")
	}
}

// openMemoryGate returns a gate without fields if there is nothing to check.
func (l *loader) openMemoryGate(key string, value any) *memoryGate {
	g := &memoryGate{loader: l, key: key}
	path, isPath := value.(string)
	switch {
	case value == nil, isPath && l.NoFiles:
	case isPath:
		d := document.Read(l.resolve(path))
		if d.Root != nil {
			g.fields, _ = d.Plain(d.Root).(map[string]any)
		}
		g.require(g.fields != nil && !d.Diagnostics.HasErrors(), key+"_unreadable", "names no file that holds an object")
	default:
		g.fields, _ = value.(map[string]any)
		g.require(g.fields != nil, key+"_unreadable", "is neither an object nor a path")
	}
	return g
}

func (g *memoryGate) require(holds bool, code, otherwise string) {
	if !holds {
		g.failed = true
		g.Error(g.c.At(g.key), code, g.key+" "+otherwise, "Ask memory again for this goal and target, or remove the key.")
	}
}

// text returns the first of some fields that has any.
func (g *memoryGate) text(keys ...string) string {
	for _, key := range keys {
		if text, _ := g.fields[key].(string); text != "" {
			return text
		}
	}
	return ""
}

func (g *memoryGate) checkIntent() {
	route := strings.ToUpper(g.text("route", "action", "intent"))
	confidence, err := strconv.ParseFloat(fmt.Sprint(g.fields["confidence"]), 64)
	_, hasEvidence := g.fields["evidence"]
	g.require(strings.HasPrefix(g.text("schema"), "memory."), "invalid_memory_intent_schema", `needs a schema that starts with "memory."`)
	g.require(g.fields["memory_first"] == true, "memory_first_required", "must have memory_first = true")
	g.require(route != "", "missing_memory_route", "needs a route, an action or an intent")
	g.require(!slices.Contains([]string{"CLARIFY", "DEFLECT", "NO_MATCH"}, route), "memory_route_not_dispatchable", "has the route "+route)
	g.require(
		g.fields["confidence"] == nil || err == nil && confidence >= leastConfidence,
		"memory_intent_low_confidence",
		"has a confidence below 0.5",
	)
	g.require(!hasEvidence, "inline_memory_evidence_rejected", "may hold no evidence, which belongs in evidence_case")
	g.checkSubject()
}

func (g *memoryGate) checkEvidence() {
	_, isList := g.fields["support_artifacts"].([]any)
	g.require(strings.Contains(g.text("schema"), "evidence"), "invalid_evidence_case_schema", `needs a schema with "evidence" in it`)
	g.require(sha256Text.MatchString(g.text("case_sha256", "sha256")), "missing_evidence_case_hash", "needs a SHA-256 in case_sha256")
	g.require(isList || g.fields["support_artifacts"] == nil, "invalid_evidence_case_support_artifacts", "needs a list in support_artifacts")
	g.checkSubject()
}

func (g *memoryGate) checkSubject() {
	hash := g.fields["goal_hash"]
	g.require(hash == nil || g.text("goal_hash") == g.c.Goal.Hash, g.key+"_goal_hash_mismatch", "is for another goal")
	own := Fields(g.c.Target)
	isSame := g.fields["target"] == nil || g.text("target") != "" && g.text("target") == g.c.Target.Target
	if named, isObject := g.fields["target"].(map[string]any); isObject {
		isSame = true
		for key, value := range named {
			isSame = isSame && SameJSON(value, own[key])
		}
	}
	g.require(isSame, g.key+"_target_mismatch", "is for another target")
}
