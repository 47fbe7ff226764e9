package github

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/tau-run/tau-run/internal/base/digest"
	"github.com/tau-run/tau-run/internal/base/githubapi"
)

// The codes of a change that somebody on GitHub has overtaken.
const (
	IssueChanged      = "github_issue_changed"
	PullRequestClosed = "github_pull_request_closed"
	PushRefused       = "push_refused"
)

// overtaken is a failure that trying again would not mend.
type overtaken struct{ code, reason string }

func (o *overtaken) Error() string { return o.reason }

// Premise is an open issue as it was when work on it began.
type Premise struct {
	Number int      `json:"number" is:"required,min=1"`
	Text   string   `json:"text_sha256" doc:"The digest of its title and body."`
	Label  string   `json:"label" doc:"A label that it must still have."`
	Holds  []string `json:"not_labels" doc:"Labels that it must not have."`
}

// TextDigest changes with an issue's title or body.
func TextDigest(issue githubapi.Item) string {
	return digest.Of(fmt.Appendf(nil, "%q%q", issue.Title, issue.Body)).String()
}

// Change reads the issue again. It says what has become of it, or returns "" if the premise holds.
func (p Premise) Change(ctx context.Context, api *githubapi.Client) (string, error) {
	var now githubapi.Item
	switch err := api.Do(ctx, http.MethodGet, fmt.Sprint("/issues/", p.Number), nil, &now); {
	case githubapi.IsGone(err):
		return "it has been deleted or moved", nil
	case err != nil:
		return "", err
	case now.State != "open":
		return "it has been closed", nil
	case p.Text != "" && p.Text != TextDigest(now):
		return "it has been rewritten", nil
	case p.Label != "" && !now.Has(p.Label) || slices.ContainsFunc(p.Holds, now.Has):
		return "a maintainer has taken it back", nil
	}
	return "", nil
}

// lookAgain is the last thing before an effect.
func (c *change) lookAgain() error {
	if c.ForIssue == nil {
		return nil
	}
	what, err := c.ForIssue.Change(c.ctx, c.api)
	if what == "" {
		return err
	}
	return &overtaken{IssueChanged, fmt.Sprintf("nothing was sent for #%d, as %s", c.ForIssue.Number, what)}
}

// proposals lists the pull requests from the branch. It fails if a person has turned the branch down.
func (c *change) proposals() ([]githubapi.Item, error) {
	owner, _, _ := strings.Cut(c.Repo, "/")
	all, err := githubapi.List[githubapi.Item](c.ctx, c.api, "/pulls?state=all&head="+url.QueryEscape(owner+":"+c.Branch))
	if err != nil || len(all) == 0 || slices.ContainsFunc(all, func(pull githubapi.Item) bool { return pull.State == "open" }) {
		return all, err
	}
	reason := fmt.Sprintf("#%d, the pull request from %s, has been closed: reopen it there, or revise the run", all[0].Number, c.Branch)
	if !all[0].MergedAt.IsZero() {
		reason = fmt.Sprintf("#%d, the pull request from %s, has been merged already", all[0].Number, c.Branch)
	}
	return nil, &overtaken{PullRequestClosed, reason}
}
