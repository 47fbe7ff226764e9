package github

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/tau-run/tau-run/internal/base/githubapi"
	"github.com/tau-run/tau-run/pkg/executor"
)

// GitHub ends a request after ten seconds, so a post that does not show after this long never will.
const landingTime = time.Minute

// sent is the checkpoint. At is set while a post may be on its way.
type sent struct {
	Key   string    `json:"key"`
	First time.Time `json:"first,omitzero"`
	At    time.Time `json:"at,omitzero"`
}

type change struct {
	Config
	ctx      context.Context
	order    executor.Order
	reporter executor.Reporter
	api      *githubapi.Client
	sent     sent
	// isClosedByUs is set if an earlier attempt has closed the issue, and lost the answer.
	isClosedByUs bool
}

// marker is how a later attempt knows a post for its own.
func (c *change) marker() string { return "<!-- tau-run:" + c.sent.Key + " -->" }

func (c *change) issuePath() string { return fmt.Sprint("/issues/", c.Issue) }

// plan lists the requests that change something.
func (c *change) plan() (requests []githubapi.Request) {
	add := func(method, path string, body map[string]any) {
		request := githubapi.Request{Method: method, URL: c.api.URL(path)}
		if body != nil {
			request.Body = body
		}
		requests = append(requests, request)
	}
	body := c.Body + "\n\n" + c.marker()
	switch c.Action {
	case Comment:
		add(http.MethodPost, c.issuePath()+"/comments", map[string]any{"body": body})
	case CreateIssue:
		add(http.MethodPost, "/issues", map[string]any{
			"title":  c.Title,
			"body":   body,
			"labels": append([]string{}, c.Add...),
		})
	case PullRequest:
		add(http.MethodPost, "/pulls", map[string]any{
			"title": c.Title,
			"body":  body,
			"head":  c.Branch,
			"base":  cmp.Or(c.Base, "(the default branch)"),
		})
	case CloseIssue:
		add(http.MethodPatch, c.issuePath(), map[string]any{"state": "closed", "state_reason": "completed"})
	case Push:
		requests = []githubapi.Request{{Method: "git push", URL: c.Repo, Body: c.refspec()}}
	case Label:
		if len(c.Add) > 0 {
			add(http.MethodPost, c.issuePath()+"/labels", map[string]any{"labels": c.Add})
		}
		for _, name := range c.Remove {
			add(http.MethodDelete, c.issuePath()+"/labels/"+url.PathEscape(name), nil)
		}
	}
	return requests
}

func (c *change) get(path string, into any) error {
	return c.api.Do(c.ctx, http.MethodGet, path, nil, into)
}

func (c *change) send(r githubapi.Request, into any) error {
	return c.api.Do(c.ctx, r.Method, strings.TrimPrefix(r.URL, c.api.URL("")), r.Body, into)
}

type repository struct {
	FullName      string `json:"full_name"`
	DefaultBranch string `json:"default_branch"`
	CloneURL      string `json:"clone_url"`
	SSHURL        string `json:"ssh_url"`
	Archived      bool   `json:"archived"`
}

func (c *change) preflight() (repo repository, err error) {
	var issue githubapi.Item
	if err = c.get("", &repo); err == nil && c.Issue > 0 {
		err = c.get(c.issuePath(), &issue)
	}
	c.isClosedByUs = c.Action == CloseIssue && !c.sent.First.IsZero() && issue.State == "closed" && issue.StateReason == "completed"
	switch {
	case err != nil:
	case !strings.EqualFold(repo.FullName, c.Repo) || repo.Archived:
		err = executor.Errorf("github_preflight_failed", "%s is archived, or is now %s", c.Repo, repo.FullName)
	case c.Action == CloseIssue && issue.PullRequest != nil:
		err = executor.Errorf("github_preflight_failed", "#%d is a pull request, not an issue", c.Issue)
	case c.Action == PullRequest:
		c.Base, err = cmp.Or(c.Base, repo.DefaultBranch), c.branchIsThere()
	}
	return repo, err
}

func notReadBack(what string) error {
	return executor.Errorf("github_readback_failed", "GitHub took the request, but reading back does not show %s", what)
}

// apply makes the change, and returns what reading it back gave.
func (c *change) apply() (item githubapi.Item, err error) {
	repo, err := c.preflight()
	switch {
	case err != nil:
		return item, err
	case c.Action == Push:
		return item, c.push(repo)
	case c.Action != Label && c.Action != CloseIssue:
		return c.postOnce()
	}
	if !c.isClosedByUs {
		if err := c.lookAgain(); err != nil {
			return item, err
		}
	}
	if c.Action == CloseIssue {
		if err := c.remember(time.Now()); err != nil {
			return item, err
		}
	}
	// These may be repeated with no harm.
	for _, request := range c.plan() {
		if err := c.send(request, nil); err != nil && (request.Method != http.MethodDelete || !githubapi.IsMissing(err)) {
			return item, err
		}
	}
	err = c.get(c.issuePath(), &item)
	labelled := !slices.ContainsFunc(c.Remove, item.Has) && !slices.ContainsFunc(c.Add, func(name string) bool {
		return !item.Has(name)
	})
	if err == nil && (c.Action == Label && !labelled || c.Action == CloseIssue && item.State != "closed") {
		err = notReadBack("the change")
	}
	return item, err
}

func (c *change) earlier() (*githubapi.Item, error) {
	var items []githubapi.Item
	var err error
	since := "since=" + c.sent.First.Add(-24*time.Hour).UTC().Format(time.RFC3339) // The clocks may differ.
	switch {
	case c.Action == PullRequest:
		items, err = c.proposals()
	case c.sent.First.IsZero():
	case c.Action == Comment:
		items, err = githubapi.List[githubapi.Item](c.ctx, c.api, c.issuePath()+"/comments?"+since)
	default:
		items, err = githubapi.List[githubapi.Item](c.ctx, c.api, "/issues?state=all&"+since)
	}
	if i := slices.IndexFunc(items, func(item githubapi.Item) bool {
		return c.Action == PullRequest && item.State == "open" && item.Base.Ref == c.Base || strings.Contains(item.Body, c.marker())
	}); i >= 0 {
		return &items[i], err
	}
	return nil, err
}

func (c *change) remember(at time.Time) error {
	c.sent.First = cmp.Or(c.sent.First, at)
	c.sent.At = at
	state, _ := json.Marshal(c.sent)
	return c.reporter.Checkpoint(c.ctx, state)
}

func (c *change) postOnce() (item githubapi.Item, err error) {
	if found, err := c.earlier(); err != nil || found != nil {
		return *cmp.Or(found, &item), err
	} else if wait := landingTime - time.Since(c.sent.At); wait > 0 {
		return item, &executor.RateLimit{Wait: min(wait, landingTime/6)}
	}
	if err := c.lookAgain(); err != nil {
		return item, err
	}
	if err := c.remember(time.Now()); err != nil {
		return item, err
	}
	err = c.send(c.plan()[0], &item)
	if _, refused := errors.AsType[*githubapi.Refusal](err); refused {
		err = cmp.Or(c.remember(time.Time{}), err)
	}
	if err != nil {
		return item, err
	}
	path := map[string]string{
		Comment:     fmt.Sprint("/issues/comments/", item.ID),
		CreateIssue: fmt.Sprint("/issues/", item.Number),
		PullRequest: fmt.Sprint("/pulls/", item.Number),
	}
	var posted githubapi.Item
	if err = c.get(path[c.Action], &posted); err == nil && !strings.Contains(posted.Body, c.marker()) {
		err = notReadBack("the post")
	}
	return posted, err
}
