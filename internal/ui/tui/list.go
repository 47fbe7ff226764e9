package tui

import (
	"cmp"
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"
	"github.com/tau-run/tau-run/internal/app/view"
	"github.com/tau-run/tau-run/pkg/runner/engine"
	"github.com/tau-run/tau-run/watchdog"
)

// needs is in the order in which the filter goes through them.
var needs = []struct {
	need   view.Need
	word   string
	status engine.Status
}{
	{view.ToDecide, "to decide", engine.Waiting},
	{view.Failed, "failed", engine.Blocked},
	{view.NotRun, "not run", engine.Pending},
	{view.ToReview, "to review", engine.Pass},
	{view.Running, "running", engine.Running},
	{view.Opinions, "asked", engine.Pending},
	{view.Passed, "passed", engine.Pass},
	{view.Landed, "landed", engine.Pending},
	{view.Dropped, "dropped", engine.Pending},
}

// entry is a line of the list: a run, or else a card's heading or its offer of more.
type entry struct {
	card   *view.Card
	row    *view.Row
	isMore bool
}

func (e entry) id() string {
	if e.row != nil {
		return e.card.Key + " " + e.row.Name + " " + e.row.Label
	}
	return fmt.Sprint(e.card.Key, e.isMore)
}

// listScreen is the batches and the runs, by what they need.
type listScreen struct {
	*model
	rows   *view.Rows
	filter view.Filter

	board   *view.Board
	alerts  int
	entries []entry
	// chosen is an index of entries, and first that of the top line. page is how many are in sight.
	chosen, first, page int
}

func (s *listScreen) refresh() tea.Cmd {
	filter := s.filter
	filter.Cards = math.MaxInt
	return func() tea.Msg {
		board, err := s.rows.Board(filter, 100*time.Millisecond)
		alerts, _ := s.service.Watchdog().Alerts() // The watchdog reports its own files.
		return update(func() tea.Cmd {
			s.fail(err)
			s.alerts = len(slices.DeleteFunc(alerts, func(a watchdog.Alert) bool { return !a.AcknowledgedAt.IsZero() }))
			s.take(board)
			if filter.Words != s.filter.Words || filter.Need != s.filter.Need || !slices.Equal(filter.Open, s.filter.Open) {
				return s.model.refresh()
			}
			return nil
		})
	}
}

// take keeps the same entry chosen, wherever it has moved to.
func (s *listScreen) take(board *view.Board) {
	was := ""
	if len(s.entries) > 0 {
		was = s.entries[s.chosen].id()
	}
	s.board = board
	s.entries = nil
	for _, card := range board.Cards {
		s.entries = append(s.entries, entry{card: card})
		for i := range card.Rows {
			s.entries = append(s.entries, entry{card: card, row: &card.Rows[i]})
		}
		if card.More > 0 {
			s.entries = append(s.entries, entry{card: card, isMore: true})
		}
	}
	s.chosen = slices.IndexFunc(s.entries, func(e entry) bool { return e.id() == was })
	if s.chosen < 0 {
		s.chosen = max(min(1, len(s.entries)-1), 0)
	}
}

func (s *listScreen) keys() []string {
	keys := []string{"j/k move", "enter open", "/ search", "f filter"}
	if len(s.entries) > 0 && s.entries[s.chosen].card.Land != "" {
		keys = append(keys, "L land batch")
	}
	return append(keys, ": chat")
}

func (s *listScreen) key(name string) tea.Cmd {
	switch name {
	case "/":
		s.prompt = &prompt{label: "Search:", text: s.filter.Words, changed: s.search, done: s.search}
		return nil
	case "esc":
		s.filter.Need = ""
		return s.search("")
	case "f":
		s.filter.Need = s.nextNeed()
		return s.model.refresh()
	}
	if len(s.entries) == 0 {
		return nil
	}
	switch chosen := s.entries[s.chosen]; {
	case name == "L" && chosen.card.Land != "":
		return s.landBatch(chosen.card)
	case name != "enter":
		s.chosen = min(max(s.chosen+step(name, s.page, len(s.entries)), 0), len(s.entries)-1)
	case chosen.row == nil:
		return s.toggle(chosen.card.Key)
	case chosen.row.Name != "":
		return s.openRun(chosen.row.Name)
	}
	return nil
}

func (s *listScreen) search(words string) tea.Cmd {
	s.filter.Words = words
	return s.model.refresh()
}

// nextNeed goes through those that some run has, and then back to none.
func (s *listScreen) nextNeed() view.Need {
	isPast := s.filter.Need == ""
	for _, each := range needs {
		if isPast && s.board != nil && s.board.Counts[each.need] > 0 {
			return each.need
		}
		isPast = isPast || each.need == s.filter.Need
	}
	return ""
}

func (s *listScreen) toggle(key string) tea.Cmd {
	others := slices.DeleteFunc(slices.Clone(s.filter.Open), func(open string) bool { return open == key })
	if len(others) == len(s.filter.Open) {
		others = append(others, key)
	}
	s.filter.Open = others
	return s.model.refresh()
}

// landBatch names the runs, so that one that passes while the person answers is not landed unseen.
func (s *listScreen) landBatch(card *view.Card) tea.Cmd {
	runs := card.ToLand
	return s.confirm(fmt.Sprintf("Land the %d changes of %s?", len(runs), oneLine(card.Batch)), func() tea.Cmd {
		return s.detach(append([]string{"land", "--"}, runs...)...)
	})
}

func tally(counts map[view.Need]int) string {
	var parts []string
	for _, each := range needs {
		if counts[each.need] > 0 {
			parts = append(parts, styleOf(each.status).Render(fmt.Sprint(counts[each.need], " ", each.word)))
		}
	}
	return strings.Join(parts, ", ")
}

func (s *listScreen) heading() string {
	text := strong.Render("tau-run") + "  "
	if s.alerts > 0 {
		text += bad.Render(fmt.Sprintf("alerts: %d", s.alerts)) + "  "
	}
	if s.filter.Words != "" || s.filter.Need != "" {
		text += asking.Render(fmt.Sprintf("[%s]", oneLine(string(s.filter.Need)+" "+s.filter.Words))) + "  "
	}
	if s.board == nil || s.board.Unread > 0 {
		text += dim.Render("reading…") + "  "
	}
	if s.board != nil {
		text += tally(s.board.Counts)
	}
	return text
}

func (s *listScreen) draw(height int) []string {
	const aroundList = 5
	lines := []string{s.heading(), ""}
	if len(s.entries) == 0 {
		return append(lines, dim.Render("  No runs."))
	}
	s.page = max(height-aroundList, 1)
	s.first = min(max(min(s.first, len(s.entries)-s.page), s.chosen-s.page+1, 0), s.chosen)
	for i := s.first; i < s.first+s.page; i++ {
		switch {
		case i >= len(s.entries):
			lines = append(lines, "")
		case i == s.chosen:
			lines = append(lines, strong.Render("› ")+s.entries[i].line())
		default:
			lines = append(lines, "  "+s.entries[i].line())
		}
	}
	lines = append(lines, dim.Render(strings.Repeat("─", s.width)))
	if row := s.entries[s.chosen].row; row != nil {
		lines = append(lines, dim.Render(oneLine(row.Name)), oneLine(row.Note))
	}
	return lines
}

func (e entry) line() string {
	if e.isMore {
		return dim.Render(fmt.Sprintf("  … %d more", e.card.More))
	}
	if e.row == nil {
		repo := strings.TrimPrefix(filepath.Base(e.card.Repo), ".")
		return strong.Render(cmp.Or(oneLine(repo+" "+e.card.Title), "No repository")) + "  " + tally(e.card.Counts)
	}
	text := oneLine(strings.Join(slices.Concat([]string{e.row.Label}, e.row.Values, []string{cmp.Or(e.row.Goal, e.row.DagID)}), " "))
	for _, each := range needs {
		if each.need == e.row.Need {
			text = styleOf(each.status).Render(fmt.Sprintf("%-10s", each.word)) + " " + text
		}
	}
	return "  " + text
}
