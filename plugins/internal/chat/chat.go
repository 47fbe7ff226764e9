// Package chat talks to OpenAI-compatible servers: vLLM, llama.cpp, Ollama and hosted ones.
package chat

import (
	"cmp"
	"encoding/json"
	"strings"
	"time"

	"github.com/tau-run/tau-run/internal/base/document"
	"github.com/tau-run/tau-run/pkg/executor"
)

// DefaultBaseURL is where a local vLLM is looked for.
const DefaultBaseURL = "http://localhost:8001/v1"

// Server is the part of an executor's config that says which model to ask.
type Server struct {
	BaseURL        string  `json:"base_url" doc:"Default http://localhost:8001/v1."`
	APIKey         string  `json:"api_key"`
	Model          string  `json:"model" doc:"Default the one that the server lists."`
	ContextTokens  int     `json:"context_tokens" is:"min=512" doc:"Default what the server says, or 32768."`
	MaxTokens      int     `json:"max_tokens" is:"min=1" doc:"For one reply. Default a quarter of the context, up to 8192."`
	Temperature    float64 `json:"temperature" is:"min=0"`
	RequestSeconds float64 `json:"request_timeout_seconds" is:"positive" doc:"How long the server may stay silent. Default 300."`
}

// SeatKeys has the keys of Server that say who is asked.
var SeatKeys = []string{"base_url", "api_key", "model", "context_tokens"}

// ConfigSchema is the JSON Schema of a config that embeds Server.
func ConfigSchema[T any]() json.RawMessage {
	schema := document.SchemaOf[T]()
	schema["properties"].(document.Schema)["api_key"].(document.Schema)["writeOnly"] = true
	text, _ := json.Marshal(schema)
	return text
}

// Message is one turn.
type Message struct {
	Role    string `json:"role"`
	Content string `json:"content"`
	Calls   []Call `json:"tool_calls,omitempty"`
	CallID  string `json:"tool_call_id,omitempty"`
	Thoughts
}

// Thoughts is what some providers want back with a turn that called tools: DeepSeek the text, and OpenRouter the details.
type Thoughts struct {
	Text    string            `json:"reasoning_content,omitempty"`
	Details []json.RawMessage `json:"reasoning_details,omitempty"`
}

// Call is the model's wish to use a tool. Arguments may not be valid JSON.
type Call struct {
	ID, Name, Arguments string
	// Extra is the JSON in which Gemini sends its thought signature, and wants it back.
	Extra string
}

// MarshalJSON replays a call in the one form that every server takes back: arguments as a string of valid JSON.
func (c Call) MarshalJSON() ([]byte, error) {
	if !strings.HasPrefix(c.Arguments, "{") || !json.Valid([]byte(c.Arguments)) {
		c.Arguments = "{}"
	}
	call := map[string]any{
		"id":       c.ID,
		"type":     "function",
		"function": map[string]string{"name": c.Name, "arguments": c.Arguments},
	}
	if c.Extra != "" {
		call["extra_content"] = json.RawMessage(c.Extra)
	}
	return json.Marshal(call)
}

// Tool is something that the model may call.
type Tool struct {
	Name        string          `json:"name"`
	Description string          `json:"description"`
	Parameters  document.Schema `json:"parameters"`
}

// Reply is what the model said.
type Reply struct {
	Content, Reasoning string
	Calls              []Call
	// Thoughts goes back to the server with Calls.
	Thoughts Thoughts
	// Cut is set when the reply hit the limit on its length.
	Cut bool
}

// Stats is what a client has used so far.
type Stats struct {
	Model          string `json:"model"`
	Turns          int    `json:"model_turns"`
	InputTokens    int64  `json:"input_tokens"`
	OutputTokens   int64  `json:"output_tokens"`
	ReasoningBytes int    `json:"reasoning_bytes"`
	AnswerBytes    int    `json:"answer_bytes"`
	// Estimated is set when the server did not count some turn's tokens.
	Estimated bool `json:"tokens_estimated,omitempty"`
}

// Client serves one attempt. It is not safe for concurrent use.
type Client struct {
	Server
	Stats Stats

	reporter executor.Reporter
	// bytesPerToken starts low and follows what the server counts.
	bytesPerToken float64
	// Some hosted models refuse max_tokens, or a temperature.
	newLimitName, noTemperature bool
	// toolsInWords is set for a server that would not show the model any tools.
	toolsInWords bool
	// firstBackoff doubles with each retry.
	firstBackoff time.Duration
	calls        int
	cachedTokens int64
}

// New makes a client that reports usage and progress. reporter may be nil.
func New(server Server, reporter executor.Reporter) *Client {
	server.BaseURL = strings.TrimSuffix(cmp.Or(strings.TrimSpace(server.BaseURL), DefaultBaseURL), "/")
	server.RequestSeconds = cmp.Or(server.RequestSeconds, 300)
	return &Client{Server: server, reporter: reporter, bytesPerToken: 3, firstBackoff: 250 * time.Millisecond}
}

func (c *Client) progress(message string) {
	if c.reporter != nil {
		c.reporter.Progress(message)
	}
}
