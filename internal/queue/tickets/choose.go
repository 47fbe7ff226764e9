package tickets

import (
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/tau-run/tau-run/internal/github/gate"
	"github.com/tau-run/tau-run/pkg/runner/engine"
	"github.com/tau-run/tau-run/plugins/github"

	"github.com/tau-run/tau-run/internal/base/githubapi"
)

type labelling struct {
	Event string          `json:"event"`
	Actor githubapi.Named `json:"actor"`
	Label githubapi.Named `json:"label"`
	At    time.Time       `json:"created_at"`
}

func (d *Desk) lastLabelling(issue githubapi.Item, label string) (last labelling, err error) {
	events, err := githubapi.List[labelling](d.ctx, d.api, fmt.Sprintf("/issues/%d/events?", issue.Number))
	for _, e := range events {
		if e.Event == "labeled" && strings.EqualFold(e.Label.Name, label) {
			last = e
		}
	}
	return last, err
}

func (d *Desk) isTrusted(user githubapi.Named) bool {
	return slices.ContainsFunc(d.Trusted, func(login string) bool { return strings.EqualFold(login, user.Login) })
}

// trustsAuthor goes by the settings or, where they name nobody, by who belongs to the repository.
func (d *Desk) trustsAuthor(issue githubapi.Item) bool {
	if len(d.Trusted) > 0 {
		return d.isTrusted(issue.User)
	}
	return slices.Contains([]string{"OWNER", "MEMBER", "COLLABORATOR"}, issue.Association)
}

// trustsLabeller is likewise. Only maintainers can label an issue, but a template does so in its author's name, and a bot unread.
func (d *Desk) trustsLabeller(issue githubapi.Item, labeller githubapi.Named) bool {
	if len(d.Trusted) > 0 {
		return d.isTrusted(labeller)
	}
	return labeller.Type == "User" && !strings.EqualFold(labeller.Login, issue.User.Login)
}

// vouchedFor reports whether a trusted person wrote the issue, or labelled it as it now reads.
func (d *Desk) vouchedFor(issue githubapi.Item) (bool, error) {
	if d.trustsAuthor(issue) {
		return true, nil
	}
	last, err := d.lastLabelling(issue, d.Label)
	if err != nil || !d.trustsLabeller(issue, last.Actor) {
		return false, err
	}
	// GitHub does not say when the text was edited, so any later activity counts, unless the text has been seen before.
	known := d.state.issue(issue.Number)
	if !issue.UpdatedAt.After(last.At.Add(2 * time.Second)) {
		known.Vouched = github.TextDigest(issue)
	}
	return known.Vouched == github.TextDigest(issue), nil
}

const notVouchedFor = "no trusted person wrote it, or labelled it after its last change"

// labelled lists the open issues that have the label and no hold, the lowest first.
func (d *Desk) labelled() ([]githubapi.Item, error) {
	issues, err := githubapi.List[githubapi.Item](d.ctx, d.api, "/issues?state=open&labels="+url.QueryEscape(d.Label))
	slices.SortFunc(issues, func(a, b githubapi.Item) int { return a.Number - b.Number })
	return slices.DeleteFunc(issues, func(issue githubapi.Item) bool {
		return issue.PullRequest != nil || slices.ContainsFunc(gate.HoldLabels, issue.Has)
	}), err
}

// choose returns the lowest issue that may be worked on, or one whose lease has expired with nobody left to release it.
func (d *Desk) choose() (chosen *githubapi.Item, abandoned bool, err error) {
	issues, err := d.labelled()
	if err != nil {
		return nil, false, err
	}
	d.state.Skipped = map[int]string{}
	for _, issue := range issues {
		obstacle, err := d.obstacle(issue)
		switch {
		case githubapi.IsGone(err):
		case err != nil:
			return nil, false, err
		case obstacle != "":
			d.state.Skipped[issue.Number] = obstacle
		case issue.Has(gate.ActiveLabel):
			return &issue, true, nil
		case chosen == nil:
			chosen = &issue
		}
	}
	return chosen, false, nil
}

// obstacle says why an issue must be left alone, or is "".
func (d *Desk) obstacle(issue githubapi.Item) (string, error) {
	if issue.Has(gate.ActiveLabel) {
		leased, err := d.lastLabelling(issue, gate.ActiveLabel)
		if err != nil || time.Since(leased.At) <= time.Duration(d.Lease) {
			return "someone else has its lease", err
		}
	} else if vouched, err := d.vouchedFor(issue); !vouched {
		return notVouchedFor, err
	}
	if time.Since(d.state.issue(issue.Number).FailedAt) < time.Duration(d.Cooldown) {
		return "it is cooling down", nil
	}
	return "", nil
}

func (d *Desk) ticketOf(issue githubapi.Item) engine.Ticket {
	return engine.Ticket{Repo: d.Repo, Number: issue.Number, Label: d.Label, Text: github.TextDigest(issue)}
}
