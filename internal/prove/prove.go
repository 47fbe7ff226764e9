// Package prove compiles the wish to grade commits that anyone made to a contract.
package prove

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"path/filepath"

	"github.com/tau-run/tau-run/internal/base/document"
	"github.com/tau-run/tau-run/internal/base/git"
	"github.com/tau-run/tau-run/internal/base/problem"
	"github.com/tau-run/tau-run/internal/base/project"
	"github.com/tau-run/tau-run/pkg/contract"
)

// DagID starts the id of each run that proves a commit.
const DagID = "prove"

// Request says what to prove. What it leaves out is detected.
type Request struct {
	Repo, Rev, Base string
	Test            string
	// Setup is nil if it is to be detected, and "" for none.
	Setup *string
	// NoRegression asks only that nothing breaks.
	NoRegression bool
	Mutants      int
}

// Plan is a request with all of it settled.
type Plan struct {
	Request
	Commit, BaseCommit, Subject string
	// Kind is that of the project, if anything was detected.
	Kind string
}

func invalid(code, next, format string, args ...any) error {
	return problem.New(problem.Invalid, code, next, format, args...)
}

// Settle finds the commits and the commands.
func Settle(ctx context.Context, request Request) (p *Plan, err error) {
	p = &Plan{Request: request}
	if p.Repo, err = filepath.Abs(request.Repo); err != nil {
		return nil, err
	}
	repo, err := git.Open(ctx, p.Repo)
	if err != nil && problem.Of(err).Code != "git_missing" {
		return nil, invalid("invalid_target", "run it in a git repository, or name one with --repo", "cannot use %s: %v", p.Repo, err)
	} else if err != nil {
		return nil, err
	}
	if err := p.findCommits(ctx, repo); err != nil {
		return nil, err
	}
	return p, p.findCommands(ctx, repo)
}

func (p *Plan) findCommits(ctx context.Context, repo *git.Repo) (err error) {
	p.Rev = cmp.Or(p.Rev, "HEAD")
	if p.Commit, err = repo.Resolve(ctx, p.Rev); err != nil {
		return invalid("invalid_target", "name a commit, a branch or a tag", "%.200s is not a commit in %s", p.Rev, p.Repo)
	}
	base, err := repo.Resolve(ctx, cmp.Or(p.Base, p.Commit+"^"))
	switch {
	case err != nil && p.Base == "":
		return invalid(
			"invalid_target",
			"prove a later commit; in a shallow clone, run git fetch --deepen 1",
			"%s has no parent to be compared with",
			p.Rev,
		)
	case err != nil:
		return invalid("invalid_target", "name a commit, a branch or a tag", "--base %.200s is not a commit in %s", p.Base, p.Repo)
	}
	// A branch is proved from where it left its base, as a pull request is shown.
	if p.BaseCommit, err = repo.MergeBase(ctx, base, p.Commit); err != nil {
		return invalid(
			"invalid_target",
			"name another --base; in a shallow clone, run git fetch --unshallow",
			"%s and %s have no commit in common",
			p.Rev,
			p.Base,
		)
	}
	if p.BaseCommit == p.Commit {
		return invalid("invalid_target", "name an earlier --base", "%s has no commit that %s lacks", p.Rev, p.Base)
	}
	p.Subject, err = repo.Subject(ctx, p.Commit)
	return err
}

func (p *Plan) findCommands(ctx context.Context, repo *git.Repo) error {
	files, err := project.InCommit(ctx, repo, p.Commit)
	if err != nil {
		return err
	}
	detected := project.Detect(files)
	// A Python environment is made for the detected command. The user's own has its own.
	if p.Test != "" && !detected.SetupSuits(p.Test) {
		detected = project.Commands{}
	}
	if p.Test == "" || p.Setup == nil && detected.Setup != "" {
		p.Kind = detected.Kind
	}
	p.Test = cmp.Or(p.Test, detected.Test)
	p.Setup = cmp.Or(p.Setup, &detected.Setup)
	if p.Test == "" {
		return invalid("no_test_command", `tau-run prove --test "COMMAND"`, "there is no telling how the tests of %s are run", p.Repo)
	}
	return nil
}

// Compile makes the contract. name is what its file would be called.
func (p *Plan) Compile(name string, options contract.Options) (*contract.Contract, error) {
	check := map[string]any{
		"name":            "tests",
		"run":             p.Test,
		"fails_before":    !p.NoRegression,
		"already_failing": contract.Excuse,
	}
	if p.Mutants > 0 {
		check["mutants"] = p.Mutants
	}
	target := map[string]any{"path": p.Repo, "ref": p.BaseCommit}
	if *p.Setup != "" {
		target["setup"] = *p.Setup
	}
	text, err := json.MarshalIndent(map[string]any{
		"dag_id": DagID,
		"goal":   map[string]any{"summary": fmt.Sprintf("Prove %.12s: %s", p.Commit, p.Subject)},
		"target": target,
		"nodes":  []any{map[string]any{"id": "commit", "commit": p.Commit, "mutates": true, "checks": []any{check}}},
	}, "", "  ")
	if err != nil {
		return nil, err
	}
	options.Source = new("")
	options.Loose = true
	c, found := contract.FromDocument(document.Parse(name, text), options)
	if c == nil {
		return nil, invalid(found[0].Code, found[0].Suggestion, "%s", found[0].Message)
	}
	return c, nil
}
