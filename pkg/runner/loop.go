package runner

import (
	"context"
	"errors"
	"path/filepath"
	"time"

	"github.com/tau-run/tau-run/internal/base/durable"
	"github.com/tau-run/tau-run/pkg/contract"
	"github.com/tau-run/tau-run/pkg/runner/engine"
	"github.com/tau-run/tau-run/pkg/runner/receipt"
)

const requestPoll = 100 * time.Millisecond

func (s *session) loop() {
	requests, stopping := time.Tick(requestPoll), s.working.Done()
	for {
		s.fail(s.advance())
		s.fail(s.flush())
		if len(s.inFlight)+s.searching == 0 && s.stopAudit == nil && (!s.dispatching() || !s.run.Busy()) {
			return
		}
		var wake <-chan time.Time
		if at := s.run.Wake(time.Now()); !at.IsZero() && s.dispatching() && s.run.Busy() {
			wake = time.After(time.Until(at))
		}
		select {
		case call := <-s.inbox:
			// All that has come meanwhile shares one sync.
			for s.fail(call()); len(s.inbox) > 0; {
				s.fail((<-s.inbox)())
			}
		case <-requests:
			s.serveRequests()
		case <-stopping:
			stopping = nil
		case <-wake:
		}
	}
}

// advance records every event that the engine proposes.
func (s *session) advance() error {
	for s.dispatching() {
		e, proposed := s.run.Next(time.Now())
		if !proposed {
			if s.stopAudit == nil && s.run.NeedsAudit() {
				s.startAudit()
			}
			break
		}
		if e.Type == engine.AttemptStarted {
			if err := s.checkDailyBudget(true); err != nil || s.pause != nil {
				return err
			}
		}
		if err := s.apply(e); err != nil {
			return err
		}
	}
	return nil
}

// apply records an event, and puts its effects off until it is durable.
func (s *session) apply(e engine.Event) error {
	effects, err := s.record(e)
	for _, effect := range effects {
		if effect.Dispatch != nil {
			s.dispatch(effect.Dispatch)
			continue
		}
		s.synced = append(s.synced, func() error {
			switch {
			case effect.Cancel != nil && s.inFlight[effect.Cancel] != nil:
				s.inFlight[effect.Cancel]()
			case effect.MoveBranch != "":
				return s.moveBranch()
			}
			return nil
		})
	}
	return err
}

func (s *session) flush() error {
	pending := s.synced
	s.synced = nil
	if err := s.journal.Sync(); err != nil {
		return err
	}
	for _, do := range pending {
		s.fail(do())
	}
	return nil
}

// dispatch lets an attempt make its folders during the sync. It runs nothing until that is over.
func (s *session) dispatch(a *engine.Attempt) {
	ctx, cancel := context.WithCancel(s.working)
	j := s.newJob(a)
	j.earlier = s.reusable(a)
	s.inFlight[a] = cancel
	j.recorded = make(chan struct{})
	s.synced = append(s.synced, func() error {
		s.observe(j.update(engine.Running, ""))
		close(j.recorded)
		return nil
	})
	s.chores.Go(func() {
		defer cancel()
		defer j.leave()
		result, err := j.run(ctx)
		j.closeWorkspace() // The next attempt can then have its slot.
		s.inbox <- func() error { return s.finished(j, result, err) }
	})
}

func (s *session) finished(j *job, result *engine.Result, err error) error {
	a := j.attempt
	delete(s.inFlight, a)
	defer func() {
		if s.tip.Store(s.run.Tip); j.landed {
			<-s.landing
		}
	}()
	switch {
	case a.Void && errors.Is(err, context.Canceled):
		result.Status = engine.Cancelled
	case errors.Is(err, context.Canceled):
		s.observe(j.update(engine.Interrupted, ""))
		return nil // run_interrupted accounts for it
	case err != nil:
		return err
	}
	e := a.Event(engine.AttemptFinished)
	e.Result = result
	if err := s.apply(e); err != nil {
		return err
	}
	s.synced = append(s.synced, func() error {
		if j.remote != nil && !result.Pending && !a.Void {
			_ = durable.RemoveAll(filepath.Join(s.dir, awayDir, j.remote.ID)) // or the session's end does
		}
		write := receipt.NodeReceiptWriter(s.run, s.dir, a)
		s.chores.Go(func() { _ = write() }) // the seal writes one that is missing, and reports a failure
		return receipt.WriteSkillFiles(s.run, s.dir, a)
	})
	s.research(a.Task)
	update := j.update(a.Result.Status, a.Result.Summary)
	if a.Void {
		update.Status = engine.Cancelled
	} else if questions := a.Task.Questions(); len(questions) > 0 {
		update.Status, update.Summary = engine.Waiting, questions[0].Message
	} else if a.Result.RetryAfterSeconds > 0 && a.Task.LastFailure == nil {
		update.Status, update.Summary = engine.Waiting, "rate limited for "+contract.Seconds(a.Result.RetryAfterSeconds).String()
	}
	s.observe(update)
	return receipt.WriteCourseCorrection(s.run, s.dir, a.Task)
}
