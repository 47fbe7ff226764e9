// Package tui is the morning's review in a terminal.
package tui

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"
	"github.com/tau-run/tau-run/internal/app"
	"github.com/tau-run/tau-run/internal/app/view"
	"github.com/tau-run/tau-run/internal/base/problem"
)

const refreshEvery = 500 * time.Millisecond

// screen is one of the things that fill the terminal.
type screen interface {
	// refresh reads in the background, and gives an update. It may return nil.
	refresh() tea.Cmd
	key(name string) tea.Cmd
	// draw returns at most height lines.
	draw(height int) []string
	// keys says what can be pressed now.
	keys() []string
}

// update is a change to the model, made on the goroutine that draws it.
type update func() tea.Cmd

// model is the whole UI.
type model struct {
	ctx     context.Context
	service *app.Service
	// person is who decisions are by.
	person string

	width, height int
	// stack has the screen that is shown last.
	stack []screen
	chat  *chatScreen
	// prompt is nil unless something is being typed. notice stays until the next key.
	prompt *prompt
	notice string
	// reading is the screen whose refresh is under way, or nil.
	reading screen
	working sync.WaitGroup
}

// Run returns when the person quits. What they have started goes on.
func Run(ctx context.Context, service *app.Service, person string) error {
	m := &model{ctx: ctx, service: service, person: person, width: 80, height: 24}
	m.chat = &chatScreen{model: m}
	m.stack = []screen{&listScreen{model: m, rows: &view.Rows{Store: service.Runner.Store}}}
	_, err := tea.NewProgram(m, tea.WithContext(ctx)).Run()
	m.working.Wait()
	return cmp.Or(ctx.Err(), err)
}

func (m *model) top() screen { return m.stack[len(m.stack)-1] }

func (m *model) open(s screen) tea.Cmd {
	m.stack = append(m.stack, s)
	return m.refresh()
}

// refresh has one read under way at a time, so that a slow disk does not pile them up.
func (m *model) refresh() tea.Cmd {
	shown := m.top()
	if m.reading == shown {
		return nil
	}
	read := shown.refresh()
	if read == nil {
		return nil
	}
	m.reading = shown
	return func() tea.Msg {
		apply := read().(update)
		return update(func() tea.Cmd {
			if m.reading == shown {
				m.reading = nil
			}
			return apply()
		})
	}
}

func (m *model) tick() tea.Cmd {
	return tea.Tick(refreshEvery, func(time.Time) tea.Msg {
		return update(func() tea.Cmd { return tea.Batch(m.refresh(), m.tick()) })
	})
}

// Init implements tea.Model.
func (m *model) Init() tea.Cmd { return tea.Batch(m.refresh(), m.tick()) }

// Update implements tea.Model.
func (m *model) Update(message tea.Msg) (tea.Model, tea.Cmd) {
	switch message := message.(type) {
	case update:
		return m, message()
	case tea.WindowSizeMsg:
		m.width = message.Width
		m.height = message.Height
	case tea.PasteMsg:
		// Pasted text is never taken for keys.
		if m.prompt != nil {
			return m, m.prompt.add(message.Content)
		}
	case tea.KeyPressMsg:
		return m, m.press(message)
	}
	return m, nil
}

func (m *model) press(key tea.KeyPressMsg) tea.Cmd {
	m.notice = ""
	name := key.String()
	switch {
	case name == "ctrl+c":
		return tea.Quit
	case m.prompt != nil:
		return m.typeInto(m.prompt, name, key.Text)
	case name == "q":
		return tea.Quit
	case name == "esc" && len(m.stack) > 1:
		m.stack = m.stack[:len(m.stack)-1]
		return m.refresh()
	case name == ":" && m.top() != m.chat:
		return tea.Batch(m.open(m.chat), m.chat.key(name))
	}
	return m.top().key(name)
}

func (m *model) fail(err error) {
	if err != nil {
		m.notice = bad.Render(oneLine(problem.Of(err).Message))
	}
}

// View implements tea.Model.
func (m *model) View() tea.View {
	foot := m.foot()
	room := max(m.height-len(foot), 1)
	lines := m.top().draw(room)
	lines = lines[:min(len(lines), room)]
	lines = slices.Concat(lines, make([]string, room-len(lines)), foot)
	for i, line := range lines {
		lines[i] = ansi.Truncate(line, m.width, "…")
	}
	view := tea.NewView(strings.Join(lines, "\n"))
	view.AltScreen = true
	return view
}

func (m *model) foot() (lines []string) {
	if m.notice != "" {
		lines = m.wrap(m.notice)
		lines = lines[:min(len(lines), 3)]
	}
	if m.prompt != nil {
		return append(lines, m.prompt.draw(m.width)...)
	}
	keys := m.top().keys()
	if len(m.stack) > 1 {
		keys = append(keys, "esc back")
	}
	row := ""
	for _, key := range append(keys, "q quit") {
		name, what, _ := strings.Cut(key, " ")
		entry := strong.Render(name) + " " + dim.Render(what) + "  "
		if ansi.StringWidth(row+entry) > m.width+2 {
			lines = append(lines, strings.TrimRight(row, " "))
			row = ""
		}
		row += entry
	}
	return append(lines, strings.TrimRight(row, " "))
}

func (m *model) wrap(text string) []string {
	return strings.Split(ansi.Wrap(text, max(m.width, 10), ""), "\n")
}
