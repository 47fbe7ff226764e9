// Package gate compiles changes on GitHub to contracts, so that they too are journaled and receipted.
package gate

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/tau-run/tau-run/internal/base/document"
	"github.com/tau-run/tau-run/internal/base/git"
	"github.com/tau-run/tau-run/internal/base/problem"
	"github.com/tau-run/tau-run/pkg/contract"
	"github.com/tau-run/tau-run/pkg/runner"
	"github.com/tau-run/tau-run/pkg/runner/engine"
	"github.com/tau-run/tau-run/pkg/runner/receipt"
	"github.com/tau-run/tau-run/plugins/github"
)

const howToGiveAToken = `export GH_TOKEN=$(gh auth token), or for cron set token_file in executor "github"`

// Step is the config of one github node.
type Step map[string]any

// Account reads the github executor's settings.
func Account(r *runner.Runner) (github.Account, error) {
	config, err := github.ReadConfig(r.Settings.Resolve("github", "").Config)
	if err != nil {
		err = problem.New(problem.Invalid, "invalid_config", "correct "+r.Settings.Path, "the github executor's %v", err)
	}
	return config.Account, err
}

// Allowed says what stands in the way of some actions, before any work is paid for.
func Allowed(r *runner.Runner, repo string, actions ...string) error {
	account, err := Account(r)
	for _, action := range actions {
		if refusal := account.Policy.Refuses(repo, action); refusal != "" && err == nil {
			listed, _ := json.Marshal(actions)
			err = problem.New(
				problem.Blocked,
				"github_policy_refused",
				fmt.Sprintf(`in %s, give executor "github" a policy = { allowed_repos = [%q], allowed_actions = %s }`,
					r.Settings.Path, repo, listed),
				"%s",
				refusal,
			)
		}
	}
	if err == nil && account.Token == "" {
		err = problem.New(problem.NotReady, "github_not_configured", howToGiveAToken, "there is no GitHub token")
	}
	return err
}

// Compile makes a contract that takes the steps in order. With resume, running it again continues it rather than posting again.
func Compile(r *runner.Runner, id, goal, repo string, steps []Step) (*contract.Contract, error) {
	var nodes []any
	before := []string{}
	for _, step := range steps {
		name := fmt.Sprint(step["action"])
		step["quoted"] = true // Goals, issues and agents have a part in all that is posted from here.
		nodes = append(nodes, map[string]any{
			"id":              name,
			"executor":        "github",
			"config":          step,
			"depends_on":      before,
			"max_attempts":    3,
			"timeout_seconds": 600,
		})
		before = []string{name}
	}
	text, _ := json.MarshalIndent(map[string]any{
		"dag_id":     id,
		"goal":       map[string]any{"summary": goal},
		"target":     map[string]any{"repo": repo},
		"nodes":      nodes,
		"limits":     map[string]any{"resume": true},
		"extensions": map[string]any{contract.AskedByHand: true},
	}, "", "  ")
	options := r.ContractOptions()
	options.Source = new("")
	options.Loose = true
	c, found := contract.FromDocument(document.Parse(r.Home.Path(id+".json"), text), options)
	if c == nil {
		return nil, found
	}
	return c, nil
}

// Destination is where a branch goes.
type Destination struct{ Repo, Base string }

// Fill takes what is not given from the checkout: the repository of origin, and the branch that the work started from.
// If origin has no such branch, the pull request goes into its default one.
func (d *Destination) Fill(ctx context.Context, path, startedFrom string) error {
	repo, err := git.Open(ctx, path)
	if err != nil {
		return err
	}
	remotes, err := repo.Remotes(ctx)
	if err != nil || len(remotes) == 0 {
		return cmp.Or(err, error(problem.New(problem.Invalid, "no_remote", "add a remote named origin", "there is no remote to push to")))
	}
	d.Repo = cmp.Or(d.Repo, remotes[0].Repo())
	if d.Base == "" && startedFrom != "" && repo.IsShared(ctx, remotes[0].Name, startedFrom) {
		d.Base = startedFrom
	}
	return nil
}

// Publication pushes a run's branch and opens a pull request that says what its receipt proves.
func (d Destination) Publication(r *receipt.Receipt) []Step {
	title, _, _ := strings.Cut(strings.TrimSpace(cmp.Or(r.Goal, r.DagID)), "\n")
	return []Step{
		{"action": github.Push, "path": r.Target.Path, "branch": r.Branch, "commit": r.Target.Tip, "for_pull_request": true},
		{
			"action": github.PullRequest,
			"branch": r.Branch,
			"commit": r.Target.Tip,
			"base":   d.Base,
			"title":  wholeWords(title, 72),
			"body":   Proof(r),
		},
	}
}

// wholeWords shortens text between words, because half of a secret would get past the mask.
func wholeWords(text string, most int) string {
	if len(text) <= most {
		return text
	}
	return text[:max(strings.LastIndexAny(text[:most], " \n"), 0)] + " ..."
}

// fenced keeps text from mentioning people, closing issues or passing for a heading.
func fenced(text string) string {
	fence := "```"
	for strings.Contains(text, fence) {
		fence += "`"
	}
	return fence + "text\n" + text + "\n" + fence + "\n"
}

// Proof is a receipt in Markdown. What the runner saw is kept apart from what nodes said.
func Proof(r *receipt.Receipt) string {
	list := func(lines []string) string { return fenced(wholeWords(strings.Join(lines, "\n"), 12_000)) }
	var checks, claims []string
	for _, n := range r.Nodes {
		for _, check := range n.Checks {
			if check.ExitCode != nil && check.HeldOut.IsZero() {
				checks = append(
					checks,
					fmt.Sprintf("%s/%s, %s: exit %d: %s", n.ID, check.Name, check.Phase, *check.ExitCode, strings.TrimSpace(check.Command)),
				)
			}
		}
		if n.Summary != "" {
			claims = append(claims, n.ID+": "+n.Summary)
		}
	}
	facts := []string{
		"goal: " + r.Goal,
		"run: " + r.RunID + " is " + string(r.Status),
		"journal: " + r.Journal.Hash.String(),
		"signed by: " + r.PublicKey,
	}
	if r.Branch != "" {
		facts = append(facts, "commit: "+r.Target.Tip+" on "+r.Branch)
	}
	text := list(append(facts, r.Proof()...))
	for _, section := range []struct {
		title string
		lines []string
	}{{"What the receipt proves", r.ProofScope.Proves}, {"Checks that the runner ran", checks}, {"What it does not prove", r.ProofScope.DoesNotProve}, {"What the nodes claim", claims}} {
		if len(section.lines) > 0 {
			text += "\n### " + section.title + "\n\n" + list(section.lines)
		}
	}
	return text
}

// URL is that of what an action has made.
func URL(r *receipt.Receipt, action string) string {
	for _, n := range r.Nodes {
		if output, _ := n.AcceptedOutput.(map[string]any); n.ID == action && output["url"] != nil {
			return fmt.Sprint(output["url"])
		}
	}
	return ""
}

// Publish takes a run that verifies and has passed to a pull request.
func Publish(ctx context.Context, r *runner.Runner, dir string, to Destination, apply bool) (*receipt.Receipt, error) {
	const goal = "A pull request for "
	passed, run, err := r.Store.Verify(dir)
	if err != nil {
		return nil, err
	} else if id, found := strings.CutPrefix(passed.Goal, goal); found && passed.DagID == "pr" && passed.Target == nil {
		// After a dry run, "last" is that dry run.
		if dir, err = r.Store.Find(id); err != nil {
			return nil, err
		}
		return Publish(ctx, r, dir, to, apply)
	} else if !passed.OK || passed.Branch == "" {
		return nil, problem.New(
			problem.Blocked,
			"nothing_to_publish",
			receipt.Command(run, dir, "status"),
			"only a run that has passed with a commit becomes a pull request",
		)
	}
	var ticket *engine.Ticket
	if passed.Row != nil && passed.Row.Ticket != nil {
		ticket = passed.Row.Ticket
		to.Repo = cmp.Or(to.Repo, ticket.Repo)
	}
	if err = to.Fill(ctx, passed.Target.Path, passed.Target.Onto); err == nil && apply {
		err = Allowed(r, to.Repo, github.Push, github.PullRequest)
	}
	if err != nil {
		return nil, err
	}
	steps := to.Publication(passed)
	if ticket != nil && strings.EqualFold(ticket.Repo, to.Repo) {
		steps = For(*ticket, steps...)
	}
	c, err := Compile(r, "pr", goal+passed.RunID, to.Repo, steps)
	if err != nil {
		return nil, err
	}
	return r.Run(ctx, c, runner.Start{Apply: apply, NoResume: !apply})
}
