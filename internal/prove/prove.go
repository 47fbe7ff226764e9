// Package prove compiles the wish to grade commits that anyone made to a contract.
package prove

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"

	"github.com/tau-run/tau-run/internal/base/document"
	"github.com/tau-run/tau-run/internal/base/git"
	"github.com/tau-run/tau-run/internal/base/problem"
	"github.com/tau-run/tau-run/internal/base/project"
	"github.com/tau-run/tau-run/internal/landing/grading"
	"github.com/tau-run/tau-run/pkg/contract"
	"github.com/tau-run/tau-run/pkg/runner"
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
	// Own is the terms in the project's own file, OwnFile. It takes the place of what would be detected.
	Own     *grading.Terms
	OwnFile string
}

// Plan is a request with all of it settled.
type Plan struct {
	Request
	Commit, BaseCommit, Subject string
	// Kind is that of the project, if anything was detected.
	Kind string
	// LeavesEditsOut is set if no commit was named, and the checkout has edits that are not in HEAD.
	LeavesEditsOut bool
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
	if p.Own != nil {
		return p, nil
	}
	return p, p.findCommands(ctx, repo)
}

func (p *Plan) findCommits(ctx context.Context, repo *git.Repo) (err error) {
	if p.Rev == "" {
		p.Rev = "HEAD"
		edits, _ := repo.Dirty(ctx) // It is only for a warning.
		p.LeavesEditsOut = len(edits) > 0
	}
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
	baseFiles, err := project.InCommit(ctx, repo, p.BaseCommit)
	if err != nil {
		return err
	}
	detected := project.DetectAcross(baseFiles, files)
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

// Compile makes the contract.
func (p *Plan) Compile(r *runner.Runner) (*contract.Contract, error) {
	terms := grading.Terms{
		Setting: grading.Setting{Path: p.Repo},
		Checks:  []contract.Check{{Name: "tests", Run: document.Script(p.Test), FailsBefore: true, AlreadyFailing: contract.Excuse}},
	}
	if p.Own != nil {
		terms = *p.Own
	}
	if p.Setup != nil {
		terms.Setup = document.Script(*p.Setup)
	}
	for i := range terms.Checks {
		check := &terms.Checks[i]
		check.FailsBefore = check.FailsBefore && !p.NoRegression
		check.Mutants = cmp.Or(max(p.Mutants, 0), check.Mutants)
		// The commit is made already, so no agent's pay is at stake, and no file can be put back.
		check.RunsOnBase = false
		check.Pinned = nil
	}
	job := grading.OfCommit(DagID, fmt.Sprintf("Prove %.12s: %s", p.Commit, p.Subject), p.BaseCommit, p.Commit)
	job.Incidental = false
	c, err := terms.Compile(r, job)
	if found, isInvalid := errors.AsType[contract.Diagnostics](err); isInvalid {
		return nil, invalid(found[0].Code, found[0].Suggestion, "%s", found[0].Message)
	}
	return c, err
}
