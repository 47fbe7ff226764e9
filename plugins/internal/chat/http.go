package chat

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tau-run/tau-run/internal/base/lazy"
	"github.com/tau-run/tau-run/pkg/executor"
)

// Unreachable is the code of a server that is not there.
const Unreachable = "model_unreachable"

const (
	maxReplyBytes = 64 << 20
	maxBackoff    = 8 * time.Second
	// A longer wait goes back to the runner, which frees the seat and the worktree meanwhile.
	longestWait = time.Minute
	// busyWait goes back to the runner if a server stays busy, and does not say for how long.
	busyWait = 5 * time.Minute
	busyCode = "model_busy"
	// Retries of a server that is not there, of one that fails, and of one that is busy or loading.
	downRetries, faultRetries, busyRetries = 2, 3, 12
)

var (
	overflowWords = lazy.Regexp(
		`(?i)maximum context length|exceeds the available context|context_length_exceeded|exceed_context_size|prompt is too long|context window`,
	)
	windowSize   = lazy.Regexp(`"n_ctx":\s*(\d+)|maximum context length is (\d+)`)
	noToolsWords = lazy.Regexp(`(?i)does not support tools|enable-auto-tool-choice|--jinja`)
	errSilent    = errors.New("silent")
)

// busyStatuses ends with Anthropic's status for overload.
var busyStatuses = []int{http.StatusTooManyRequests, http.StatusServiceUnavailable, 529}

// cutOffCode is for a reasoning model that has used up max_tokens before its answer.
const cutOffCode = "answer_cut_off"

func codeOf(err error) string {
	if failure, failed := errors.AsType[*executor.Error](err); failed {
		return failure.Code
	}
	return ""
}

// A redirect would turn a POST into a GET, or carry a prompt to another host.
var client = http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}

// passing is a failure that may go away.
type passing struct {
	error
	retries int
	wait    time.Duration
}

func (p *passing) Unwrap() error { return p.error }

// overflow is a prompt that the model's window cannot hold. window is 0 if the server does not say.
type overflow struct{ window int }

func (*overflow) Error() string { return "the prompt does not fit the model's context" }

func (c *Client) shownURL() string {
	if u, err := url.Parse(c.BaseURL); err == nil {
		return u.Redacted()
	}
	return c.BaseURL
}

func (c *Client) retrying(ctx context.Context, try func() error) error {
	for n := 0; ; n++ {
		err := try()
		p, mayPass := errors.AsType[*passing](err)
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case !mayPass:
			return err
		case p.wait > longestWait:
			return &executor.RateLimit{Wait: p.wait}
		case n >= p.retries && codeOf(p.error) == busyCode:
			return &executor.RateLimit{Wait: busyWait}
		case n >= p.retries:
			return p.error
		}
		wait := cmp.Or(p.wait, min(c.firstBackoff<<n, maxBackoff))
		c.progress(fmt.Sprintf("%v; trying again in %s", p.error, wait))
		select {
		case <-ctx.Done():
		case <-time.After(wait):
		}
	}
}

// liveBody puts the time limit off whenever bytes arrive.
type liveBody struct {
	io.ReadCloser
	alive func()
}

func (b liveBody) Read(p []byte) (int, error) {
	b.alive()
	return b.ReadCloser.Read(p)
}

// send makes one request: a POST if it has a body.
func (c *Client) send(ctx context.Context, address string, body []byte, read func(*http.Response) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	patience := time.Duration(c.RequestSeconds * float64(time.Second))
	silence := time.AfterFunc(patience, func() { cancel(errSilent) })
	defer silence.Stop()
	method := http.MethodGet
	if body != nil {
		method = http.MethodPost
	}
	request, err := http.NewRequestWithContext(ctx, method, address, bytes.NewReader(body))
	if err != nil || !strings.HasPrefix(request.URL.Scheme, "http") {
		return executor.Errorf("invalid_config", "base_url must look like %s, not %q", DefaultBaseURL, c.shownURL())
	}
	request.Header.Set("Content-Type", "application/json")
	if c.APIKey != "" {
		request.Header.Set("Authorization", "Bearer "+strings.TrimSpace(c.APIKey))
	}
	response, err := client.Do(request)
	if err == nil {
		defer response.Body.Close()
		response.Body = (liveBody{response.Body, func() { silence.Reset(patience) }})
		if response.StatusCode == http.StatusOK {
			err = read(response)
		} else {
			text, _ := io.ReadAll(io.LimitReader(response.Body, 64<<10))
			err = c.refusal(response.StatusCode, text, retryAfter(response.Header))
		}
	} else {
		down := executor.Errorf(Unreachable, "cannot reach %s (%v): start the server, or set base_url", c.shownURL(), errors.Unwrap(err))
		err = &passing{outage{down}, downRetries, 0}
	}
	if err != nil && errors.Is(context.Cause(ctx), errSilent) {
		return executor.Errorf("model_timeout", "%s was silent for %s: raise request_timeout_seconds", c.shownURL(), patience)
	}
	return err
}

func retryAfter(header http.Header) time.Duration {
	if seconds, err := strconv.ParseFloat(header.Get("Retry-After"), 64); err == nil && seconds > 0 {
		return time.Duration(min(seconds, 1e8) * float64(time.Second))
	}
	at, err := http.ParseTime(header.Get("Retry-After"))
	if err != nil {
		return 0
	}
	return max(time.Until(at), 0)
}

// errorText finds the message in the nested, flat and plain forms of an error.
func errorText(body []byte) string {
	var nested struct{ Error struct{ Message string } }
	var flat struct{ Error, Message, Detail string }
	_, _ = json.Unmarshal(body, &nested), json.Unmarshal(body, &flat)
	text := cmp.Or(nested.Error.Message, flat.Error, flat.Message, flat.Detail, string(body))
	return fmt.Sprintf("%.400s", strings.Join(strings.Fields(text), " "))
}

func (c *Client) refusal(status int, body []byte, wait time.Duration) error {
	said := fmt.Sprintf("%s answered %d: %s", c.shownURL(), status, errorText(body))
	switch {
	case slices.Contains(busyStatuses, status) && !bytes.Contains(body, []byte("insufficient_quota")):
		return &passing{executor.Errorf(busyCode, "%s", said), busyRetries, wait}
	case status == http.StatusBadRequest && bytes.Contains(body, []byte("output limit was reached")):
		return executor.Errorf(cutOffCode, "%s: raise max_tokens", said)
	case overflowWords.Match(body):
		found := &overflow{}
		if match := windowSize.FindSubmatch(body); match != nil {
			found.window, _ = strconv.Atoi(string(match[1]) + string(match[2]))
		}
		return found
	case noToolsWords.Match(body):
		return executor.Errorf("model_has_no_tools", "%s", said)
	case !c.newLimitName && bytes.Contains(body, []byte("max_completion_tokens")):
		c.newLimitName = true
		return &passing{executor.Errorf("model_error", "%s", said), faultRetries, time.Millisecond}
	case !c.noTemperature && status == http.StatusBadRequest && bytes.Contains(body, []byte("temperature")):
		c.noTemperature = true
		return &passing{executor.Errorf("model_error", "%s", said), faultRetries, time.Millisecond}
	case slices.Contains([]int{http.StatusUnauthorized, http.StatusForbidden}, status):
		return executor.Errorf("model_auth_failed", "%s: set api_key", said)
	case status == http.StatusNotFound:
		return executor.Errorf("model_not_found", "%s: check the model's name, and that base_url ends in /v1", said)
	case status == http.StatusBadGateway || status == http.StatusGatewayTimeout:
		return &passing{outage{executor.Errorf("model_error", "%s", said)}, faultRetries, wait}
	case status >= http.StatusInternalServerError:
		return &passing{executor.Errorf("model_error", "%s", said), faultRetries, wait}
	}
	return executor.Errorf("model_error", "%s", said)
}
