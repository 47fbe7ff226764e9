package app

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/tau-run/tau-run/internal/app/view"
	"github.com/tau-run/tau-run/internal/base/digest"
	"github.com/tau-run/tau-run/internal/base/document"
	"github.com/tau-run/tau-run/internal/base/durable"
	"github.com/tau-run/tau-run/internal/base/problem"
	"github.com/tau-run/tau-run/pkg/contract"
	"github.com/tau-run/tau-run/pkg/contract/edit"
	"github.com/tau-run/tau-run/pkg/runner"
	"github.com/tau-run/tau-run/pkg/runner/engine"
	"github.com/tau-run/tau-run/pkg/runner/receipt"
	"github.com/tau-run/tau-run/pkg/runner/store"
)

// Decide records a person's decision about a run. A repair that names no node is of the one that blocks the run.
func (s *Service) Decide(ctx context.Context, ref string, request store.Request) (*receipt.Receipt, error) {
	run, err := s.Open(ref)
	if err != nil {
		return nil, err
	}
	if request.Action == store.Repair && request.Node == "" {
		request.Node = view.BlockingNode(run.Receipt)
		if request.Node == "" {
			return nil, problem.New(problem.Invalid, "usage", "name one with --node", "no node blocks the run")
		}
	}
	return s.Runner.Steer(ctx, run.Dir, request)
}

// Resume goes on with a run at a person's word, which is the go-ahead to start interrupted attempts again.
func (s *Service) Resume(ctx context.Context, ref string, how runner.Resume) (*receipt.Receipt, error) {
	dir, err := s.Find(ref)
	if err != nil {
		return nil, err
	}
	how.GoAhead = true
	ended, err := s.Runner.Resume(ctx, dir, how)
	if err != nil {
		return nil, err
	}
	return ended, s.attest(ctx, ended)
}

// GoalRequest asks for the next version of a run's goal.
type GoalRequest struct {
	Run string
	// Change is a tau.human_goal_change.v1.
	Change *document.Document
	// Out is the new contract's file. By default it lies beside the old one.
	Out string
	By  string
}

// GoalReply is the new contract.
type GoalReply struct {
	OK       bool          `json:"ok"`
	Contract string        `json:"contract"`
	Goal     contract.Goal `json:"goal"`
	Next     string        `json:"next"`
}

// ChangeGoal writes a contract with the next version of a run's goal, and cancels the run if that is unfinished.
func (s *Service) ChangeGoal(ctx context.Context, request GoalRequest) (*GoalReply, error) {
	run, err := s.Open(request.Run)
	if err != nil {
		return nil, err
	}
	c := run.State.Contract
	goal, found := edit.NextGoal(c, request.Change, run.State.ID)
	if found.HasErrors() {
		return nil, found
	}
	source, err := run.Source()
	if err != nil {
		return nil, err
	}
	text, err := edit.WithGoal(c, source, goal)
	if err != nil {
		return nil, err
	}
	beside := edit.NextPath(c, run.Dir, fmt.Sprint(".v", c.Goal.Version), fmt.Sprint(".v", goal.Version))
	path, err := writeNew(cmp.Or(request.Out, beside), text)
	if err != nil {
		return nil, err
	}
	successor := &engine.Successor{Path: path, GoalHash: goal.Hash, ChangeSHA256: digest.Of(request.Change.Raw)}
	if _, err := s.Runner.Steer(ctx, run.Dir, store.Request{
		Action:    store.ChangeGoal,
		By:        request.By,
		Successor: successor,
	}); err != nil {
		return nil, errors.Join(err, os.Remove(path))
	}
	return &GoalReply{OK: true, Contract: path, Goal: goal, Next: receipt.RunCommand(path, c)}, nil
}

// writeNew returns the file's absolute path.
func writeNew(path string, text []byte) (string, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	if _, err := os.Lstat(path); !errors.Is(err, os.ErrNotExist) {
		return "", problem.New(problem.Invalid, "file_exists", "name another file with --out", "%s is there already", path)
	}
	return path, durable.WriteFile(path, text)
}
