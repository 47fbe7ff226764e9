package chat

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/tau-run/tau-run/pkg/executor"
)

const signOfLifeEvery = 10 * time.Second

// chunk is an event of a stream, or the whole answer of a server that does not stream.
type chunk struct {
	Choices []struct {
		Delta, Message *delta
		FinishReason   string `json:"finish_reason"`
	}
	Usage *struct {
		Input   int64 `json:"prompt_tokens"`
		Output  int64 `json:"completion_tokens"`
		Total   int64 `json:"total_tokens"`
		Details struct {
			Cached int64 `json:"cached_tokens"`
		} `json:"prompt_tokens_details"`
	}
	Error  any
	Object string
}

type delta struct {
	Content, Reasoning string
	ReasoningContent   string            `json:"reasoning_content"`
	ReasoningDetails   []json.RawMessage `json:"reasoning_details"`
	Calls              []struct {
		ID       string
		Extra    json.RawMessage `json:"extra_content"`
		Index    *int
		Function struct {
			Name      string
			Arguments json.RawMessage
		}
	} `json:"tool_calls"`
}

type partialCall struct {
	id, name, extra string
	arguments       strings.Builder
}

// turn is a reply as it arrives.
type turn struct {
	content, reasoning    strings.Builder
	calls                 []*partialCall
	byIndex               map[int]*partialCall
	finish                string
	input, cached, output int64
	thoughts              strings.Builder
	details               []json.RawMessage
	bytes                 int
}

func (c *Client) read(response *http.Response, t *turn) error {
	body := io.LimitReader(response.Body, maxReplyBytes)
	if !strings.Contains(response.Header.Get("Content-Type"), "event-stream") {
		whole, _ := io.ReadAll(body)
		return c.take(whole, t)
	}
	lines := bufio.NewScanner(body)
	lastSign := time.Now()
	lines.Buffer(nil, maxReplyBytes)
	for lines.Scan() {
		name, data, _ := bytes.Cut(lines.Bytes(), []byte(":"))
		data = bytes.TrimSpace(data)
		switch {
		case string(name) == "error":
			return c.refusal(http.StatusInternalServerError, data, 0)
		case string(name) != "data" || len(data) == 0:
			continue
		case string(data) == "[DONE]":
			return nil
		}
		if err := c.take(data, t); err != nil {
			return err
		}
		// A server that ignores max_tokens could repeat itself for ever.
		if t.bytes > 16*c.replyTokens()+4096 {
			t.finish = "length"
			return nil
		}
		if time.Since(lastSign) > signOfLifeEvery {
			lastSign = time.Now()
			c.progress(fmt.Sprintf("the model has written %d bytes", t.bytes))
		}
	}
	if t.finish == "" {
		return &passing{executor.Errorf("model_error", "the stream from %s broke off", c.shownURL()), faultRetries, 0}
	}
	return nil
}

func (c *Client) take(data []byte, t *turn) error {
	var event chunk
	if err := json.Unmarshal(data, &event); err != nil {
		return &passing{executor.Errorf("model_error", "%s sent something that is no completion: %.200q", c.shownURL(), data), faultRetries, 0}
	}
	if event.Error != nil || event.Object == "error" {
		return c.refusal(http.StatusInternalServerError, data, 0)
	}
	if event.Usage != nil {
		t.input = event.Usage.Input
		t.cached = event.Usage.Details.Cached
		// Gemini counts its thinking only in the total.
		t.output = max(event.Usage.Output, event.Usage.Total-event.Usage.Input)
	}
	for _, choice := range event.Choices[:min(len(event.Choices), 1)] {
		t.finish = cmp.Or(choice.FinishReason, t.finish)
		t.add(cmp.Or(choice.Delta, choice.Message, &delta{}))
	}
	return nil
}

func (t *turn) add(d *delta) {
	reasoning := cmp.Or(d.Reasoning, d.ReasoningContent)
	t.content.WriteString(d.Content)
	t.reasoning.WriteString(reasoning)
	t.thoughts.WriteString(d.ReasoningContent)
	t.details = append(t.details, d.ReasoningDetails...)
	t.bytes += len(d.Content) + len(reasoning)
	for _, piece := range d.Calls {
		// Ollama has left the index out, and has sent 0 for every call, so a new id or a second name also starts a call.
		index := *cmp.Or(piece.Index, new(0))
		call := t.byIndex[index]
		name := piece.Function.Name
		if call == nil || piece.ID != "" && call.id != "" && piece.ID != call.id ||
			piece.ID == "" && name != "" && call.name != "" && json.Valid([]byte(call.arguments.String())) {
			call = &partialCall{}
			t.calls = append(t.calls, call)
			t.byIndex[index] = call
		}
		call.id = cmp.Or(call.id, piece.ID)
		call.name = cmp.Or(call.name, name)
		call.extra = cmp.Or(call.extra, string(piece.Extra))
		var fragment string
		if json.Unmarshal(piece.Function.Arguments, &fragment) != nil {
			fragment = string(piece.Function.Arguments) // It is an object.
		}
		call.arguments.WriteString(fragment)
		t.bytes += len(fragment)
	}
}
