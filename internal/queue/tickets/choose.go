package tickets

import (
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/tau-run/tau-run/internal/base/digest"
	"github.com/tau-run/tau-run/internal/base/githubapi"
)

// The labels that say who has an issue.
const activeLabel, blockedLabel, doneLabel = "agent-active", "agent-blocked", "agent-done"

var holdLabels = []string{blockedLabel, doneLabel, "needs-human", "maintainer-blocked", "next:human", "status:deferred"}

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

func (d *Desk) trusts(user githubapi.Named) bool {
	return slices.ContainsFunc(d.Trusted, func(login string) bool { return strings.EqualFold(login, user.Login) })
}

func textDigest(issue githubapi.Item) string {
	return digest.Of(fmt.Appendf(nil, "%q%q", issue.Title, issue.Body))
}

// vouchedFor reports whether a trusted person wrote the issue, or labelled it as it now reads.
func (d *Desk) vouchedFor(issue githubapi.Item) (bool, error) {
	if d.trusts(issue.User) {
		return true, nil
	}
	last, err := d.lastLabelling(issue, d.Label)
	if err != nil || !d.trusts(last.Actor) {
		return false, err
	}
	// GitHub does not say when the text was edited, so any later activity counts, unless the text has been seen before.
	known := d.state.issue(issue.Number)
	if !issue.UpdatedAt.After(last.At.Add(2 * time.Second)) {
		known.Vouched = textDigest(issue)
	}
	return known.Vouched == textDigest(issue), nil
}

// choose returns the lowest issue that may be worked on, or one whose lease has expired with nobody left to release it.
func (d *Desk) choose() (chosen *githubapi.Item, abandoned bool, err error) {
	issues, err := githubapi.List[githubapi.Item](d.ctx, d.api, "/issues?state=open&labels="+url.QueryEscape(d.Label))
	if err != nil {
		return nil, false, err
	}
	slices.SortFunc(issues, func(a, b githubapi.Item) int { return a.Number - b.Number })
	d.state.Skipped = map[int]string{}
	for _, issue := range issues {
		if issue.PullRequest != nil || slices.ContainsFunc(holdLabels, issue.Has) {
			continue
		}
		if issue.Has(activeLabel) {
			leased, err := d.lastLabelling(issue, activeLabel)
			if err != nil || time.Since(leased.At) > time.Duration(d.Lease) {
				return &issue, true, err
			}
			d.state.Skipped[issue.Number] = "someone else has its lease"
			continue
		}
		switch vouched, err := d.vouchedFor(issue); {
		case err != nil:
			return nil, false, err
		case !vouched:
			d.state.Skipped[issue.Number] = "no trusted person wrote it, or labelled it after its last change"
		case time.Since(d.state.issue(issue.Number).FailedAt) < time.Duration(d.Cooldown):
			d.state.Skipped[issue.Number] = "it is cooling down"
		case chosen == nil:
			chosen = &issue
		}
	}
	return chosen, false, nil
}
