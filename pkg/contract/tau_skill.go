package contract

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"

	"github.com/tau-run/tau-run/internal/base/digest"
	"github.com/tau-run/tau-run/internal/base/document"
)

const webGPTTimeoutSeconds = 900

var skillProviders = map[string]string{"architecture_review": "webgpt", "architecture_render": "create-architecture"}

type skill struct {
	document.Source
	Schema        string         `json:"schema" is:"required,oneof=tau.skill_dag_node.v1"`
	Capability    string         `json:"capability" is:"required,oneof=architecture_review|architecture_render"`
	Provider      string         `json:"provider" is:"required,oneof=webgpt|create-architecture"`
	InputPath     string         `json:"input_path" is:"required"`
	OutputDir     string         `json:"output_dir" is:"required" doc:"Gets copies of the node's files."`
	Configuration map[string]any `json:"configuration"`
	RoundPolicy   map[string]any `json:"round_policy"`
}

// lowerSkill gives a skill node to the executor of its provider's name. written anchors a path that the run writes to.
func (l *loader) lowerSkill(n *Node, s *skill, written func(string) string) {
	if provider := skillProviders[s.Capability]; provider != s.Provider && provider != "" && s.Provider != "" {
		l.Error(s.At("provider"), "invalid_value", fmt.Sprintf("%s has no capability %s", s.Provider, s.Capability), "Write "+provider+".")
	}
	input := l.resolve(s.InputPath)
	n.Executor = s.Provider
	n.Config = map[string]any{"input_path": input}
	n.Generic.OutputDir = written(s.OutputDir)
	n.Generic.InputSHA256, _ = digest.OfFile(input) // An earlier node may write it.
	maps.Copy(n.Config, s.Configuration)
	if s.RoundPolicy != nil || s.Provider == "webgpt" {
		policy := map[string]any{}
		maps.Copy(policy, s.RoundPolicy)
		if policy["clarification_answer_path"] != nil {
			policy["clarification_answer_path"] = written(fmt.Sprint(policy["clarification_answer_path"]))
		}
		n.Config["round_policy"] = policy
	}
	if given, isNumber := n.Config["timeout_seconds"].(json.Number); isNumber {
		if seconds, _ := given.Float64(); seconds > 0 {
			n.TimeoutSeconds = seconds
			delete(n.Config, "timeout_seconds")
		}
	} else if !n.Has("timeout_seconds") {
		n.TimeoutSeconds = cmp.Or(l.c.Limits.DefaultTimeoutSeconds, webGPTTimeoutSeconds)
	}
	delete(n.Config, "allow_degraded_focus") // The tab never needs the focus.
}

// lastingConfig leaves out what a person changes in order to go on with the same conversation.
func lastingConfig(config map[string]any) map[string]any {
	config = maps.Clone(config)
	for _, key := range []string{"recovery_sentinel", "tab_id", "expected_url", "endpoint"} {
		delete(config, key)
	}
	if policy, _ := config["round_policy"].(map[string]any); policy != nil {
		policy = maps.Clone(policy)
		delete(policy, "max_rounds")
		config["round_policy"] = policy
	}
	return config
}
