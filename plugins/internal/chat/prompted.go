package chat

import (
	"context"
	"encoding/json"
	"fmt"
)

// hidesTools reports whether llama.cpp says that the model's template has no place for tools. It then drops them without an error.
func (c *Client) hidesTools(ctx context.Context) bool {
	var properties struct {
		Template struct {
			Tools *bool `json:"supports_tools"`
		} `json:"chat_template_caps"`
	}
	err := c.getOwn(ctx, "/props", &properties)
	return err == nil && properties.Template.Tools != nil && !*properties.Template.Tools
}

// inWords rewrites messages for such a model: the tools go in the first, and calls and their results become plain turns.
func inWords(messages []Message, tools []Tool) []Message {
	if len(tools) > 0 {
		described, _ := json.Marshal(tools) // They are made of plain values.
		messages[0].Content += fmt.Sprintf(
			"\n\nYou have these tools:\n<tools>%s</tools>\nReply with one call of a tool, as %s.",
			described,
			`{"name": "the tool", "arguments": {"key": "value"}}`,
		)
	}
	names := map[string]string{}
	for i, m := range messages {
		plain := Message{Role: m.Role, Content: m.Content}
		for _, call := range m.Calls {
			names[call.ID] = call.Name
			plain.Content += fmt.Sprintf(`{"name": %q, "arguments": %s}`, call.Name, call.Arguments)
		}
		if m.Role == "tool" {
			plain = Message{
				Role: "user",
				Content: fmt.Sprintf(
					"The result of %s:\n%s\n\nCall finish if you have what you need, or else another tool.",
					names[m.CallID],
					m.Content,
				),
			}
		}
		messages[i] = plain
	}
	return messages
}

// callSchema holds a reply to one call of one of the tools. The server keeps the order of the keys, and the name has to come first.
func callSchema(tools []Tool) any {
	type call struct {
		Name      any `json:"name"`
		Arguments any `json:"arguments"`
	}
	var calls []any
	for _, tool := range tools {
		calls = append(calls, map[string]any{
			"type":       "object",
			"properties": call{Name: map[string]string{"const": tool.Name}, Arguments: tool.Parameters},
			"required":   []string{"name", "arguments"},
		})
	}
	return map[string]any{"anyOf": calls}
}
