package runner

import (
	"cmp"
	"context"
	"crypto/rand"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/tau-run/tau-run/internal/base/problem"
	"github.com/tau-run/tau-run/pkg/runner/engine"
	"github.com/tau-run/tau-run/pkg/runner/receipt"
	"github.com/tau-run/tau-run/pkg/runner/store"
)

const (
	answerPatience = time.Minute
	// openPatience is how long each try to take the run's lock waits.
	openPatience = 20 * time.Millisecond
)

var eventOf = map[store.Action]engine.EventType{
	store.Approve:    engine.GateDecided,
	store.Reject:     engine.GateDecided,
	store.Repair:     engine.NodeRepaired,
	store.Cancel:     engine.RunCancelled,
	store.ChangeGoal: engine.GoalChanged,
}

// refuseOwnRun stops a node from deciding about its own run by simply running tau-run.
func (r *Runner) refuseOwnRun(run *engine.Run) error {
	if r.machine.Getenv("TAU_RUN_ID") != run.ID {
		return nil
	}
	return problem.New(problem.Invalid, "self_approval", "leave it to a person", "a node cannot steer the run that it is part of")
}

// Steer records a request, through the process that is running the run if there is one.
func (r *Runner) Steer(ctx context.Context, dir string, request store.Request) (*receipt.Receipt, error) {
	_, run, err := store.Read(dir)
	if err != nil {
		return nil, err
	}
	if err := r.refuseOwnRun(run); err != nil {
		return nil, err
	}
	request.ID = cmp.Or(request.ID, rand.Text())
	defer request.Withdraw(dir)
	post := sync.OnceValue(func() error { return request.Post(dir) })
	// After these the writer stops, and the receipt to give is its last.
	endsRun := request.Action == store.Cancel || request.Action == store.ChangeGoal
	for giveUp := time.Now().Add(answerPatience); ; {
		answer := request.Answer(dir)
		if answer != nil && answer.Refusal != nil {
			answer.Refusal.Exit = problem.Invalid
			return nil, answer.Refusal
		}
		if answer != nil && !endsRun {
			seen, _, err := store.Read(dir)
			return seen, err
		}
		f, err := r.Store.Open(dir, openPatience)
		if err == nil {
			defer f.Close()
			return r.steerStopped(ctx, f, request)
		}
		if problem.Of(err).Code != store.Active || time.Now().After(giveUp) || ctx.Err() != nil {
			return nil, cmp.Or(ctx.Err(), err)
		}
		if err := post(); err != nil {
			return nil, err
		}
	}
}

func (r *Runner) steerStopped(ctx context.Context, f *store.Folder, request store.Request) (*receipt.Receipt, error) {
	s := r.newSession(f, f.Run.Contract)
	defer s.site.Plugins.Close()
	died, err := r.recover(f)
	if err != nil {
		return nil, err
	}
	refusal := s.grant(request)
	if refusal != nil && !died {
		return nil, refusal
	}
	if err := f.Sync(); err != nil {
		return nil, err
	}
	// The runner may also have died between accepting a commit and moving the branch, and after a cancel nothing else would.
	if s.site.OpenRepo(ctx) == nil {
		_ = s.branch.move() // A resume does it again, and says what is wrong.
		s.branch.releaseBase()
	}
	s.recallAll()
	sealed, err := f.Seal()
	if refusal != nil {
		return nil, refusal
	}
	return sealed, err
}

func (s *session) serveRequests() {
	for _, request := range s.folder.TakeRequests() {
		refusal := s.grant(request)
		if refusal == nil && s.stopAudit != nil {
			s.stopAudit()
		}
		s.afterSync = append(s.afterSync, func() error { return s.folder.Reply(request, store.Answer{Refusal: refusal}) })
	}
}

// grant turns a request into an event, or says why it cannot be one.
func (s *session) grant(request store.Request) *problem.Problem {
	run := s.folder.Run
	if run.HasSeen(request.ID) {
		return nil
	}
	e := engine.Event{
		Type: eventOf[request.Action],
		Node: request.Node,
		Decision: &engine.Decision{
			Approved: request.Action == store.Approve,
			By:       request.By,
			Reason:   s.site.Mask.String(request.Reason),
		},
		Successor:        request.Successor,
		RequestID:        request.ID,
		KeepsCheckpoints: request.Action == store.Repair,
	}
	if e.Type == engine.GateDecided {
		if refusal := aimDecision(s.folder, &e, request); refusal != nil {
			return refusal
		}
	}
	if err := s.apply(e); err != nil {
		verb := strings.ReplaceAll(string(request.Action), "_", " ")
		return problem.New(problem.Invalid, "request_refused", receipt.Command(run, s.folder.Dir, "status"), "cannot %s: %v", verb, err)
	}
	s.branch.tip.Store(run.Tip)
	return nil
}

// openDecision is a gate, or a change, that waits for a person.
type openDecision struct {
	event         engine.EventType
	node, binding string
	item          *int
}

// aimDecision points an approval or a rejection at the one gate, or the one change, that it can be meant for.
func aimDecision(f *store.Folder, e *engine.Event, request store.Request) *problem.Problem {
	run := f.Run
	var open []openDecision
	for _, t := range run.Asking() {
		open = append(open, openDecision{engine.ChangeDecided, t.Node.ID, run.ChangeBinding(t), t.Item})
	}
	for _, gate := range run.Gates() {
		open = append(open, openDecision{engine.GateDecided, gate.ID, run.Binding(gate), nil})
	}
	open = slices.DeleteFunc(open, func(d openDecision) bool { return request.Node != "" && d.node != request.Node })
	if len(open) == 0 {
		subject := strings.TrimSpace("no gate " + request.Node)
		return problem.New(problem.Invalid, "no_gate_waiting", receipt.Command(run, f.Dir, "status"), "%s is waiting for a decision", subject)
	}
	if len(open) > 1 {
		next := receipt.Command(run, f.Dir, string(request.Action), "--node", open[0].node)
		return problem.New(problem.Invalid, "gate_ambiguous", next, "%d gates are waiting, such as %s and %s", len(open), open[0].node, open[1].node)
	}
	e.Type = open[0].event
	e.Node = open[0].node
	e.Item = open[0].item
	e.Decision.Tip = run.Tip
	e.Decision.Binding = cmp.Or(request.Binding, open[0].binding)
	return nil
}
