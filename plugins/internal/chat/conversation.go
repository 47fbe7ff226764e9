package chat

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/tau-run/tau-run/pkg/executor"
)

// Overflow is the code of an opening that does not fit the model's context.
const Overflow = "context_overflow"

const (
	maxReplyTokens = 8192
	// After an overflow that the server gives no size for, the context is taken to be this much smaller.
	shrinkBy, maxShrinks = 0.6, 3
	droppedNote          = "\n\n(Some earlier steps were removed to save space.)"
)

// Conversation is what the model is shown. The opening always stays; the oldest rounds go when room runs out.
type Conversation struct {
	Opening []Message
	// Rounds each hold a reply and what answered it, so that no call is parted from its result.
	Rounds [][]Message
	Tools  []Tool
	// Schema, if set, asks for an answer in JSON of that shape.
	Schema map[string]any

	dropped bool
}

func (c *Client) replyTokens() int {
	return cmp.Or(c.MaxTokens, min(c.ContextTokens/4, maxReplyTokens))
}

// Room is how many bytes a request may have.
func (c *Client) Room() int { return int(float64(c.ContextTokens-c.replyTokens()) * c.bytesPerToken) }

func (talk *Conversation) messages() []Message {
	messages := slices.Concat(append([][]Message{talk.Opening}, talk.Rounds...)...)
	request := &messages[len(talk.Opening)-1]
	// A server may ignore response_format, or only hold the model to it without showing it.
	if talk.Schema != nil {
		request.Content += Section("Answer only with JSON that fits this schema", JSON(asObject(talk.Schema)))
	}
	if talk.dropped {
		request.Content += droppedNote
	}
	return messages
}

func (c *Client) encode(talk *Conversation) []byte {
	request := map[string]any{
		"model":          c.Model,
		"messages":       talk.messages(),
		"stream":         true,
		"stream_options": map[string]bool{"include_usage": true},
	}
	if c.newLimitName {
		request["max_completion_tokens"] = c.replyTokens()
	} else {
		request["max_tokens"] = c.replyTokens()
	}
	if !c.noTemperature {
		request["temperature"] = c.Temperature
	}
	switch {
	case talk.Schema != nil:
		request["response_format"] = responseFormat(asObject(talk.Schema))
	case len(talk.Tools) == 0:
	case c.toolsInWords:
		request["response_format"] = responseFormat(callSchema(talk.Tools))
	default:
		var tools []any
		for _, tool := range talk.Tools {
			tools = append(tools, map[string]any{"type": "function", "function": tool})
		}
		request["tools"] = tools
	}
	if c.toolsInWords {
		request["messages"] = inWords(talk.messages(), talk.Tools)
	}
	var body strings.Builder
	encoder := json.NewEncoder(&body)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(request)
	return []byte(body.String())
}

// fit drops the oldest rounds until the request fits, because some servers would otherwise do it silently.
func (c *Client) fit(talk *Conversation) ([]byte, error) {
	for {
		body := c.encode(talk)
		if len(body) <= c.Room() {
			return body, nil
		}
		if len(talk.Rounds) == 0 {
			return nil, executor.Errorf(
				Overflow,
				"the prompt of %d bytes does not fit a context of %d tokens: shorten it, or raise context_tokens with the server's",
				len(body),
				c.ContextTokens,
			)
		}
		talk.Rounds = talk.Rounds[1:]
		talk.dropped = true
	}
}

// Ask gets the model's next reply.
func (c *Client) Ask(ctx context.Context, talk *Conversation) (Reply, error) {
	for shrinks := 0; ; shrinks++ {
		var t *turn
		err := c.retrying(ctx, func() error {
			body, err := c.fit(talk)
			if err != nil {
				return err
			}
			t, err = c.takeTurn(ctx, body)
			counted := t.input
			if err == nil || t.bytes > 0 {
				c.count(t, len(body))
			}
			if err != nil {
				return err
			}
			cut, err := c.wasCut(ctx, talk, counted)
			if cut {
				return &overflow{window: max(int(counted), smallestWindow)}
			}
			return err
		})
		tooLong, overflowed := errors.AsType[*overflow](err)
		switch {
		case err == nil && slices.Contains([]string{"content_filter", "abort", "error"}, t.finish):
			return Reply{}, executor.Errorf("model_error", "%s ended the reply early: %s", c.shownURL(), t.finish)
		case err == nil:
			return c.reply(t, talk), nil
		case !overflowed:
			return Reply{}, err
		case shrinks == maxShrinks:
			return Reply{}, executor.Errorf(Overflow, "%v, even at %d tokens", err, c.ContextTokens)
		case tooLong.window > 0 && tooLong.window < c.ContextTokens:
			c.ContextTokens = tooLong.window
		default:
			c.ContextTokens = int(float64(c.ContextTokens) * shrinkBy)
		}
	}
}

// takeTurn sends a request. It returns what has arrived, also with an error.
func (c *Client) takeTurn(ctx context.Context, body []byte) (*turn, error) {
	t := &turn{byIndex: map[int]*partialCall{}}
	return t, c.send(ctx, c.BaseURL+"/chat/completions", body, func(response *http.Response) error { return c.read(response, t) })
}

// count adds a turn to the usage. One that the server did not count is estimated, so that budgets still hold.
func (c *Client) count(t *turn, sent int) {
	if t.input == 0 {
		t.input = int64(float64(sent) / c.bytesPerToken)
		t.output = int64(float64(t.bytes) / c.bytesPerToken)
		c.Stats.Estimated = true
	} else {
		c.bytesPerToken = min(max(float64(sent)/float64(t.input), 1), c.bytesPerToken)
	}
	c.Stats.Turns++
	c.Stats.InputTokens += t.input
	c.cachedTokens += t.cached
	c.Stats.OutputTokens += t.output
	if c.reporter != nil {
		c.reporter.Usage(executor.Usage{InputTokens: c.Stats.InputTokens, CachedTokens: c.cachedTokens, OutputTokens: c.Stats.OutputTokens})
	}
}

func (c *Client) reply(t *turn, talk *Conversation) Reply {
	thinking, content := splitThinking(t.content.String())
	r := Reply{Content: content, Reasoning: t.reasoning.String() + thinking, Cut: t.finish == "length"}
	for _, call := range t.calls {
		r.Calls = append(r.Calls, Call{
			ID:        call.id,
			Name:      call.name,
			Arguments: cmp.Or(strings.TrimSpace(call.arguments.String()), "{}"),
			Extra:     call.extra,
		})
		r.Thoughts = Thoughts{Text: t.thoughts.String(), Details: t.details}
	}
	// A server's reasoning parser can take a whole answer for reasoning.
	if t.content.Len() == 0 && len(r.Calls) == 0 && !r.Cut {
		r.Content = strings.TrimSpace(r.Reasoning)
		r.Reasoning = ""
	}
	if len(r.Calls) == 0 && !r.Cut {
		r.Calls = recoverCalls(r.Content, talk.Tools)
		if r.Calls != nil {
			r.Content = ""
		}
	}
	for i := range r.Calls {
		c.calls++
		r.Calls[i].ID = cmp.Or(r.Calls[i].ID, fmt.Sprintf("call%05d", c.calls))
	}
	if talk.Schema != nil && !isPlainObject(talk.Schema) {
		r.Content = unwrap(r.Content)
	}
	c.Stats.ReasoningBytes += len(r.Reasoning)
	c.Stats.AnswerBytes += max(t.bytes-len(r.Reasoning), 0)
	return r
}
