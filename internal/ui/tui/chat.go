package tui

import (
	"strings"

	tea "charm.land/bubbletea/v2"
)

// chatScreen is the chat, which keeps its turns while the UI is open.
type chatScreen struct {
	*model
	lines []string
	place scroller
}

func (s *chatScreen) refresh() tea.Cmd { return nil }

func (s *chatScreen) keys() []string { return []string{": ask", "j/k scroll"} }

func (s *chatScreen) key(name string) tea.Cmd {
	if name == ":" || name == "enter" {
		return s.ask("Ask:", s.send)
	}
	s.place.key(name)
	return nil
}

func (s *chatScreen) send(question string) tea.Cmd {
	s.lines = append(s.lines, "", strong.Render("> "+oneLine(question)))
	s.place.follows = true
	return func() tea.Msg {
		turn, err := s.service.Chat(s.ctx, question, "", ".")
		return update(func() tea.Cmd {
			s.fail(err)
			if err != nil {
				return nil
			}
			for _, stage := range turn.Stages() {
				s.lines = append(s.lines, dim.Render(clean(stage)))
			}
			s.lines = append(s.lines, clean(turn.Shown()))
			return nil
		})
	}
}

func (s *chatScreen) draw(height int) []string {
	head := strong.Render("Chat") + dim.Render(`  such as "why did parser fail?" or "what did last night cost?"`)
	return append([]string{head}, s.place.show(s.wrap(strings.Join(s.lines, "\n")), height-1)...)
}
