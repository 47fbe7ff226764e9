package chat

import (
	"bytes"
	"encoding/json"
	"slices"

	"github.com/tau-run/tau-run/internal/base/said"
)

// wrapperKey holds the answer to a schema that OpenAI would not take as the root.
const wrapperKey = "value"

func isPlainObject(schema map[string]any) bool {
	isCombined := slices.ContainsFunc([]string{"anyOf", "oneOf", "allOf", "enum", "not"}, func(key string) bool { return schema[key] != nil })
	return schema["type"] == "object" && !isCombined
}

// asObject returns a schema whose root is an object.
func asObject(schema map[string]any) any {
	if isPlainObject(schema) {
		return schema
	}
	text, _ := json.Marshal(schema) // It has come from JSON.
	moved := bytes.ReplaceAll(text, []byte(`"$ref":"#`), []byte(`"$ref":"#/properties/`+wrapperKey))
	return map[string]any{
		"type":                 "object",
		"properties":           map[string]json.RawMessage{wrapperKey: moved},
		"required":             []string{wrapperKey},
		"additionalProperties": false,
	}
}

// unwrap takes an answer out of its object. Any other text is left for the caller's schema to judge.
func unwrap(answer string) string {
	var wrapper map[string]json.RawMessage
	if json.Unmarshal([]byte(said.Unfence(answer)), &wrapper) != nil || len(wrapper) != 1 || wrapper[wrapperKey] == nil {
		return answer
	}
	return string(wrapper[wrapperKey])
}

func responseFormat(schema any) any {
	return map[string]any{"type": "json_schema", "json_schema": map[string]any{"name": "answer", "schema": schema}}
}
