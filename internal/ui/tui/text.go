package tui

import (
	"slices"
	"strings"

	"charm.land/lipgloss/v2"
	"github.com/tau-run/tau-run/internal/app/view"
	"github.com/tau-run/tau-run/internal/base/logs"
	"github.com/tau-run/tau-run/pkg/runner/engine"
)

// Bubble Tea takes the colours out under NO_COLOR, so each meaning has a mark or a word too.
var (
	strong = lipgloss.NewStyle().Bold(true)
	dim    = lipgloss.NewStyle().Faint(true)
	good   = lipgloss.NewStyle().Foreground(lipgloss.Green)
	bad    = lipgloss.NewStyle().Foreground(lipgloss.Red)
	asking = lipgloss.NewStyle().Foreground(lipgloss.Yellow)
	busy   = lipgloss.NewStyle().Foreground(lipgloss.Cyan)
)

// clean is what all text from a run goes through, so that none can drive the terminal.
func clean(text string) string { return strings.ReplaceAll(logs.Plain(text), "\t", "    ") }

func oneLine(text string) string { return strings.Join(strings.Fields(clean(text)), " ") }

func styleOf(status engine.Status) lipgloss.Style {
	switch status {
	case engine.Pass:
		return good
	case engine.Running:
		return busy
	case engine.Waiting, engine.Interrupted, engine.Revise:
		return asking
	case engine.Pending, engine.Skipped, engine.Cancelled, view.Superseded:
		return dim
	}
	return bad
}

// scroller is a place in some lines.
type scroller struct {
	first, height, count int
	// follows keeps it at the end.
	follows bool
}

func (s *scroller) show(lines []string, height int) []string {
	s.height = max(height, 0)
	s.count = len(lines)
	last := max(s.count-s.height, 0)
	if s.follows || s.first > last {
		s.first = last
	}
	return slices.Clone(lines[s.first:min(s.first+s.height, s.count)])
}

// step returns how far a key moves through count things, of which page are in sight.
func step(key string, page, count int) int {
	return map[string]int{
		"j": 1, "down": 1, "k": -1, "up": -1,
		"space": page, "pgdown": page, "b": -page, "pgup": -page,
		"G": count, "end": count, "g": -count, "home": -count,
	}[key]
}

func (s *scroller) key(name string) {
	if by := step(name, s.height-1, s.count); by != 0 {
		last := max(s.count-s.height, 0)
		s.first = min(max(s.first+by, 0), last)
		s.follows = by > 0 && s.first == last
	}
}
