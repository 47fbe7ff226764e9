package app

import (
	"context"
	"strings"
	"sync"
	"time"

	"github.com/tau-run/tau-run/internal/app/view"
	"github.com/tau-run/tau-run/internal/ask/panel"
	"github.com/tau-run/tau-run/pkg/runner"
	"github.com/tau-run/tau-run/pkg/runner/receipt"
)

// PanelReply is how a panel came out.
type PanelReply struct {
	Receipt *receipt.Receipt
	// Outcome is nil if the panel's run has not come to a verdict.
	Outcome *panel.Outcome
}

// HoldPanel holds a panel inside a run of its own, so that its verdict is journaled and signed. show hears of its progress, a line at a time.
func (s *Service) HoldPanel(ctx context.Context, plan panel.Plan, show func(string)) (reply PanelReply, err error) {
	c, err := plan.Contract(s.Runner)
	if err != nil {
		return reply, err
	}
	dir, err := s.Runner.Store.Reserve(c, nil)
	if err != nil {
		return reply, err
	}
	stop := followProgress(dir, show)
	reply.Receipt, err = s.Run(ctx, c, runner.Start{Dir: dir})
	stop()
	if err != nil {
		return reply, err
	}
	reply.Outcome, err = panel.OutcomeOf(reply.Receipt)
	return reply, err
}

// followProgress passes on what the panel's node logs. stop returns once it has passed on all.
func followProgress(dir string, show func(string)) (stop func()) {
	const every = 50 * time.Millisecond
	logs := &view.Logs{Dir: dir}
	pending := ""
	poll := func() {
		chunks, _ := logs.Poll() // There is nothing to read before the run has started.
		for _, chunk := range chunks {
			pending += chunk.Text
		}
		if end := strings.LastIndexByte(pending, '\n'); end >= 0 {
			show(pending[:end])
			pending = pending[end+1:]
		}
	}
	stopping := make(chan struct{})
	var following sync.WaitGroup
	following.Go(func() {
		defer poll()
		for {
			select {
			case <-stopping:
				return
			case <-time.After(every):
				poll()
			}
		}
	})
	return func() {
		close(stopping)
		following.Wait()
	}
}
