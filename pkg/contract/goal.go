package contract

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/tau-run/tau-run/internal/base/digest"
	"github.com/tau-run/tau-run/internal/base/document"
)

// Goal is what a run is for. Nothing changes it during the run.
type Goal struct {
	document.Source
	ID                 string         `json:"goal_id,omitempty" doc:"Default the dag_id."`
	Version            any            `json:"goal_version,omitempty" doc:"A whole number or text. Default 1."`
	Hash               string         `json:"goal_hash,omitempty" doc:"Computed when absent, and kept as given otherwise."`
	Summary            string         `json:"summary,omitempty"`
	CompletionCriteria any            `json:"completion_criteria,omitempty"`
	Constraints        []string       `json:"constraints,omitempty"`
	NonGoals           []string       `json:"non_goals,omitempty"`
	ImmutableGoal      any            `json:"immutable_goal,omitempty"`
	Replaces           *Replaced      `json:"replaces,omitempty" doc:"The goal and run that this version follows."`
	Extensions         map[string]any `json:"extensions,omitempty"`
}

// Replaced links a goal to the version before it.
type Replaced struct {
	GoalHash string `json:"goal_hash" is:"required"`
	RunID    string `json:"run_id" is:"required"`
}

// ComputeHash is Tau's digest of a goal: of its other keys, as sorted, compact, unescaped JSON.
func (g Goal) ComputeHash() string {
	g.Hash = ""
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(Fields(g))
	// Go escapes these two whatever it is told. A literal backslash is matched first, to leave its neighbour alone.
	text := strings.NewReplacer(`\\`, `\\`, `\u2028`, "\u2028", `\u2029`, "\u2029").Replace(out.String())
	return "sha256:" + digest.Of([]byte(strings.TrimSuffix(text, "\n"))).String()
}

// Fields is a struct as the JSON object that it encodes to.
func Fields(v any) map[string]any {
	fields := map[string]any{}
	encoded, _ := json.Marshal(v)
	_ = document.UnmarshalJSON(encoded, &fields)
	return fields
}

func (l *loader) checkGoal() {
	g := &l.c.Goal
	if !l.c.Has("goal") || l.c.Raw("goal").Kind != document.Object {
		return
	}
	if !g.Has("summary") && !g.Has("goal_hash") || g.Has("summary") && g.Raw("summary").Kind == document.String && g.Summary+g.Hash == "" {
		l.Error(l.c.At("goal"), "missing_key", "the goal has no summary",
			"Say in summary what must be true afterwards, or give Tau's goal_id, goal_version and goal_hash.")
	}
	if g.Has("goal_version") {
		g.Version = l.Written(g.Raw("goal_version"))
	}
	switch version := g.Version.(type) {
	case nil, string, json.Number:
	default:
		l.Error(g.At("goal_version"), "wrong_type", fmt.Sprintf("goal_version cannot be %v", version), "Write a whole number or text.")
	}
}

func (g *Goal) fill(dagID string) {
	if g.ID == "" {
		g.ID = dagID
	}
	if g.Version == nil {
		g.Version = json.Number("1")
	}
	if g.Hash == "" {
		g.Hash = g.ComputeHash()
	}
}

// JSON encodes a value that was decoded from JSON, or is made of such.
func JSON(v any) []byte { return []byte(jsonText(v)) }
