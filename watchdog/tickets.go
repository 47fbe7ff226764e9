package watchdog

import (
	"errors"
	"fmt"
	"time"

	"github.com/tau-run/tau-run/internal/queue/tickets"
)

func (s *sweep) scanTickets() (err error) {
	for _, watched := range s.Settings.Tickets {
		state, unread := tickets.Read(s.Home, watched.Repo)
		err = errors.Join(err, unread)
		if state.Fault != "" {
			s.raise(Alert{
				Code:     "ticket_fault",
				Subject:  watched.Repo,
				Expected: "the tickets of " + watched.Repo + " can be worked on",
				Seen:     state.Fault,
				Next:     "tau-run watchdog sweep",
			})
		}
		if !state.LastWork.IsZero() && state.Lease == nil && s.now.Sub(state.LastWork) > time.Duration(watched.SilenceAfter) {
			s.raise(Alert{
				Code:     "ticket_silence",
				Subject:  watched.Repo,
				Expected: fmt.Sprintf("%s has issues labelled %s to work on", watched.Repo, watched.Label),
				Seen:     fmt.Sprintf("none has been leased since %s; skipped: %v", state.LastWork.Format(time.RFC3339), state.Skipped),
				Next:     "tau-run watchdog ack ticket_silence",
			})
		}
	}
	return err
}
