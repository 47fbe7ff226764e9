package runner

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/tau-run/tau-run/internal/base/document"
	"github.com/tau-run/tau-run/internal/base/durable"
	"github.com/tau-run/tau-run/internal/base/problem"
	"github.com/tau-run/tau-run/pkg/runner/engine"
	"github.com/tau-run/tau-run/pkg/runner/receipt"
)

// What a person can ask of a run.
const (
	Approve    = "approve"
	Reject     = "reject"
	Repair     = "repair"
	Cancel     = "cancel"
	ChangeGoal = "change_goal"
)

// requestsDir is where a request waits for the process that is running the run.
const requestsDir = "requests"

const answerPatience = time.Minute

// Request is a person's decision about a run.
type Request struct {
	// ID makes it count once, however often it is made.
	ID        string            `json:"id"`
	Action    string            `json:"action"`
	Node      string            `json:"node,omitempty"`
	By        string            `json:"by,omitempty"`
	Reason    string            `json:"reason,omitempty"`
	Binding   string            `json:"binding,omitempty"`
	Successor *engine.Successor `json:"successor,omitempty"`
}

type answer struct{ Refusal *problem.Problem }

// refuseOwnRun stops a node from deciding about its own run by simply running tau-run.
func refuseOwnRun(run *engine.Run) error {
	if os.Getenv("TAU_RUN_ID") != run.ID {
		return nil
	}
	return problem.New(problem.Invalid, "self_approval", "leave it to a person", "a node cannot steer the run that it is part of")
}

// Steer records a request, through the process that is running the run if there is one.
func (r *Runner) Steer(ctx context.Context, dir string, request Request) (*receipt.Receipt, error) {
	_, run, err := Inspect(dir)
	if err == nil {
		err = refuseOwnRun(run)
	}
	if err != nil {
		return nil, err
	}
	request.ID = cmp.Or(request.ID, rand.Text())
	path := filepath.Join(dir, requestsDir, request.ID)
	defer os.Remove(path + ".answer")
	defer os.Remove(path + ".json")
	for asked, giveUp := false, time.Now().Add(answerPatience); ; asked = true {
		var answered answer
		if text, err := os.ReadFile(path + ".answer"); err == nil && document.UnmarshalJSON(text, &answered) == nil {
			if answered.Refusal != nil {
				answered.Refusal.Exit = problem.Invalid
				return nil, answered.Refusal
			}
			if request.Action != Cancel && request.Action != ChangeGoal {
				seen, _, err := Inspect(dir)
				return seen, err
			}
		}
		f, err := r.open(dir, 20*time.Millisecond)
		if err == nil {
			defer f.close()
			return r.steerStopped(ctx, f, request)
		}
		if problem.Of(err).Code != RunActive || time.Now().After(giveUp) || ctx.Err() != nil {
			return nil, cmp.Or(ctx.Err(), err)
		}
		if !asked {
			if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), durable.WriteJSON(path+".json", request)); err != nil {
				return nil, err
			}
		}
	}
}

func (r *Runner) steerStopped(ctx context.Context, f *folder, request Request) (*receipt.Receipt, error) {
	s := r.newSession(f, f.run.Contract)
	died, err := f.recover()
	if err != nil {
		return nil, err
	}
	// The runner may have died between accepting a commit and moving the branch, and after a cancel nothing else would.
	hasTarget := s.openTarget(ctx) == nil
	if died && hasTarget {
		_ = s.moveBranch()
	}
	refusal := s.grant(request)
	if refusal == nil && hasTarget && f.journal.Sync() == nil {
		_ = s.moveBranch() // A resume does it again, and says what is wrong.
		s.releaseBase()
	}
	if refusal != nil && !died {
		return nil, refusal
	}
	if s.contract.HasQueue() && f.journal.Sync() == nil {
		s.recallAll()
		s.plugins.Close()
	}
	sealed, err := f.seal()
	if refusal != nil {
		return nil, refusal
	}
	return sealed, err
}

func (s *session) serveRequests() {
	dir := filepath.Join(s.dir, requestsDir)
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		id, isRequest := strings.CutSuffix(entry.Name(), ".json")
		var request Request
		text, _ := document.ReadFile(filepath.Join(dir, entry.Name()))
		if !isRequest || document.UnmarshalJSON(text, &request) != nil || os.Remove(filepath.Join(dir, entry.Name())) != nil {
			continue
		}
		refusal := s.grant(request)
		if refusal == nil && s.stopAudit != nil {
			s.stopAudit()
		}
		s.synced = append(s.synced, func() error { return durable.WriteJSON(filepath.Join(dir, id+".answer"), answer{refusal}) })
	}
}

// grant turns a request into an event, or says why it cannot be one.
func (s *session) grant(request Request) *problem.Problem {
	if s.run.HasSeen(request.ID) {
		return nil
	}
	decision := &engine.Decision{Approved: request.Action == Approve, By: request.By, Reason: s.mask.String(request.Reason)}
	e := engine.Event{Node: request.Node, Decision: decision, Successor: request.Successor, RequestID: request.ID, KeepsCheckpoints: request.Action == Repair, Type: map[string]string{
		Approve: engine.GateDecided, Reject: engine.GateDecided, Repair: engine.NodeRepaired, Cancel: engine.RunCancelled, ChangeGoal: engine.GoalChanged,
	}[request.Action]}
	status := receipt.Command(s.run, s.dir, "status")
	if e.Type == engine.GateDecided {
		if refusal := s.aimDecision(&e, request); refusal != nil {
			return refusal
		}
	}
	if err := s.apply(e); err != nil {
		return problem.New(problem.Invalid, "request_refused", status, "cannot %s: %v", strings.ReplaceAll(request.Action, "_", " "), err)
	}
	return nil
}

// aimDecision points an approval or a rejection at the one gate, or the one change, that it can be meant for.
func (s *session) aimDecision(e *engine.Event, request Request) *problem.Problem {
	type subject struct {
		eventType, node, binding string
		item                     *int
	}
	var open []subject
	for _, t := range s.run.Asking() {
		open = append(open, subject{engine.ChangeDecided, t.Node.ID, s.run.ChangeBinding(t), t.Item})
	}
	for _, gate := range s.run.Gates() {
		open = append(open, subject{engine.GateDecided, gate.ID, s.run.Binding(gate), nil})
	}
	open = slices.DeleteFunc(open, func(waiting subject) bool { return waiting.node != cmp.Or(request.Node, waiting.node) })
	if len(open) == 0 {
		return problem.New(problem.Invalid, "no_gate_waiting", receipt.Command(s.run, s.dir, "status"),
			"%s is waiting for a decision", strings.TrimSpace("no gate "+request.Node))
	}
	if len(open) > 1 {
		return problem.New(problem.Invalid, "gate_ambiguous", receipt.Command(s.run, s.dir, request.Action, "--node", open[0].node),
			"%d gates are waiting, such as %s and %s", len(open), open[0].node, open[1].node)
	}
	e.Type, e.Node, e.Item = open[0].eventType, open[0].node, open[0].item
	e.Decision.Tip, e.Decision.Binding = s.run.Tip, cmp.Or(request.Binding, open[0].binding)
	return nil
}
