package app

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"strings"

	"github.com/tau-run/tau-run/internal/landing/grading"
	"github.com/tau-run/tau-run/internal/task"
	"github.com/tau-run/tau-run/plugins/agent"
)

// TaskContract returns the contract for tasks in the project at dir.
func (s *Service) TaskContract(ctx context.Context, dir string, choices task.Choices) (*task.Contract, error) {
	return task.For(ctx, dir, choices, agent.Installed())
}

// InitTasks writes the contract for tasks into the project at dir, unless that has one.
func (s *Service) InitTasks(ctx context.Context, dir string) (*task.Contract, error) {
	c, err := task.For(ctx, dir, task.Choices{}, agent.InstalledOrFirst())
	if err != nil || c.IsStored {
		return c, err
	}
	if len(agent.Installed()) == 0 {
		c.Detected = append(c.Detected, "no coding agent is on PATH yet: install that one, or give tau-run do another with --agent")
	}
	if err := os.MkdirAll(filepath.Dir(c.Path), 0o755); err != nil {
		return nil, err
	}
	return c, os.WriteFile(c.Path, c.Source, 0o644)
}

// Trial is how a project's set-up and tests did in the sandbox, with no change.
type Trial struct {
	// OK is set if the tests can run, although some may fail.
	OK      bool   `json:"ok"`
	RunID   string `json:"run_id"`
	Summary string `json:"summary"`
}

// TryTests runs the set-up and the checks of a contract for tasks, and no agent.
func (s *Service) TryTests(ctx context.Context, own *task.Contract) (*Trial, error) {
	c, work, err := own.Work(s.Runner.ContractOptions())
	if err != nil {
		return nil, err
	}
	job := grading.Job{
		DagID:      "init",
		Goal:       "The project's tests can run in the sandbox.",
		Node:       map[string]any{"id": "try", "run": "true", "may_be_empty": true},
		Incidental: true,
	}
	terms := grading.Together([]grading.Terms{*grading.TermsOf(c, work)}, grading.Retired{})
	for i := range terms[0].Checks {
		terms[0].Checks[i].RunsOnBase = true
	}
	receipts, err := grading.Grade(ctx, s.Runner, terms, job)
	if err != nil {
		return nil, err
	}
	tried := receipts[0]
	return &Trial{OK: tried.OK, RunID: tried.RunID, Summary: cmp.Or(tried.Reason(), strings.Join(tried.Proof(), "; "), "the tests pass")}, nil
}
