package app

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/tau-run/tau-run/internal/app/view"
	"github.com/tau-run/tau-run/internal/queue/backlog"
	"github.com/tau-run/tau-run/pkg/contract"
	"github.com/tau-run/tau-run/pkg/runner"
	"github.com/tau-run/tau-run/pkg/runner/receipt"
)

// BatchRequest asks for a run for each row of a plan.
type BatchRequest struct {
	Plan  *backlog.Plan
	Terms backlog.Terms
	// Start applies to every row. Its NoResume starts a new batch although the same request has left one unfinished.
	Start runner.Start
	Jobs  int
	// Tell hears which batch it is.
	Tell func(string)
}

// BatchReply is how each row stands.
type BatchReply struct {
	ID   string
	Rows backlog.Outcomes
}

// Run runs one contract.
func (s *Service) Run(ctx context.Context, c *contract.Contract, start runner.Start) (*receipt.Receipt, error) {
	return s.Runner.Run(ctx, c, start)
}

func (s *Service) takeBatch(ctx context.Context, request BatchRequest, inbox string) (backlog.Hold, error) {
	if err := request.Terms.Check(); err != nil {
		return backlog.Hold{}, err
	}
	hold, err := backlog.Take(ctx, s.Runner.Home, backlog.Request{
		Plan:   request.Plan,
		Terms:  request.Terms,
		Inbox:  inbox,
		Afresh: request.Start.NoResume,
	})
	switch {
	case err != nil:
	case hold.Continues:
		request.Tell("batch " + hold.ID + " goes on; --no-resume would start it afresh")
	default:
		request.Tell("batch " + hold.ID)
	}
	return hold, err
}

// RunBatch runs the rows, or goes on with those that the same request has left unfinished.
func (s *Service) RunBatch(ctx context.Context, request BatchRequest) (BatchReply, error) {
	hold, err := s.takeBatch(ctx, request, "")
	if err != nil {
		return BatchReply{}, err
	}
	defer hold.Release()
	reply := BatchReply{ID: hold.ID, Rows: hold.Run(ctx, s.Runner, request.Plan, request.Start, request.Jobs)}
	if ctx.Err() != nil {
		// The rows say that they were interrupted.
		return reply, nil
	}
	return reply, s.reportBatch(ctx, hold.Batch, func() backlog.Outcomes { return reply.Rows })
}

// Submit puts a contract in the inbox, and returns its path there.
func (s *Service) Submit(c *contract.Contract) (string, error) { return s.Inbox.Submit(c) }

// SubmitBatch puts an entry in the inbox for each row that the same request has not put there, and returns their paths.
func (s *Service) SubmitBatch(ctx context.Context, request BatchRequest) (id string, paths []string, err error) {
	hold, err := s.takeBatch(ctx, request, string(s.Inbox))
	if err != nil {
		return "", nil, err
	}
	defer hold.Release()
	paths, err = s.Inbox.SubmitRows(hold.Batch, request.Plan, filepath.Base(request.Plan.Path))
	return hold.ID, paths, err
}

// reportBatch lands a batch that asks for that, and sends its digest, once each time that it has stopped.
func (s *Service) reportBatch(ctx context.Context, b *backlog.Batch, stopped func() backlog.Outcomes) error {
	unlock, err := b.Lock()
	if err != nil {
		return err
	}
	defer unlock()
	if b.Reported {
		return nil
	}
	rows := stopped()
	if rows == nil {
		return nil
	}
	digest := rows.Digest()
	if b.Terms.Land {
		digest += "\n" + s.landBatch(ctx, b)
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	if err := s.Watchdog().Announce(ctx, b.ID, b.Submitted, digest); err != nil {
		return err
	}
	b.Reported = true
	return b.Save()
}

// landBatch returns what the digest says of the landing.
func (s *Service) landBatch(ctx context.Context, b *backlog.Batch) string {
	reports, err := s.Land(ctx, LandRequest{Choice: view.Query{Batch: b.ID}})
	var lines []string
	for _, r := range reports {
		lines = append(lines, fmt.Sprintf("%d landed on %s", len(r.Landed), r.Onto))
		for _, aside := range r.SetAside {
			lines = append(lines, fmt.Sprintf("%s is set aside: %.200s", aside.RunID, aside.Message))
		}
	}
	if err != nil {
		lines = append(lines, "the landing stopped: "+err.Error())
	}
	return cmp.Or(strings.Join(lines, "\n"), "there was nothing to land")
}
