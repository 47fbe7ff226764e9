package github

import (
	"fmt"
	"slices"
	"strings"
)

// The actions.
const (
	Comment     = "comment"
	Label       = "label"
	CreateIssue = "create_issue"
	CloseIssue  = "close_issue"
	Push        = "push"
	PullRequest = "pull_request"
)

// Policy is a tau.github_apply_policy.v1. The zero value allows nothing.
type Policy struct {
	Schema         string   `json:"schema" is:"oneof=tau.github_apply_policy.v1"`
	AllowedRepos   []string `json:"allowed_repos"`
	AllowedActions []string `json:"allowed_actions" is:"oneof=comment|label|create_issue|close_issue|push|pull_request"`
	DeniedActions  []string `json:"denied_actions"`
	RequiresGate   bool     `json:"requires_approval_packet" doc:"Only an approved gate is a go-ahead, and --apply is none."`
	Preflight      bool     `json:"requires_preflight" doc:"It is always made."`
	Redaction      bool     `json:"requires_redaction" doc:"It is always made."`
}

// Refuses says why an action may not be taken, or is "".
func (p Policy) Refuses(repo, action string) string {
	switch {
	case !slices.ContainsFunc(p.AllowedRepos, func(allowed string) bool { return strings.EqualFold(allowed, repo) }):
		return fmt.Sprintf("the policy's allowed_repos do not have %s", repo)
	case !slices.Contains(p.AllowedActions, action) || slices.Contains(p.DeniedActions, action):
		return fmt.Sprintf("the policy does not allow %s", action)
	}
	return ""
}
