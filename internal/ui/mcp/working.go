package mcp

import (
	"cmp"
	"context"

	"github.com/tau-run/tau-run/internal/app"
	"github.com/tau-run/tau-run/internal/prove"
	"github.com/tau-run/tau-run/internal/task"
	"github.com/tau-run/tau-run/pkg/contract"
	"github.com/tau-run/tau-run/pkg/runner"
)

type contractRequest struct {
	Path string         `json:"path" jsonschema:"the contract's file"`
	Vars map[string]any `json:"vars,omitempty" jsonschema:"the values of its variables"`
}

func (in contractRequest) load(options contract.Options) (*contract.Contract, contract.Diagnostics) {
	options.Vars = in.Vars
	return contract.Load(in.Path, options)
}

type validateReply struct {
	OK          bool     `json:"ok"`
	Diagnostics []string `json:"diagnostics"`
	Total       int      `json:"total"`
}

func validate(_ context.Context, s *app.Service, in contractRequest) (validateReply, error) {
	options := s.Runner.ContractOptions()
	options.Preview = true
	_, found := in.load(options)
	reply := validateReply{OK: !found.HasErrors(), Diagnostics: []string{}, Total: len(found)}
	for _, each := range first(found) {
		reply.Diagnostics = append(reply.Diagnostics, contract.Diagnostics{each}.Error())
	}
	return reply, nil
}

func plan(_ context.Context, s *app.Service, in contractRequest) (app.Plan, error) {
	c, found := in.load(s.Runner.ContractOptions())
	if c == nil {
		return app.Plan{}, found
	}
	planned := s.Plan(c)
	planned.Chart = clip(planned.Chart)
	return planned, nil
}

type submitReply struct {
	Entry string `json:"entry" jsonschema:"its path in the inbox"`
}

func submit(_ context.Context, s *app.Service, in contractRequest) (submitReply, error) {
	options := s.Runner.ContractOptions()
	options.LateEnv = true
	c, found := in.load(options)
	if c == nil {
		return submitReply{}, found
	}
	entry, err := s.Submit(c)
	return submitReply{entry}, err
}

// project is what do and prove have in common.
type project struct {
	Repo         string `json:"repo,omitempty" jsonschema:"the repository, or a project's folder in it; default the working directory"`
	Test         string `json:"test,omitempty" jsonschema:"the command that runs the tests; default detected"`
	NoRegression bool   `json:"no_regression,omitempty" jsonschema:"ask only that nothing breaks, as for a refactoring"`
}

type doRequest struct {
	project
	Task     string `json:"task" jsonschema:"what is to be done, in words"`
	Agent    string `json:"agent,omitempty" jsonschema:"claude, codex, opencode or gemini; default the first installed"`
	Reviewer string `json:"reviewer,omitempty" jsonschema:"one of those, or none"`
}

func do(ctx context.Context, s *app.Service, in doRequest) (runReply, error) {
	choices := task.Choices{Agent: in.Agent, Reviewer: in.Reviewer, Test: in.Test, NoRegression: in.NoRegression}
	own, err := s.TaskContract(ctx, cmp.Or(in.Repo, "."), choices)
	if err != nil {
		return runReply{}, err
	}
	d, options := own.Document(s.Runner.ContractOptions())
	options.Vars = map[string]any{task.Variable: in.Task}
	c, found := contract.FromDocument(d, options)
	if c == nil {
		return runReply{}, found
	}
	r, err := s.Run(ctx, c, runner.Start{})
	return describe(ctx, r, err)
}

type proveRequest struct {
	project
	Rev  string `json:"rev,omitempty" jsonschema:"default HEAD"`
	Base string `json:"base,omitempty" jsonschema:"prove all that rev has added since it left this; default its parent"`
}

func proveCommits(ctx context.Context, s *app.Service, in proveRequest) (runReply, error) {
	request := prove.Request{Repo: cmp.Or(in.Repo, "."), Rev: in.Rev, Base: in.Base, Test: in.Test, NoRegression: in.NoRegression}
	planned, err := s.PlanProof(ctx, request)
	if err != nil {
		return runReply{}, err
	}
	r, err := s.Prove(ctx, planned)
	return describe(ctx, r, err)
}
