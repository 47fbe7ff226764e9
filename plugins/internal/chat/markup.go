package chat

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/tau-run/tau-run/internal/base/document"
	"github.com/tau-run/tau-run/internal/base/lazy"
	"github.com/tau-run/tau-run/internal/base/said"
)

var (
	// The markers must start a line, so that an answer can talk about them.
	functionTag  = lazy.Regexp(`(?ms)^\s*(?:<?tool_call>\s*)?<?function=([\w.-]+)>(.*?)(?:<?/function>|\z)`)
	parameterTag = lazy.Regexp(`<?parameter=([\w.-]+)>\n?`)
	parameterEnd = lazy.Regexp(`\n?<?/parameter>\s*$`)
	endsInCall   = lazy.Regexp(`(/function>|/tool_call>|/parameter>|\})$`)
	jsonCallTag  = lazy.Regexp(`(?ms)^\s*<?tool_call>\s*(\{.*?\})\s*(?:</tool_call>|\z)`)
	listCallTag  = lazy.Regexp(`(?ms)^\s*<tool_call>\s*(\[.*\])\s*</tool_call>`)
	thinkEnd     = lazy.Regexp(`(?m)^</think>|</think>$`)
)

// splitThinking takes out reasoning that the server left in the content, with or without its opening tag.
func splitThinking(content string) (reasoning, answer string) {
	rest, opened := strings.CutPrefix(strings.TrimSpace(content), "<think>")
	if opened {
		reasoning, answer, _ = strings.Cut(rest, "</think>")
	} else if at := thinkEnd.FindStringIndex(rest); at != nil && !endsInCodeBlock(rest[:at[0]]) {
		reasoning = rest[:at[0]]
		answer = rest[at[1]:]
	} else {
		answer = rest
	}
	return strings.TrimSpace(reasoning), strings.TrimSpace(answer)
}

// endsInCodeBlock reports whether what follows a text is quoted code.
func endsInCodeBlock(text string) bool { return strings.Count(text, "```")%2 == 1 }

// recoverCalls finds calls of offered tools that the server's parser missed.
func recoverCalls(content string, tools []Tool) (calls []Call) {
	// A call that is quoted, or that the model goes on to talk about, is no call.
	content = said.Unfence(content)
	start := max(strings.Index(content, "tool_call>"), strings.Index(content, "function="), 0)
	if !endsInCall.MatchString(content) || endsInCodeBlock(content[:start]) {
		return nil
	}
	offered := func(name string) int { return slices.IndexFunc(tools, func(t Tool) bool { return t.Name == name }) }
	for _, match := range functionTag.FindAllStringSubmatch(content, -1) {
		if i := offered(match[1]); i >= 0 {
			calls = append(calls, Call{Name: match[1], Arguments: taggedArguments(match[2], tools[i])})
		}
	}
	candidates := []string{content}
	for _, match := range jsonCallTag.FindAllStringSubmatch(content, -1) {
		candidates = append(candidates, match[1])
	}
	// SmolLM2 puts a list of calls in one tag.
	if match := listCallTag.FindStringSubmatch(content); match != nil {
		var list []json.RawMessage
		_ = json.Unmarshal([]byte(match[1]), &list) // What is no list has no calls.
		for _, item := range list {
			candidates = append(candidates, string(item))
		}
	}
	for _, candidate := range candidates {
		var call struct {
			Name                  string
			Arguments, Parameters json.RawMessage
		}
		if json.Unmarshal([]byte(candidate), &call) == nil && offered(call.Name) >= 0 {
			arguments := cmp.Or(string(call.Arguments), string(call.Parameters), "{}")
			_ = json.Unmarshal([]byte(arguments), &arguments) // It may be a string of JSON.
			calls = append(calls, Call{Name: call.Name, Arguments: arguments})
		}
	}
	return calls
}

// taggedArguments reads each value by the type that the tool gives it, as the tags hold only text.
func taggedArguments(body string, tool Tool) string {
	properties, _ := tool.Parameters["properties"].(document.Schema)
	arguments := map[string]any{}
	// A value runs to the next tag, so that one whose end tag is missing is not lost.
	values := parameterTag.Split(body, -1)[1:]
	for i, match := range parameterTag.FindAllStringSubmatch(body, len(values)) {
		name := match[1]
		value := parameterEnd.ReplaceAllString(values[i], "")
		property, _ := properties[name].(document.Schema)
		arguments[name] = value
		if property["type"] != "string" && json.Valid([]byte(value)) {
			arguments[name] = json.RawMessage(value)
		}
	}
	text, _ := json.Marshal(arguments)
	return string(text)
}
