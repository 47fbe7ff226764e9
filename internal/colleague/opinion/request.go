// Package opinion turns a question for the colleague into a contract, and its run back into an answer.
package opinion

import (
	"cmp"
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/tau-run/tau-run/internal/base/document"
	"github.com/tau-run/tau-run/internal/base/git"
	"github.com/tau-run/tau-run/internal/base/problem"
	"github.com/tau-run/tau-run/internal/base/secret"
	"github.com/tau-run/tau-run/pkg/contract"
	"github.com/tau-run/tau-run/pkg/executor"
	"github.com/tau-run/tau-run/pkg/runner"
	"github.com/tau-run/tau-run/plugins/colleague"
)

// DefaultEngine is the colleague executor with no seat.
const DefaultEngine = "vllm-openai"

const executorName = "colleague"

// Backend says which model is asked. What is empty comes from COLLEAGUE_* variables, then the settings.
type Backend struct{ Engine, Model, BaseURL string }

// Seat returns the seat that the engine names, or "" for the default engine.
func (b Backend) Seat(r *runner.Runner) (string, error) {
	if secret.InURL(b.BaseURL) {
		return "", problem.New(
			problem.Invalid,
			"usage",
			"put it in COLLEAGUE_BASE_URL or the settings",
			"--base-url is stored with the run, so it may not hold a password",
		)
	}
	engine := cmp.Or(b.Engine, os.Getenv("COLLEAGUE_ENGINE"), DefaultEngine)
	if r.Settings.SeatExecutors()[engine] == executorName {
		return engine, nil
	} else if engine != DefaultEngine {
		return "", problem.New(
			problem.Invalid,
			"unknown_engine",
			"use "+DefaultEngine+`, or a seat with executor = "colleague"`,
			"there is no engine %q",
			engine,
		)
	}
	return "", nil
}

// Config is what the backend adds to the settings. It is stored, so that a watcher asks the same model.
func (b Backend) Config(seat string) executor.Config {
	config := executor.Config{}
	for key, value := range map[string]string{"model": b.Model, "base_url": b.BaseURL} {
		if inherited := os.Getenv("COLLEAGUE_" + strings.ToUpper(key)); seat == "" && !secret.InURL(inherited) {
			value = cmp.Or(value, inherited)
		}
		if value != "" {
			config[key] = value
		}
	}
	return config
}

// Request is one thing to ask.
type Request struct {
	Backend
	Verb, Task string
	// Base and Head bound a review. Head defaults to HEAD.
	Base, Head string
	MaxSteps   int
	// Apply keeps a write on a branch.
	Apply bool
	// Name starts the run's id. Default the verb.
	Name  string
	Limit time.Duration
}

// OpenRepo opens the work tree that path is in, at its top.
func OpenRepo(ctx context.Context, path string) (*git.Repo, error) {
	path, err := filepath.Abs(path)
	var repo *git.Repo
	if _, statErr := os.Stat(path); err == nil && statErr == nil {
		repo, err = git.Open(ctx, path)
	}
	switch {
	case err != nil && !git.Refused(err):
		return nil, err
	case err != nil || repo == nil || repo.Top == "":
		return nil, problem.New(
			problem.Invalid,
			"not_a_repository",
			"run it in a git work tree, or pass --repo",
			"%s is not in a git work tree",
			path,
		)
	}
	repo.Path = repo.Top
	repo.Prefix = ""
	return repo, nil
}

// Contract compiles the request.
func (q Request) Contract(r *runner.Runner, repo *git.Repo) (*contract.Contract, error) {
	seat, err := q.Seat(r)
	if err != nil {
		return nil, err
	}
	config := q.Config(seat)
	task := cmp.Or(strings.TrimSpace(q.Task), "Review this change.")
	config["verb"] = q.Verb
	for key, value := range map[string]any{
		"base":      q.Base,
		"max_steps": q.MaxSteps,
		"preview":   q.Verb == colleague.Write && !q.Apply,
	} {
		if !slices.Contains([]any{"", 0, false}, value) {
			config[key] = value
		}
	}
	node := map[string]any{"id": q.Verb, "executor": executorName, "seat": seat, "mutates": q.Apply, "config": config}
	// These verbs have no tool that writes or runs, so they need not be refused where there is no sandbox.
	if q.Verb != colleague.Write && executor.CanConfine(false) != nil {
		node["sandbox"] = false
		node["idempotent"] = true
	}
	limits := map[string]any{"default_timeout_seconds": (2 * time.Hour).Seconds()}
	if q.Limit > 0 {
		limits["deadline"] = q.Limit.String()
	}
	name := cmp.Or(q.Name, q.Verb)
	text, err := json.MarshalIndent(map[string]any{
		"dag_id": name,
		"goal":   map[string]any{"summary": task},
		"limits": limits,
		"nodes":  []any{node},
		"target": map[string]any{"path": repo.Top, "ref": cmp.Or(q.Head, "HEAD"), "branch_prefix": executorName},
	}, "", "  ")
	if err != nil {
		return nil, err
	}
	options := r.ContractOptions()
	options.Source = new("")
	c, found := contract.FromDocument(document.Parse(filepath.Join(repo.Top, name+".json"), text), options)
	if c == nil {
		return nil, problem.New(problem.Invalid, found[0].Code, found[0].Suggestion, "%s", found[0].Message)
	}
	return c, nil
}

// resolveBase returns the id of a commit or, for a first commit's review, that of the empty tree.
func resolveBase(ctx context.Context, repo *git.Repo, name string) (string, error) {
	commit, err := repo.Resolve(ctx, name)
	if git.Refused(err) {
		commit, err = repo.Resolve(ctx, "origin/"+name)
	}
	if err == nil {
		return commit, nil
	}
	if empty, _ := repo.EmptyTree(ctx); name == empty {
		return empty, nil
	}
	return "", problem.New(problem.Invalid, "base_not_found", "git branch --all", "there is no commit %q to compare with", name)
}

// Ask runs the request like any other contract.
func (q Request) Ask(ctx context.Context, r *runner.Runner, repo *git.Repo) (*Answer, error) {
	if q.Base != "" {
		base, err := resolveBase(ctx, repo, q.Base)
		if err != nil {
			return nil, err
		}
		q.Base = base
	}
	c, err := q.Contract(r, repo)
	if err != nil {
		return nil, err
	}
	sealed, err := r.Run(ctx, c, runner.Start{})
	if err != nil {
		return nil, err
	}
	return Read(sealed.RunDir)
}
