package task

import (
	"cmp"
	"context"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tau-run/tau-run/internal/base/document"
	"github.com/tau-run/tau-run/internal/base/git"
	"github.com/tau-run/tau-run/internal/base/problem"
	"github.com/tau-run/tau-run/internal/base/project"
	"github.com/tau-run/tau-run/pkg/contract"
)

// Contract is the source of a project's contract for tasks.
type Contract struct {
	// Path is where it is, or would be, in the project. IsStored says which.
	Path     string
	IsStored bool
	Source   []byte
	// Detected says what was chosen for the user, one thing a line.
	Detected []string
}

// Locate returns the project's own contract for the folder dir, or for the nearest above it in its repository, or "".
func Locate(repo *git.Repo) string {
	for prefix := strings.TrimSuffix(repo.Prefix, "/"); ; prefix = path.Dir(prefix) {
		file := filepath.Join(repo.Top, prefix, contract.TaskFile)
		if _, err := os.Stat(file); err == nil && repo.Top != "" {
			return file
		}
		if prefix == "" || prefix == "." {
			return ""
		}
	}
}

// For returns the contract for the project in dir. installed has the presets of the agents that this machine has.
func For(ctx context.Context, dir string, choices Choices, installed []string) (*Contract, error) {
	repo, head, err := open(ctx, dir)
	if err != nil {
		return nil, err
	}
	if file := Locate(repo); file != "" {
		source, err := document.ReadFile(file)
		if err == nil && choices != (Choices{}) {
			source, err = choices.apply(file, source)
		}
		return &Contract{Path: file, IsStored: true, Source: source, Detected: []string{"using " + file}}, err
	}
	c := &Contract{}
	if err := c.detectCommands(ctx, repo, head, &choices); err != nil {
		return nil, err
	}
	if err := c.chooseAgents(&choices, installed); err != nil {
		return nil, err
	}
	c.Source, err = choices.apply(c.Path, []byte(template))
	return c, err
}

func open(ctx context.Context, dir string) (repo *git.Repo, head string, err error) {
	if dir, err = filepath.Abs(dir); err != nil {
		return nil, "", err
	}
	repo, err = git.Open(ctx, dir)
	if err == nil {
		head, err = repo.Resolve(ctx, "HEAD")
	}
	if err != nil && problem.Of(err).Code != "git_missing" || err == nil && repo.Top == "" {
		const next = "run it in a checkout that has a commit, or name one with --repo"
		return nil, "", problem.New(problem.Invalid, "invalid_target", next, "%s is not in the checkout of a commit", dir)
	}
	return repo, head, err
}

// detectCommands looks in the folder that was named and then, as that may be just any folder of the project, at the top.
func (c *Contract) detectCommands(ctx context.Context, repo *git.Repo, head string, choices *Choices) error {
	files, err := project.InCommit(ctx, repo, head)
	if err != nil {
		return err
	}
	detected := project.Detect(files)
	if detected.Test == "" && choices.Test == "" && repo.Prefix != "" {
		top, err := git.Open(ctx, repo.Top)
		if err != nil {
			return err
		}
		return c.detectCommands(ctx, top, head, choices)
	}
	c.Path = filepath.Join(repo.Top, repo.Prefix, contract.TaskFile)
	if choices.Test != "" && !detected.SetupSuits(choices.Test) {
		detected = project.Commands{}
	}
	choices.runsOnBase = choices.Test == ""
	if choices.Test == "" || choices.Setup == nil && detected.Setup != "" {
		c.Detected = append(c.Detected, "detected "+detected.Kind)
	}
	choices.Test = cmp.Or(choices.Test, detected.Test)
	choices.Setup = cmp.Or(choices.Setup, &detected.Setup)
	if choices.Test == "" {
		return problem.New(problem.Invalid, "no_test_command", `pass --test "COMMAND"`, "there is no telling how the tests of %s are run", repo.Path)
	}
	c.Detected = append(c.Detected, "  set-up:   "+cmp.Or(*choices.Setup, "none"), "  tests:    "+choices.Test)
	return nil
}

func (c *Contract) chooseAgents(choices *Choices, installed []string) error {
	if choices.Agent == "" && len(installed) == 0 {
		const next = "install Claude Code, Codex, opencode or Gemini CLI, or name a preset of your own with --agent"
		return problem.New(problem.NotReady, "agent_not_installed", next, "no coding agent is on PATH")
	}
	if choices.Agent == "" {
		choices.Agent = installed[0]
	}
	others := slices.DeleteFunc(slices.Clone(installed), func(name string) bool { return name == choices.Agent })
	choices.Reviewer = cmp.Or(choices.Reviewer, append(others, NoReviewer)[0])
	c.Detected = append(c.Detected, "  agent:    "+choices.Agent, "  reviewer: "+choices.Reviewer)
	return nil
}

// Document parses the contract, and returns the options with which to read it.
func (c *Contract) Document(options contract.Options) (*document.Document, contract.Options) {
	if !c.IsStored {
		options.Source = new("")
	}
	return document.Parse(c.Path, c.Source), options
}

// Work reads the contract for no task in particular, and returns it with the node that makes the change.
func (c *Contract) Work(options contract.Options) (*contract.Contract, *contract.Node, error) {
	options.Vars = map[string]any{Variable: "any task"}
	options.LateEnv = true
	read, found := contract.FromDocument(c.Document(options))
	if read == nil {
		return nil, nil, found
	}
	i := slices.IndexFunc(read.Nodes, func(n *contract.Node) bool { return n.Mutates && len(n.Checks) > 0 })
	if i < 0 {
		return nil, nil, problem.New(problem.Invalid, "no_test_command", "add a check to it", "no node of %s has both mutates and a check", c.Path)
	}
	return read, read.Nodes[i], nil
}
