package githubapi

import (
	"strings"
	"time"
)

// Named is a user or a label.
type Named struct {
	Login string `json:"login,omitempty"`
	Name  string `json:"name,omitempty"`
	// Type is "User" or "Bot".
	Type string `json:"type,omitempty"`
}

// Item is an issue, a pull request or a comment.
type Item struct {
	ID          int64     `json:"id"`
	Number      int       `json:"number,omitempty"`
	URL         string    `json:"html_url"`
	Title       string    `json:"title,omitempty"`
	Body        string    `json:"body"`
	State       string    `json:"state,omitempty"`
	StateReason string    `json:"state_reason,omitempty"`
	MergedAt    time.Time `json:"merged_at,omitzero"`
	// Association is what its author is to the repository, such as "OWNER".
	Association string    `json:"author_association,omitempty"`
	User        Named     `json:"user"`
	Labels      []Named   `json:"labels,omitempty"`
	UpdatedAt   time.Time `json:"updated_at,omitzero"`
	PullRequest any       `json:"pull_request,omitempty"`
	Base        struct {
		Ref string `json:"ref"`
	} `json:"base,omitzero"`
}

// Has reports whether it has a label. GitHub ignores their case.
func (i Item) Has(label string) bool {
	for _, each := range i.Labels {
		if strings.EqualFold(each.Name, label) {
			return true
		}
	}
	return false
}
