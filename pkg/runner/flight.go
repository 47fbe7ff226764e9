package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/tau-run/tau-run/pkg/contract"
	"github.com/tau-run/tau-run/pkg/executor"
	"github.com/tau-run/tau-run/pkg/runner/attempt"
	"github.com/tau-run/tau-run/pkg/runner/budget"
	"github.com/tau-run/tau-run/pkg/runner/engine"
	"github.com/tau-run/tau-run/pkg/runner/fleet"
	"github.com/tau-run/tau-run/pkg/runner/receipt"
)

// flight is the session's side of one attempt that is running.
type flight struct {
	session *session
	attempt *engine.Attempt
	// runID and name are copies, for the attempt's goroutine.
	runID, name string
	row         *engine.Row
	started     time.Time
	meter       budget.Meter
	// holdsTip is set once the attempt has the branch's turn.
	holdsTip bool
}

// dispatch lets an attempt make its folders during the sync. It runs nothing until that is over.
func (s *session) dispatch(a *engine.Attempt) {
	run := s.folder.Run
	n := a.Task.Node.OnSeat(a.Fallback)
	f := &flight{session: s, attempt: a, runID: run.ID, row: run.Row, name: a.Task.Name(), started: time.Now()}
	f.meter = budget.Meter{
		Price:  s.runner.Settings.Resolve(n.Executor, n.Seat).Price,
		Before: run.UsedBefore(a),
		Capped: s.site.Contract.Limits.MaxCostUSD > 0 || s.caps.Caps(),
	}
	spec := s.specs.of(a)
	spec.Earlier = s.specs.earlier(a)
	recorded := make(chan struct{})
	s.onceSynced(func() {
		f.observe(engine.Running, seatNote(a))
		close(recorded)
	})
	snapshot := run.Snapshot
	loop := attempt.Loop{
		Recorded:      recorded,
		Progress:      func(message string) { f.observe(engine.Running, message) },
		Usage:         f.reportUsage,
		Checkpoint:    f.saveCheckpoint,
		BeforeGrading: func(ctx context.Context) func() { return s.awaitGrading(ctx, spec.Away != nil) },
		Tip:           s.branch.currentTip,
		HoldTip:       f.holdTip,
		Breach:        func(ctx context.Context) (*engine.Alert, error) { return checkout{s.site}.breach(ctx, snapshot) },
	}
	ctx, cancel := context.WithCancel(s.working)
	s.inFlight[a] = cancel
	s.chores.Go(func() {
		defer cancel()
		made := attempt.New(s.site, spec, loop)
		defer made.Close()
		result, err := made.Run(ctx)
		s.calls <- func() error { return f.finish(result, err) }
	})
}

func seatNote(a *engine.Attempt) string {
	if a.Fallback == "" {
		return ""
	}
	return "on the fallback seat " + a.Fallback
}

func (s *session) awaitGrading(ctx context.Context, fromWorker bool) (done func()) {
	if s.beforeGrading != nil {
		s.beforeGrading(ctx)
	}
	if !fromWorker {
		return func() {}
	}
	s.graders <- struct{}{}
	return func() { <-s.graders }
}

func (f *flight) observe(status engine.Status, summary string) {
	f.session.runner.observe(Update{
		RunID:   f.runID,
		Row:     f.row,
		Task:    f.name,
		Attempt: f.attempt.Number,
		Status:  status,
		Summary: summary,
		Elapsed: time.Since(f.started),
	})
}

func (f *flight) holdTip(ctx context.Context) error {
	err := f.session.branch.takeTurn(ctx)
	f.holdsTip = err == nil
	return err
}

// reportUsage prices the attempt's running total, and sends it to be recorded.
func (f *flight) reportUsage(said executor.Usage, isFinal bool) error {
	if usage := f.meter.Read(said, isFinal); usage != nil {
		f.session.calls <- func() error { return f.recordUsage(usage, isFinal) }
	}
	return f.meter.Refusal()
}

func (f *flight) recordUsage(usage *engine.Usage, isFinal bool) error {
	s := f.session
	if more := usage.Cost() - f.attempt.Usage.Cost(); more > 0 {
		if err := s.caps.Add(f.runID, more); err != nil {
			return err
		}
		alert, err := s.caps.Passed()
		if err != nil {
			return err
		}
		s.pause = cmp.Or(alert, s.pause)
		// Work that is done may as well be graded. Work that goes on would go on spending.
		if alert != nil && !isFinal {
			s.stopWork()
		}
	}
	e := f.attempt.Event(engine.UsageReported)
	e.Usage = usage
	return s.apply(e)
}

func (f *flight) saveCheckpoint(ctx context.Context, state []byte) error {
	s := f.session
	saved := make(chan struct{})
	s.calls <- func() error {
		e := f.attempt.Event(engine.CheckpointSaved)
		e.Checkpoint = state
		s.onceSynced(func() { close(saved) })
		return s.apply(e)
	}
	select {
	case <-saved:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (f *flight) finish(result *engine.Result, err error) error {
	s := f.session
	a := f.attempt
	delete(s.inFlight, a)
	defer s.branch.endTurn(f.holdsTip)
	switch {
	case a.Void && errors.Is(err, context.Canceled):
		result.Status = engine.Cancelled
	case errors.Is(err, context.Canceled):
		f.observe(engine.Interrupted, "")
		return nil // The event run_interrupted accounts for it.
	case err != nil:
		return err
	}
	e := a.Event(engine.AttemptFinished)
	e.Result = result
	if err := s.apply(e); err != nil {
		return err
	}
	s.afterSync = append(s.afterSync, f.writeDerived)
	f.observe(outcomeOf(a))
	if err := receipt.WriteCourseCorrection(s.folder.Run, s.folder.Dir, a.Task); err != nil {
		return err
	}
	return s.search(a.Task, 0)
}

func (f *flight) writeDerived() error {
	s := f.session
	a := f.attempt
	run := s.folder.Run
	if a.Sent != nil && !a.Result.Pending && !a.Void {
		s.specs.courier.Forget(fleet.ID(run, a.Sent))
	}
	write := receipt.NodeReceiptWriter(run, s.folder.Dir, a)
	s.chores.Go(func() { _ = write() }) // The seal writes one that is missing, and reports a failure.
	return receipt.WriteSkillFiles(run, s.folder.Dir, a)
}

// outcomeOf is what an observer is told of an attempt that has ended.
func outcomeOf(a *engine.Attempt) (engine.Status, string) {
	switch questions := a.Task.Questions(); {
	case a.Void:
		return engine.Cancelled, a.Result.Summary
	case len(questions) > 0:
		return engine.Waiting, questions[0].Message
	case a.Result.RetryAfterSeconds > 0 && a.Result.Status != engine.Pass && !a.Task.WaitsUntil().IsZero():
		wait := contract.Seconds(a.Result.RetryAfterSeconds).Round(time.Millisecond)
		if a.Result.Code == engine.ProviderUnavailable {
			return engine.Waiting, fmt.Sprintf("its provider is unavailable, and is tried again in %s: %s", wait, a.Result.Summary)
		}
		return engine.Waiting, "rate limited for " + wait.String()
	}
	return a.Result.Status, a.Result.Summary
}
