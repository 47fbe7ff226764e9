package runner

import (
	"cmp"
	"context"
	"runtime"
	"sync"
	"time"

	"github.com/tau-run/tau-run/internal/base/problem"
	"github.com/tau-run/tau-run/pkg/contract"
	"github.com/tau-run/tau-run/pkg/runner/attempt"
	"github.com/tau-run/tau-run/pkg/runner/budget"
	"github.com/tau-run/tau-run/pkg/runner/engine"
	"github.com/tau-run/tau-run/pkg/runner/guard"
	"github.com/tau-run/tau-run/pkg/runner/receipt"
	"github.com/tau-run/tau-run/pkg/runner/store"
)

const requestPoll = 100 * time.Millisecond

// session is one process's turn at a run. One goroutine, in drive, owns the engine and the journal.
// Attempts run beside it, and send it functions to call.
type session struct {
	runner *Runner
	folder *store.Folder
	site   *attempt.Site
	branch *branch
	specs  *specs
	caps   budget.Shared

	// calls has what other goroutines want done on the session's own.
	calls chan func() error
	// afterSync holds what must wait until the events so far are durable.
	afterSync []func() error

	working  context.Context
	stopWork context.CancelFunc
	inFlight map[*engine.Attempt]context.CancelFunc
	// stopAudit is set while the audit is in flight.
	stopAudit context.CancelFunc
	searches  int
	// chores are the attempts, and the clearing up and writing after each, which no other attempt waits for.
	chores sync.WaitGroup
	// graders bounds the grading of what comes back from workers, many at once, to this machine's cores.
	graders       chan struct{}
	beforeGrading func(context.Context)

	// pause stops dispatch. failure also ends what is running.
	pause   *engine.Alert
	failure error
}

func (r *Runner) newSession(f *store.Folder, c *contract.Contract) *session {
	site := attempt.NewSite(r.machine, c, f.Dir, f.Temp)
	return &session{
		runner:   r,
		folder:   f,
		site:     site,
		branch:   newBranch(site, f),
		specs:    newSpecs(site, f, r.Carrier),
		caps:     budget.Shared{Daily: budget.NewDaily(r.Home, r.Settings)},
		calls:    make(chan func() error, 64),
		inFlight: map[*engine.Attempt]context.CancelFunc{},
		graders:  make(chan struct{}, runtime.NumCPU()),
	}
}

// drive runs the run until nothing more can happen without a person, and seals it.
func (s *session) drive(ctx context.Context) (*receipt.Receipt, error) {
	s.working, s.stopWork = context.WithCancel(ctx)
	defer s.stopWork()
	// The first use of a key builds tables, which need not hold up the seal. The seal reports a failure.
	s.chores.Go(func() { _, _ = s.runner.Store.SigningKey() })
	s.fail(s.prepare(ctx))
	s.loop()
	s.chores.Wait()
	recalled := s.recallAll()
	s.site.Plugins.Close()
	s.fail(s.folder.Temp.Remove())
	s.branch.releaseBase()

	sealed, err := s.signOff(ctx, recalled)
	s.fail(err)
	if s.failure == nil {
		return sealed, nil
	}
	p := *problem.Of(s.failure)
	if p.Exit == problem.Broken {
		p.Next = "fix that, then: " + receipt.Command(s.folder.Run, s.folder.Dir, "resume")
	}
	return nil, &p
}

func (s *session) prepare(ctx context.Context) error {
	run := s.folder.Run
	if run.InBatch() {
		s.caps.Batch = budget.NewBatch(s.runner.Home, run.Row.Batch)
	}
	if run.Target != nil {
		s.site.Origin = run.Target.Commit
		s.site.Branch = run.Target.Branch
	}
	s.branch.tip.Store(run.Tip)
	s.folder.Touch()
	notice := s.specs.openParent(s.runner.Store)
	s.runner.observe(Update{RunID: run.ID, Status: engine.Running, Summary: cmp.Or(s.warning(), notice)})
	for _, step := range []func() error{
		s.folder.Sync,
		s.site.MakeFolders,
		func() error { return s.branch.holdBase(ctx) },
		s.branch.move,
		func() error { return s.site.PrepareWorkspaces(ctx) },
	} {
		if err := step(); err != nil {
			return err
		}
	}
	// Later on, the run's own nodes may have made the work tree dirty.
	isClean := func() bool { return len(run.History) > 0 || checkout{s.site}.isClean(ctx) }
	if alert := guard.Admit(s.site.Contract, s.runner.Environ, isClean); alert != nil {
		return s.apply(engine.Event{Type: engine.RunHalted, Alert: alert})
	}
	for _, t := range run.Owing() {
		s.fail(s.search(t, 0))
	}
	return nil
}

// warning says in what way the run does less than its author may think, or returns "".
func (s *session) warning() string {
	run := s.folder.Run
	switch {
	case run.Target != nil && run.Target.Dirty:
		return "uncommitted edits in " + run.Target.Path + " are left out"
	case s.site.Contract.Target.AllowedPaths != nil && s.site.Repo == nil && run.Snapshot == nil:
		return "allowed_paths cannot be checked: the contract is in no git work tree"
	}
	return ""
}

func (s *session) loop() {
	run := s.folder.Run
	requests := time.Tick(requestPoll)
	stopping := s.working.Done()
	for {
		s.fail(s.advance())
		s.fail(s.flush())
		hasMore := s.dispatching() && run.Busy()
		if len(s.inFlight)+s.searches == 0 && s.stopAudit == nil && !hasMore {
			return
		}
		var wake <-chan time.Time
		if at := run.Wake(time.Now()); !at.IsZero() && hasMore {
			wake = time.After(time.Until(at))
		}
		select {
		case call := <-s.calls:
			s.fail(call())
			// All that has come meanwhile shares one sync.
			for len(s.calls) > 0 {
				s.fail((<-s.calls)())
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
func (s *session) advance() (err error) {
	for s.dispatching() {
		e, proposed := s.folder.Run.Next(time.Now())
		if !proposed {
			if s.stopAudit == nil && s.folder.Run.NeedsAudit() {
				s.startAudit()
			}
			return nil
		}
		if e.Type == engine.AttemptStarted {
			s.pause, err = s.caps.Reached()
			if err != nil || s.pause != nil {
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
	effects, err := s.folder.Record(e)
	for _, effect := range effects {
		switch {
		case effect.Dispatch != nil:
			s.dispatch(effect.Dispatch)
		case effect.Cancel != nil:
			s.onceSynced(func() { s.callOff(effect.Cancel) })
		case effect.MoveBranch != "":
			s.afterSync = append(s.afterSync, s.branch.move)
		}
	}
	return err
}

func (s *session) onceSynced(do func()) {
	s.afterSync = append(s.afterSync, func() error {
		do()
		return nil
	})
}

func (s *session) callOff(a *engine.Attempt) {
	if cancel := s.inFlight[a]; cancel != nil {
		cancel()
	}
}

func (s *session) flush() error {
	pending := s.afterSync
	s.afterSync = nil
	if err := s.folder.Sync(); err != nil {
		return err
	}
	for _, do := range pending {
		s.fail(do())
	}
	return nil
}

// recallAll ends the run's attempts on workers, and reports whether it has.
func (s *session) recallAll() bool {
	if !s.site.Contract.HasQueue() {
		return false
	}
	err := s.specs.courier.RecallAll(s.folder.Run)
	if err != nil {
		summary := "a worker may go on until its timeout: " + s.site.Mask.String(err.Error())
		s.runner.observe(Update{RunID: s.folder.Run.ID, Status: engine.Running, Summary: summary})
	}
	return err == nil
}

func (s *session) signOff(ctx context.Context, recalled bool) (*receipt.Receipt, error) {
	run := s.folder.Run
	if run.Status() == engine.Running || s.failure != nil {
		interrupted := engine.Event{Type: engine.RunInterrupted, Recalled: recalled}
		if ctx.Err() == nil && s.failure == nil {
			interrupted.Alert = s.pause
		}
		if err := s.folder.Note(interrupted); err != nil {
			return nil, err
		}
	}
	if run.Snapshot != nil {
		breach, unknown := checkout{s.site}.breach(context.WithoutCancel(ctx), run.Snapshot)
		if err := s.folder.Note(engine.Event{Type: engine.RunStopped, Clean: breach == nil && unknown == nil}); err != nil {
			return nil, err
		}
	}
	return s.folder.Seal()
}

func (s *session) fail(err error) {
	if err != nil && s.failure == nil {
		s.failure = err
		s.stopWork()
	}
}

func (s *session) dispatching() bool { return s.working.Err() == nil && s.pause == nil }
