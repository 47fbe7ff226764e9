package chat

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/tau-run/tau-run/pkg/executor"
)

const (
	// preferredModel settles the choice when a server lists several.
	preferredModel = "sakamakismile/Qwen3.6-27B-Text-NVFP4-MTP"
	defaultContext = 32768
	// Ollama drops old messages without a word, and has this window unless it is configured otherwise.
	ollamaContext = 4096
	probeTimeout  = 10 * time.Second
	// probeTokens is the least that OpenAI's reasoning models take.
	probeTokens = 16
)

type listedModel struct {
	ID            string `json:"id"`
	MaxModelLen   int    `json:"max_model_len"`
	ContextLength int    `json:"context_length"`
	Meta          struct {
		Context int `json:"n_ctx"`
	} `json:"meta"`
}

func (c *Client) list(ctx context.Context) ([]listedModel, error) {
	var listing struct{ Data []listedModel }
	err := c.retrying(ctx, func() error {
		return c.send(ctx, c.BaseURL+"/models", nil, func(response *http.Response) error {
			if err := json.NewDecoder(io.LimitReader(response.Body, maxReplyBytes)).Decode(&listing); err != nil {
				return executor.Errorf("model_error", "%s/models does not list models: check that base_url ends in /v1", c.shownURL())
			}
			return nil
		})
	})
	return listing.Data, err
}

// Connect settles which model is asked, and how large its context is.
func (c *Client) Connect(ctx context.Context) error {
	models, err := c.list(ctx)
	if code := codeOf(err); err != nil && (c.Model == "" || code == "" || code == Unreachable) {
		return err // A named model may be served by a gateway that lists nothing.
	}
	var names []string
	for _, m := range models {
		names = append(names, m.ID)
	}
	switch {
	case c.Model != "":
	case len(names) == 1:
		c.Model = names[0]
	case slices.Contains(names, preferredModel):
		c.Model = preferredModel
	default:
		return executor.Errorf("model_not_chosen", "%s lists %d models (%.300s): name one", c.shownURL(), len(names), strings.Join(names, ", "))
	}
	for _, m := range models {
		if c.isCalled(m.ID) || len(models) == 1 {
			c.ContextTokens = cmp.Or(c.ContextTokens, m.MaxModelLen, m.ContextLength, m.Meta.Context)
			// Only llama.cpp lists that.
			c.toolsInWords = m.Meta.Context > 0 && c.hidesTools(ctx)
		}
	}
	if c.ContextTokens == 0 {
		c.ContextTokens = cmp.Or(c.ollamaWindow(ctx), defaultContext)
	}
	c.Stats.Model = c.Model
	return nil
}

// getOwn reads from the API that a server has beside OpenAI's.
func (c *Client) getOwn(ctx context.Context, path string, into any) error {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	return c.send(ctx, strings.TrimSuffix(c.BaseURL, "/v1")+path, nil, func(response *http.Response) error {
		return json.NewDecoder(io.LimitReader(response.Body, maxReplyBytes)).Decode(into)
	})
}

// ollamaWindow asks Ollama's own API for the window of the model. It returns 0 for any other server.
func (c *Client) ollamaWindow(ctx context.Context) int {
	var loaded struct {
		Models []struct {
			Name   string
			Window int `json:"context_length"`
		}
	}
	err := c.getOwn(ctx, "/api/ps", &loaded)
	if err != nil || loaded.Models == nil {
		return 0
	}
	for _, m := range loaded.Models {
		if c.isCalled(m.Name) {
			return cmp.Or(m.Window, ollamaContext)
		}
	}
	return ollamaContext
}

func (c *Client) isCalled(name string) bool { return name == c.Model || name == c.Model+":latest" }

// Probe says whether the model answers. It costs a few tokens.
func Probe(ctx context.Context, config executor.Config) (executor.Health, error) {
	var server Server
	if err := config.Decode(&server); err != nil {
		return executor.Health{}, err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, probeTimeout, fmt.Errorf("no answer within %s", probeTimeout))
	defer cancel()
	server.MaxTokens = probeTokens
	c := New(server, nil)
	err := c.Connect(ctx)
	if err == nil {
		_, err = c.Ask(ctx, &Conversation{Opening: []Message{{Role: "user", Content: "Say OK."}}})
	}
	if err != nil && codeOf(err) != cutOffCode {
		return executor.Health{Message: cmp.Or(context.Cause(ctx), err).Error()}, nil
	}
	return executor.Health{Ready: true, Message: c.Model + " at " + c.shownURL()}, nil
}
