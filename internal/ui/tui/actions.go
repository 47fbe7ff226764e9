package tui

import (
	"cmp"
	"fmt"
	"os"
	"slices"

	tea "charm.land/bubbletea/v2"
	"github.com/tau-run/tau-run/internal/app"
	"github.com/tau-run/tau-run/internal/app/view"
	"github.com/tau-run/tau-run/internal/base/logs"
	"github.com/tau-run/tau-run/pkg/runner/engine"
	"github.com/tau-run/tau-run/pkg/runner/store"
)

// action is something that a person can do about the run that is shown.
type action struct {
	key, name string
	do        func() tea.Cmd
}

func (s *runScreen) actions() (all []action) {
	if s.shown == nil {
		return nil
	}
	r := s.shown.run.Receipt
	if len(s.shown.graph.Pending) > 0 {
		all = append(all, action{"a", "approve", s.approve}, action{"x", "reject", s.reject})
	}
	if s.shown.graph.Review.IsOpen() {
		all = append(all, action{"l", "land", s.land}, action{"v", "revise", s.revise}, action{"d", "drop", s.drop})
	}
	if view.BlockingNode(r) != "" {
		all = append(all, action{"p", "repair", s.repair})
	}
	if slices.Contains([]engine.Status{engine.Running, engine.Waiting, engine.Interrupted}, r.Status) {
		all = append(all, action{"c", "cancel", s.cancel})
	}
	return all
}

// aim binds a decision to what is on the screen. It refuses once if that has changed since the person opened the run.
func (s *runScreen) aim(verb store.Action) (request store.Request, isSeen bool) {
	pending := s.shown.graph.Pending[0]
	isSeen = slices.ContainsFunc(s.seen, func(p view.Pending) bool { return p.Binding == pending.Binding })
	if !isSeen {
		s.seen = s.shown.graph.Pending
		s.notice = asking.Render("The work has changed since you opened it. Look at it, and press the key again.")
	}
	return store.Request{Action: verb, Node: pending.Node, Binding: pending.Binding}, isSeen
}

func (s *runScreen) approve() tea.Cmd {
	request, isSeen := s.aim(store.Approve)
	if !isSeen {
		return nil
	}
	return s.decide(request)
}

func (s *runScreen) reject() tea.Cmd {
	request, isSeen := s.aim(store.Reject)
	if !isSeen {
		return nil
	}
	return s.decideWithReason("Reject, because:", request)
}

func (s *runScreen) repair() tea.Cmd {
	return s.decideWithReason("Try again, with this comment:", store.Request{Action: store.Repair})
}

func (s *runScreen) cancel() tea.Cmd {
	return s.confirm("Cancel this run for good?", func() tea.Cmd { return s.decide(store.Request{Action: store.Cancel}) })
}

func (s *runScreen) decideWithReason(label string, request store.Request) tea.Cmd {
	return s.ask(label, func(reason string) tea.Cmd {
		request.Reason = reason
		return s.decide(request)
	})
}

// decide records the decision, and has the run go on in a process of its own.
func (s *runScreen) decide(request store.Request) tea.Cmd {
	request.By = s.person
	return s.inBackground(string(request.Action)+": done", func() error {
		r, err := s.service.Decide(s.ctx, s.dir, request)
		if err == nil && r.Has(engine.ReadyToResume) {
			_, err = s.service.Detach("resume", "--", s.dir)
		}
		return err
	})
}

func (s *runScreen) drop() tea.Cmd {
	return s.ask("Drop, because:", func(reason string) tea.Cmd {
		return s.inBackground("dropped", func() error {
			_, err := s.service.Drop(s.ctx, s.dir, s.person, reason)
			return err
		})
	})
}

func (s *runScreen) revise() tea.Cmd {
	return s.ask("What should change?", func(comment string) tea.Cmd { return s.detach("revise", "--", s.dir, comment) })
}

func (s *runScreen) land() tea.Cmd {
	target := s.shown.run.Receipt.Target
	question := fmt.Sprintf("Land commit %.8s on %s?", target.Tip, oneLine(cmp.Or(target.Onto, "the branch that is checked out")))
	return s.confirm(question, func() tea.Cmd { return s.detach("land", "--", s.dir) })
}

// inBackground keeps the screen alive meanwhile. Run waits for it, so that quitting does not cut it short.
func (m *model) inBackground(done string, do func() error) tea.Cmd {
	ended := make(chan error, 1)
	m.working.Go(func() { ended <- do() })
	return func() tea.Msg {
		err := <-ended
		return update(func() tea.Cmd {
			m.notice = good.Render(done)
			m.fail(err)
			return m.refresh()
		})
	}
}

// detach starts long work, and shows what it prints.
func (m *model) detach(args ...string) tea.Cmd {
	started, err := m.service.Detach(args...)
	if err != nil {
		m.fail(err)
		return nil
	}
	return m.open(&outputScreen{model: m, verb: args[0], work: started, state: "goes on, even if you quit", place: scroller{follows: true}})
}

// outputScreen follows a command that was detached.
type outputScreen struct {
	*model
	verb, state, text string
	work              *app.Detached
	place             scroller
}

func (s *outputScreen) refresh() tea.Cmd {
	return func() tea.Msg {
		state := ""
		select {
		case exit := <-s.work.Ended:
			state = fmt.Sprint("has ended with exit code ", exit)
		default:
		}
		text, err := os.ReadFile(s.work.Log)
		return update(func() tea.Cmd {
			s.fail(err)
			s.state = cmp.Or(state, s.state)
			s.text = clean(logs.Last(string(text), logs.TailBytes))
			return nil
		})
	}
}

func (s *outputScreen) keys() []string { return []string{"j/k scroll"} }

func (s *outputScreen) key(name string) tea.Cmd {
	s.place.key(name)
	return nil
}

func (s *outputScreen) draw(height int) []string {
	return append([]string{strong.Render(s.verb) + " " + s.state, ""}, s.place.show(s.wrap(s.text), height-2)...)
}
