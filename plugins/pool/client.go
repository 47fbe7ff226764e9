package pool

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/tau-run/tau-run/internal/base/document"
	"github.com/tau-run/tau-run/pkg/executor"
)

const maxReplyBytes, lookUpTimeout = 2 << 20, 10 * time.Second

// reply is what the server said. status is 0 if it said nothing.
type reply struct {
	status int
	body   []byte
}

// call never follows a redirect, which could post the work again.
func (c Config) call(ctx context.Context, method string, body any, path ...string) (reply, error) {
	var payload io.Reader
	if body != nil {
		text, _ := json.Marshal(body)
		payload = bytes.NewReader(text)
	}
	address := strings.TrimRight(c.BaseURL, "/") + "/api/agents"
	for _, part := range path {
		address += "/" + url.PathEscape(part)
	}
	request, err := http.NewRequestWithContext(ctx, method, address, payload)
	if err != nil {
		return reply{}, err
	}
	request.Header.Set("Content-Type", "application/json")
	client := http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	response, err := client.Do(request)
	if err != nil {
		return reply{}, err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(io.LimitReader(response.Body, maxReplyBytes+1))
	if len(text) > maxReplyBytes {
		err = executor.Errorf("answer_too_large", "the pool's reply is over 2 MiB: ask for a shorter answer")
	}
	return reply{response.StatusCode, text}, err
}

func (c Config) get(ctx context.Context, path ...string) (reply, error) {
	ctx, cancel := context.WithTimeout(ctx, lookUpTimeout)
	defer cancel()
	return c.call(ctx, http.MethodGet, nil, path...)
}

func (r reply) ok() bool { return r.status/100 == 2 }

// field is the value at a dotted path, or nil.
func (r reply) field(path string) (value any) {
	if document.UnmarshalJSON(r.body, &value) != nil {
		return nil
	}
	for key := range strings.SplitSeq(path, ".") {
		fields, _ := value.(map[string]any)
		value = fields[key]
	}
	return value
}

func neverConnected(err error) bool {
	failure, isNetwork := errors.AsType[*net.OpError](err)
	return isNetwork && failure.Op == "dial"
}

// Agent is one entry of the pool's listing.
type Agent struct {
	ID         string `json:"id"`
	State      string `json:"state"`
	PoolStatus struct {
		State string `json:"state"`
	} `json:"pool_status"`
}

// Agents lists the live pool. Older servers have no summary.
func (c Config) Agents(ctx context.Context) (agents []Agent, err error) {
	r, err := c.get(ctx, "summary")
	if r.status == http.StatusNotFound {
		r, err = c.get(ctx)
	}
	if err != nil {
		return nil, err
	} else if !r.ok() || document.UnmarshalJSON(r.body, &agents) != nil || agents == nil {
		return nil, executor.Errorf("pool_error", "the pool's listing is HTTP %d: %.200s", r.status, r.body)
	}
	for i, agent := range agents {
		if agent.State == "" {
			agents[i].State = agent.PoolStatus.State
		}
	}
	return agents, nil
}
