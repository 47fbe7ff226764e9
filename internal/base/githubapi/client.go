// Package githubapi makes requests of GitHub's REST API, and keeps a record of them.
package githubapi

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tau-run/tau-run/internal/base/lazy"
	"github.com/tau-run/tau-run/pkg/executor"
)

const maxPages = 100

// ValidRepo matches owner/name.
var ValidRepo = lazy.Regexp(`^[\w-][\w.-]*/\.?[\w-][\w.-]*$`)

var nextPage = lazy.Regexp(`<([^>]+)>;\s*rel="next"`)

// A repository that has moved is not the one that a policy names.
var client = http.Client{
	Timeout:       30 * time.Second,
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

// Request is one that was made or, without a status, would be.
type Request struct {
	Method string `json:"method"`
	URL    string `json:"url"`
	Body   any    `json:"body,omitempty"`
	Status int    `json:"status,omitempty"`
}

// Client speaks for one repository.
type Client struct {
	BaseURL, Token, Repo string
	Requests             []Request
}

// Refusal is an answer that says for certain that nothing was done.
type Refusal struct {
	Status int
	error
}

func (r *Refusal) Unwrap() error { return r.error }

// IsMissing reports a 404.
func IsMissing(err error) bool {
	refusal, refused := errors.AsType[*Refusal](err)
	return refused && refusal.Status == http.StatusNotFound
}

// IsGone reports that what was asked for is not there, has been deleted or has moved.
func IsGone(err error) bool {
	refusal, refused := errors.AsType[*Refusal](err)
	return refused && isGone(refusal.Status)
}

func isGone(status int) bool {
	return status == http.StatusNotFound || status == http.StatusGone || status/100 == 3
}

func (c *Client) base() string {
	return strings.TrimSuffix(cmp.Or(c.BaseURL, "https://api.github.com"), "/")
}

// URL is the address of a path under the repository.
func (c *Client) URL(path string) string { return c.base() + "/repos/" + c.Repo + path }

// Do makes one request, and decodes its answer into into, unless that is nil.
func (c *Client) Do(ctx context.Context, method, path string, body, into any) error {
	_, err := c.send(ctx, method, c.URL(path), body, into)
	return err
}

// List reads every page. path has a query, which may be empty after its "?".
func List[T any](ctx context.Context, c *Client, path string) (all []T, err error) {
	address := c.URL(path + "&per_page=100")
	for range maxPages {
		var page []T
		header, err := c.send(ctx, http.MethodGet, address, nil, &page)
		next := nextPage.FindStringSubmatch(header.Get("Link"))
		all = append(all, page...)
		if err != nil || next == nil {
			return all, err
		}
		address = next[1]
		if !strings.HasPrefix(address, c.base()+"/") {
			return nil, executor.Errorf("github_failed", "the next page is at another server, which is not given the token")
		}
	}
	return nil, executor.Errorf("github_failed", "%s has more than %d pages", path, maxPages)
}

func (c *Client) send(ctx context.Context, method, address string, body, into any) (http.Header, error) {
	var payload []byte
	if body != nil {
		payload, _ = json.Marshal(body)
	}
	request, err := http.NewRequestWithContext(ctx, method, address, bytes.NewReader(payload))
	if err != nil || c.Token == "" {
		return nil, &Refusal{0, executor.Errorf("github_not_configured", "set GH_TOKEN, and give any base_url as a URL")}
	}
	for name, value := range map[string]string{
		"Authorization":        "Bearer " + strings.TrimSpace(c.Token),
		"Accept":               "application/vnd.github+json",
		"Content-Type":         "application/json",
		"X-GitHub-Api-Version": "2022-11-28",
		"User-Agent":           "tau-run",
	} {
		request.Header.Set(name, value)
	}
	c.Requests = append(c.Requests, Request{Method: method, URL: address, Body: body})
	response, err := client.Do(request)
	if err != nil {
		return nil, executor.Errorf("github_unreachable", "%v", err)
	}
	defer response.Body.Close()
	c.Requests[len(c.Requests)-1].Status = response.StatusCode
	text, err := io.ReadAll(io.LimitReader(response.Body, 64<<20))
	if response.StatusCode/100 != 2 {
		return nil, refusal(response, text)
	} else if err == nil && into != nil {
		err = json.Unmarshal(text, into)
	}
	if err != nil {
		return nil, executor.Errorf("github_failed", "the answer to %s %s cannot be read: %v", method, request.URL.Path, err)
	}
	return response.Header, nil
}

func refusal(response *http.Response, text []byte) error {
	status := response.StatusCode
	header := response.Header
	said := fmt.Sprintf(
		"%s %s gave %d: %.300s",
		response.Request.Method,
		response.Request.URL.Path,
		status,
		strings.Join(strings.Fields(string(text)), " "),
	)
	limited := status == http.StatusForbidden || status == http.StatusTooManyRequests
	after, _ := strconv.Atoi(header.Get("Retry-After"))
	reset, _ := strconv.ParseInt(header.Get("X-RateLimit-Reset"), 10, 64)
	switch {
	case limited && after > 0:
		return &Refusal{status, &executor.RateLimit{Wait: time.Duration(after) * time.Second}}
	case limited && header.Get("X-RateLimit-Remaining") == "0":
		return &Refusal{status, &executor.RateLimit{Wait: max(time.Until(time.Unix(reset, 0)), time.Second)}}
	case status == http.StatusTooManyRequests,
		limited && strings.Contains(said, "secondary rate limit"),
		status == http.StatusUnprocessableEntity && isThrottling(text):
		return &Refusal{status, &executor.RateLimit{Wait: time.Minute}}
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		return &Refusal{status, executor.Errorf("github_auth_failed", "%s: check the token and its permissions", said)}
	case isGone(status):
		return &Refusal{status, executor.Errorf("github_target_missing", "%s: it has moved, is not there, or is hidden from the token", said)}
	case status/100 == 4:
		return &Refusal{status, executor.Errorf("github_refused", "%s", said)}
	}
	return executor.Errorf("github_failed", "%s", said)
}

// isThrottling tells the limit on how fast things are posted from a request that is invalid. Both are a 422.
func isThrottling(answer []byte) bool {
	type detail struct{ Code, Message string }
	var said struct{ Errors []detail }
	_ = json.Unmarshal(answer, &said) // In any other form it is an ordinary refusal.
	return slices.ContainsFunc(said.Errors, func(d detail) bool {
		return d.Code == "abuse" || d.Message == "was submitted too quickly"
	})
}
