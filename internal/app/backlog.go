package app

import (
	"context"
	"io"
	"strings"

	"github.com/tau-run/tau-run/internal/queue/backlog/rows"
	"github.com/tau-run/tau-run/internal/queue/tickets"
)

// ReadBacklog reads a file, a folder, stdin for "-", or a repository's issues. tell hears of what is left out.
func (s *Service) ReadBacklog(ctx context.Context, name string, stdin io.Reader, tell func(string)) ([]rows.Row, error) {
	if strings.HasPrefix(name, tickets.Scheme) {
		return tickets.Backlog(ctx, s.Runner, name, tell)
	}
	return rows.Read(name, stdin)
}
