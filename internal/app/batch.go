package app

import (
	"context"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/tau-run/tau-run/internal/base/problem"
	"github.com/tau-run/tau-run/internal/queue"
	"github.com/tau-run/tau-run/pkg/contract"
	"github.com/tau-run/tau-run/pkg/runner"
	"github.com/tau-run/tau-run/pkg/runner/receipt"
)

// BatchRequest is one contract for each row of a backlog.
type BatchRequest struct {
	Contracts []*contract.Contract
	// Start applies to every row. Its Dir, if set, gets a numbered folder for each.
	Start runner.Start
	Jobs  int
}

// RowOutcome is the receipt of a row's run, or why it has none.
type RowOutcome struct {
	Receipt *receipt.Receipt
	Err     error
}

// Exit is the exit code that the row alone would give.
func (o RowOutcome) Exit() int {
	if o.Err != nil {
		return problem.Of(o.Err).Exit
	}
	return o.Receipt.ExitCode()
}

// BatchOutcome has an outcome for each row, in their order.
type BatchOutcome []RowOutcome

// exitsByGravity picks a batch's exit code: the first that any of its rows has.
var exitsByGravity = []int{problem.Interrupted, problem.Broken, problem.Invalid, problem.Blocked, problem.NotReady}

// Exit is the gravest of the rows' exit codes.
func (b BatchOutcome) Exit() int {
	for _, exit := range exitsByGravity {
		if slices.ContainsFunc(b, func(o RowOutcome) bool { return o.Exit() == exit }) {
			return exit
		}
	}
	return problem.Passed
}

// Run runs one contract.
func (s *Service) Run(ctx context.Context, c *contract.Contract, start runner.Start) (*receipt.Receipt, error) {
	return s.Runner.Run(ctx, c, start)
}

// RunBatch runs every row. One that fails does not stop the others.
func (s *Service) RunBatch(ctx context.Context, request BatchRequest) (BatchOutcome, error) {
	if request.Contracts[0].Generic() {
		return nil, problem.New(problem.Invalid, "usage", "leave out --each", "a generic spec names its one run")
	}
	request.Start.Batch = &runner.Batch{}
	outcome := make(BatchOutcome, len(request.Contracts))
	queue.Each(len(outcome), request.Jobs, func(i int) {
		start := request.Start
		if start.Dir != "" {
			start.Dir = filepath.Join(start.Dir, strconv.Itoa(i+1))
		}
		outcome[i].Err = ctx.Err()
		if outcome[i].Err == nil {
			outcome[i].Receipt, outcome[i].Err = s.Run(ctx, request.Contracts[i], start)
		}
	})
	return outcome, nil
}

// Submit puts contracts in the inbox, and returns the paths of those that got there.
func (s *Service) Submit(contracts []*contract.Contract) (paths []string, err error) {
	for _, c := range contracts {
		path, err := s.Inbox.Submit(c)
		if err != nil {
			return paths, err
		}
		paths = append(paths, path)
	}
	return paths, nil
}
