package runner

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tau-run/tau-run/internal/base/document"
	"github.com/tau-run/tau-run/internal/base/git"
	"github.com/tau-run/tau-run/internal/base/problem"
	"github.com/tau-run/tau-run/internal/base/secret"
	"github.com/tau-run/tau-run/pkg/contract"
	"github.com/tau-run/tau-run/pkg/runner/budget"
	"github.com/tau-run/tau-run/pkg/runner/confine"
	"github.com/tau-run/tau-run/pkg/runner/engine"
	"github.com/tau-run/tau-run/pkg/runner/guard"
	"github.com/tau-run/tau-run/pkg/runner/host"
	"github.com/tau-run/tau-run/pkg/runner/receipt"
	"github.com/tau-run/tau-run/pkg/runner/workspace"
)

// session is one process's turn at a run. One goroutine, in drive, owns the
// engine and the journal; attempts run beside it and send it functions to call.
type session struct {
	*Runner
	*folder

	// Attempts read these. They are fixed once drive has started.
	contract *contract.Contract
	repo     *git.Repo
	target   *workspace.Target
	// contractDir is a copy of the contract's folder, if that lies in the checkout.
	contractDir string
	machine     func() *confine.Machine
	heldOutOnce sync.Once
	heldOut     []string
	snapshot    *engine.Snapshot
	// origin is the commit that the run started from.
	origin, branch string
	// parent is the run whose accepted work may be reused.
	parent *engine.Run
	// landing is held by a locked node from grading until its result is recorded. tip is then the run's.
	landing chan struct{}
	tip     atomic.Value
	grading chan struct{}
	// mask hides more than certain, whose values may not be committed.
	mask, certain      secret.Masker
	plugins            *host.Host
	environ            []string
	serial             atomic.Int64
	spareFolders       chan string
	goal, targetFields map[string]any
	inbox              chan func() error
	beforeGrading      func(context.Context)
	batch              *Batch

	working  context.Context
	stopWork context.CancelFunc
	inFlight map[*engine.Attempt]context.CancelFunc
	// stopAudit is set while the audit is in flight.
	stopAudit context.CancelFunc
	searching int
	// chores are the attempts, and the clearing up and writing after each, which no other attempt waits for.
	chores sync.WaitGroup
	// synced holds what must wait until the events so far are durable.
	synced []func() error
	shared map[*engine.Node]*dependencies
	// admitted has the attempts whose commits this session has added to the repository.
	admitted map[*engine.Attempt]bool
	ledger   budget.Ledger
	// pause stops dispatch; failure also ends what is running.
	pause   *engine.Alert
	failure error
}

func (r *Runner) newSession(f *folder, c *contract.Contract) *session {
	s := &session{
		Runner: r, folder: f, contract: c, environ: inheritable(), ledger: budget.Ledger{Dir: r.Home.Path("spend")},
		target: &workspace.Target{}, admitted: map[*engine.Attempt]bool{},
		spareFolders: make(chan string, 8), goal: contract.Fields(c.Goal), targetFields: contract.Fields(c.Target),
		landing: make(chan struct{}, 1), grading: make(chan struct{}, runtime.NumCPU()),
		inbox: make(chan func() error, 64), inFlight: map[*engine.Attempt]context.CancelFunc{}, shared: map[*engine.Node]*dependencies{},
	}
	s.machine = sync.OnceValue(func() *confine.Machine { return confine.Survey(s.environ) })
	s.setMasks(nil)
	s.plugins = host.New(r.Plugins(), f.key+"/", s.mask.String)
	return s
}

// setMasks masks the secrets of the environment and of the nodes, and those among more NAME=value pairs.
func (s *session) setMasks(more []string) {
	c := s.contract
	pairs := append(os.Environ(), more...)
	for _, n := range c.Nodes {
		for name, value := range n.Env {
			pairs = append(pairs, name+"="+document.ExpandEnv(value, os.Getenv))
		}
	}
	s.mask = secret.FromEnvironment(pairs, c.Secrets, slices.Concat(c.Bound.EnvNames, s.Settings.EnvNames))
	s.certain = secret.FromEnvironment(pairs, c.Secrets, nil)
}

// drive runs the run until nothing more can happen without a person, and seals it.
func (s *session) drive(ctx context.Context) (*receipt.Receipt, error) {
	s.snapshot = s.run.Snapshot
	if s.run.Target != nil {
		s.origin, s.branch = s.run.Target.Commit, s.run.Target.Branch
	}
	s.tip.Store(s.run.Tip)
	s.working, s.stopWork = context.WithCancel(ctx)
	defer s.stopWork()
	s.fail(s.prepare(ctx))
	s.loop()
	s.chores.Wait()
	recalled := s.contract.HasQueue() && s.recallAll()
	s.plugins.Close()
	s.fail(s.removeTemp())
	s.releaseBase()

	var sealed *receipt.Receipt
	var err error
	if s.run.Status() == engine.Running || s.failure != nil {
		if ctx.Err() != nil || s.failure != nil {
			s.pause = nil
		}
		err = s.note(engine.Event{Type: engine.RunInterrupted, Alert: s.pause, Recalled: recalled})
	}
	if err == nil && s.snapshot != nil {
		alert, unknown := s.breach(context.WithoutCancel(ctx))
		err = s.note(engine.Event{Type: engine.RunStopped, Clean: alert == nil && unknown == nil})
	}
	if err == nil {
		sealed, err = s.seal()
	}
	if s.fail(err); s.failure == nil {
		return sealed, nil
	}
	p := *problem.Of(s.failure)
	if p.Exit == problem.Broken {
		p.Next = "fix that, then: " + receipt.Command(s.run, s.dir, "resume")
	}
	return nil, &p
}

func (s *session) prepare(ctx context.Context) error {
	now := time.Now()
	_ = os.Chtimes(s.lock.Path(), now, now) // it only decides which run is "last"
	notice := s.openParent()
	if s.run.Target != nil && s.run.Target.Dirty {
		notice = "uncommitted edits in " + s.run.Target.Path + " are left out"
	} else if s.contract.Target.AllowedPaths != nil && s.repo == nil && s.snapshot == nil {
		notice = "allowed_paths cannot be checked: the contract is in no git work tree"
	}
	s.observe(Update{RunID: s.run.ID, Status: engine.Running, Summary: notice})
	if err := errors.Join(s.journal.Sync(), os.MkdirAll(s.temp(noDeps), 0o700), s.ownTemp(), os.MkdirAll(s.workDir(), 0o700), s.writeRegistry()); err != nil {
		return err
	}
	if err := s.holdBase(ctx); err != nil {
		return err
	}
	if err := s.moveBranch(); err != nil {
		return err
	}
	if err := s.openWorkspaces(ctx); err != nil {
		return err
	}
	// Later on, the run's own nodes may have made the work tree dirty.
	if alert := guard.Admit(s.contract, func() bool { return len(s.run.History) > 0 || s.isClean(ctx) }); alert != nil {
		return s.apply(engine.Event{Type: engine.RunHalted, Alert: alert})
	}
	for _, t := range s.run.Owing() {
		s.research(t)
	}
	return nil
}

// workDir is where nodes run without a worktree.
func (s *session) workDir() string {
	switch b := s.contract.Bound; {
	case b.RunDir != "":
		return b.RunDir
	case b.Loose:
		return filepath.Join(s.dir, "work")
	case s.contract.Target.Path != "":
		return s.temp()
	default:
		return b.Dir
	}
}

func (s *session) fail(err error) {
	if err != nil && s.failure == nil {
		s.failure = err
		s.stopWork()
	}
}

func (s *session) dispatching() bool { return s.working.Err() == nil && s.pause == nil }
