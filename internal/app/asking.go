package app

import (
	"cmp"
	"context"
	"path/filepath"
	"time"

	"github.com/tau-run/tau-run/internal/ask"
	"github.com/tau-run/tau-run/internal/colleague/opinion"
	"github.com/tau-run/tau-run/internal/memory"
)

// NoSeat asks the chat for an answer that no model has worded.
const NoSeat = "none"

// Chat answers from memory. seat is "" for that of the settings, and dir the project that a request for work is about.
func (s *Service) Chat(ctx context.Context, question, seat, dir string) (*memory.Turn, error) {
	seat = cmp.Or(seat, s.Runner.Settings.ChatSeat)
	if seat == NoSeat {
		seat = ""
	}
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	return memory.Chat{Runner: s.Runner, Seat: seat, Dir: dir}.Ask(ctx, question)
}

// Consult puts a request to the colleague, about the repository in dir.
func (s *Service) Consult(ctx context.Context, request opinion.Request, dir string) (*opinion.Answer, error) {
	repo, err := opinion.OpenRepo(ctx, dir)
	if err != nil {
		return nil, err
	}
	return request.Ask(ctx, s.Runner, repo)
}

// Ask puts a question to a seat, or to one of the pool's agents.
func (s *Service) Ask(ctx context.Context, whom, text string, timeout time.Duration) (ask.Answer, error) {
	q := &ask.Question{Runner: s.Runner, Timeout: timeout, Note: func(string) {}}
	if err := q.Prepare(ctx, []string{whom, text}); err != nil {
		return ask.Answer{}, err
	}
	return q.Ask(ctx)
}
