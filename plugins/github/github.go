// Package github is the one way in which tau-run changes anything on GitHub. Without a go-ahead it only shows what it would send.
package github

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"path/filepath"
	"strings"

	"github.com/tau-run/tau-run/internal/base/document"
	"github.com/tau-run/tau-run/internal/base/githubapi"
	"github.com/tau-run/tau-run/internal/base/redact"
	"github.com/tau-run/tau-run/internal/base/secret"
	"github.com/tau-run/tau-run/pkg/executor"
	"github.com/tau-run/tau-run/plugins/internal/chat"
)

const receiptName = "github-receipt.json"

// Account is what only the settings may say.
type Account struct {
	BaseURL   string `json:"base_url" doc:"Default https://api.github.com. For Enterprise Server, https://HOST/api/v3."`
	Token     string `json:"token" doc:"Default $GH_TOKEN or $GITHUB_TOKEN."`
	TokenFile string `json:"token_file" doc:"The absolute path of a file with the token. Unlike a variable, it works under cron."`
	Policy    Policy `json:"policy"`
}

// Config is a github node's config. The inputs issue, title and body are laid over it.
type Config struct {
	Account
	Action         string   `json:"action" is:"oneof=comment|label|create_issue|close_issue|push|pull_request"`
	Repo           string   `json:"repo" doc:"owner/name. Default target.repo."`
	Issue          int      `json:"issue" is:"min=1"`
	Title          string   `json:"title"`
	Body           string   `json:"body"`
	Add            []string `json:"add_labels"`
	Remove         []string `json:"remove_labels"`
	Base           string   `json:"base" doc:"What a pull request goes into. Default the default branch."`
	Branch         string   `json:"branch" doc:"Default the run's."`
	Commit         string   `json:"commit" doc:"Default the run's tip."`
	Path           string   `json:"path" doc:"The repository to push from. Default target.path."`
	Quoted         bool     `json:"quoted" doc:"Treat title and body as inputs are: they mention nobody and close nothing."`
	ForIssue       *Premise `json:"for_issue" doc:"Nothing is sent once this issue has changed. A pull request closes it."`
	ForPullRequest bool     `json:"for_pull_request" doc:"Do not push if a pull request from the branch has been closed."`
}

// Client speaks for the account about a repository.
func (a Account) Client(repo string) *githubapi.Client {
	return &githubapi.Client{BaseURL: a.BaseURL, Token: a.Token, Repo: repo}
}

// ReadConfig decodes the settings of the executor, or a node's whole config.
func ReadConfig(given executor.Config) (c Config, err error) {
	if err = chat.Decode(given, &c); err != nil || c.TokenFile == "" {
		return c, err
	}
	if !filepath.IsAbs(c.TokenFile) {
		return c, executor.Errorf("invalid_config", "token_file must be an absolute path")
	}
	text, err := document.ReadFile(c.TokenFile)
	if err == nil {
		text, err = document.Text(text)
	}
	if err != nil {
		return c, executor.Errorf("invalid_config", "token_file cannot be read: %v", err)
	}
	c.Token = strings.TrimSpace(string(text))
	return c, nil
}

// Executor is the github executor.
type Executor struct{ Version string }

// Describe implements executor.Executor.
func (e Executor) Describe(context.Context) (executor.Description, error) {
	schema := document.SchemaOf[Config]()
	schema["required"] = []string{"action"}
	for _, key := range []string{"base_url", "token", "token_file", "policy"} {
		schema["properties"].(document.Schema)[key].(document.Schema)["readOnly"] = true
	}
	text, err := json.Marshal(schema)
	return executor.Description{
		Name:             "github",
		Version:          e.Version,
		ConfigSchema:     text,
		Governed:         true,
		ReadsEnvironment: true,
	}, err
}

// Probe implements executor.Executor.
func (Executor) Probe(ctx context.Context, given executor.Config) (executor.Health, error) {
	config, err := ReadConfig(given)
	for _, repo := range config.Policy.AllowedRepos {
		err = errors.Join(err, config.Client(repo).Do(ctx, http.MethodGet, "", nil, nil))
	}
	if err != nil {
		return executor.Health{Message: err.Error()}, nil //nolint:nilerr // That is the answer.
	}
	return executor.Health{
		Ready:   true,
		Message: "the policy allows " + cmp.Or(strings.Join(config.Policy.AllowedRepos, ", "), "no repository"),
	}, nil
}

func read(order executor.Order) (c Config, err error) {
	given := maps.Clone(order.Config)
	for _, key := range []string{"issue", "title", "body"} {
		if value := order.Inputs[key]; value != nil {
			given[key] = value
		}
	}
	if c, err = ReadConfig(given); err != nil {
		return c, err
	}
	target := func(key string) string {
		text, _ := order.Target[key].(string)
		return text
	}
	c.Repo, c.Path = cmp.Or(c.Repo, target("repo")), cmp.Or(c.Path, target("path"))
	if w := order.Worktree; w != nil && w.Tip != w.Base {
		c.Branch = cmp.Or(c.Branch, w.Branch)
		c.Commit = cmp.Or(c.Commit, w.Tip)
	}
	mask := secret.FromEnvironment(order.HostEnv, nil, nil).With(c.Token)
	public := func(text string) string {
		return redact.Text(mask.String(text), order.Paths.Run, order.Paths.Contract, c.Path)
	}
	c.Title = fitTitle(public(c.Title), c.Quoted || order.Inputs["title"] != nil)
	c.Body = fitBody(public(c.Body), c.Quoted || order.Inputs["body"] != nil)
	if c.Action == PullRequest && c.ForIssue != nil {
		c.Body = fmt.Sprintf("Closes #%d.\n\n%s", c.ForIssue.Number, c.Body)
	}
	for i := range c.Add {
		c.Add[i] = public(c.Add[i])
	}
	for _, need := range []struct {
		what    string
		actions string
		given   bool
	}{
		{"a repo such as owner/name", c.Action, githubapi.ValidRepo.MatchString(c.Repo)},
		{"an issue", "comment label close_issue", c.Issue > 0},
		{"a body", "comment", c.Body != ""},
		{"a title", "create_issue pull_request", c.Title != ""},
		{"add_labels or remove_labels", "label", len(c.Add)+len(c.Remove) > 0},
		{"an accepted commit on a branch under tau/ or colleague/", "push pull_request", commitID.MatchString(c.Commit) && ownBranch.MatchString(c.Branch)},
	} {
		if !need.given && strings.Contains(" "+need.actions+" ", " "+c.Action+" ") {
			return c, executor.Errorf("invalid_config", "%s needs %s", c.Action, need.what)
		}
	}
	return c, nil
}

// Execute implements executor.Executor.
func (Executor) Execute(ctx context.Context, order executor.Order, reporter executor.Reporter) (executor.Result, error) {
	config, err := read(order)
	if err != nil {
		return executor.Result{}, err
	}
	c := &change{
		Config:   config,
		ctx:      ctx,
		order:    order,
		reporter: reporter,
		api:      config.Client(config.Repo),
		sent:     sent{Key: order.IdempotencyKey},
	}
	_ = json.Unmarshal(order.Checkpoint, &c.sent) // There is none at first.
	refusal := c.Policy.Refuses(c.Repo, c.Action)
	if c.Policy.RequiresGate && order.GoAhead == executor.ByFlag && refusal == "" {
		refusal = "the policy requires an approved gate, and --apply is none"
	}
	output := map[string]any{"action": c.Action, "repo": c.Repo, "applied": false}
	result := executor.Result{
		Status:   executor.Pass,
		Output:   output,
		Evidence: []executor.Evidence{{Kind: "github_transport_receipt", Path: receiptName}},
	}
	var readBack any
	switch {
	case order.GoAhead == "":
		c.api.Requests = c.plan()
		output["requests"] = c.plan()
		result.Summary = "dry run: nothing was sent"
		for _, request := range c.plan() {
			body, _ := json.Marshal(request.Body)
			fmt.Fprintf(reporter.Stdout(), "%s %s\n%s\n", request.Method, request.URL, body)
		}
		if refusal != "" {
			result.Summary += ", and " + refusal
		}
	case refusal != "":
		err = executor.Errorf("github_policy_refused", "%s: see policy for the github executor in the settings", refusal)
	default:
		var item githubapi.Item
		if item, err = c.apply(); err == nil {
			readBack = item
			output["applied"] = true
			output["url"] = item.URL
			output["number"] = item.Number
			result.Checkpoint, _ = json.Marshal(c.sent) // The runner may yet refuse the result, and try again.
			result.Summary = strings.TrimSpace(c.Action + " " + item.URL)
			result.ProviderLive = true
		}
	}
	receipt, _ := json.MarshalIndent(map[string]any{
		"schema":         "tau.github_transport_receipt.v1",
		"action":         c.Action,
		"repo":           c.Repo,
		"dry_run":        order.GoAhead == "",
		"go_ahead":       order.GoAhead,
		"applied":        output["applied"],
		"policy_refusal": refusal,
		"requests":       c.api.Requests,
		"read_back":      readBack,
	}, "", "  ")
	kept := executor.WriteArtifact(order, receiptName, receipt)
	if limit, limited := errors.AsType[*executor.RateLimit](err); limited {
		return limit.Result(), kept
	}
	if change, isOvertaken := errors.AsType[*overtaken](err); isOvertaken {
		return executor.Result{Status: executor.Blocked, Code: change.code, Summary: change.reason, Evidence: result.Evidence}, kept
	}
	return result, cmp.Or(err, kept)
}
