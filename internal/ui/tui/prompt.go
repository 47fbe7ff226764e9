package tui

import (
	"strings"
	"unicode/utf8"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"
	"github.com/tau-run/tau-run/internal/base/logs"
)

// prompt is a line that is being typed. Bubbles has one, but its clipboard package would search PATH at each start of tau-run.
type prompt struct {
	label, text string
	// isYesOrNo is set for a question that one key answers.
	isYesOrNo bool
	// changed, if set, hears of each edit. done gets the text at Enter.
	changed, done func(text string) tea.Cmd
}

func (m *model) ask(label string, done func(text string) tea.Cmd) tea.Cmd {
	m.prompt = &prompt{label: label, done: done}
	return nil
}

func (m *model) confirm(question string, yes func() tea.Cmd) tea.Cmd {
	m.prompt = &prompt{label: question + " (y/n)", isYesOrNo: true, done: func(string) tea.Cmd { return yes() }}
	return nil
}

func (m *model) typeInto(p *prompt, key, text string) tea.Cmd {
	switch {
	case p.isYesOrNo && key == "y", !p.isYesOrNo && key == "enter":
		m.prompt = nil
		return p.done(p.text)
	case p.isYesOrNo, key == "esc":
		m.prompt = nil
		return p.set("")
	case key == "backspace":
		_, size := utf8.DecodeLastRuneInString(p.text)
		return p.set(p.text[:len(p.text)-size])
	case key == "ctrl+w":
		return p.set(p.text[:strings.LastIndexByte(strings.TrimRight(p.text, " "), ' ')+1])
	case key == "ctrl+u":
		return p.set("")
	}
	return p.add(text)
}

func (p *prompt) add(text string) tea.Cmd {
	return p.set(p.text + logs.Printable(strings.NewReplacer("\r", " ", "\n", " ", "\t", " ").Replace(text)))
}

func (p *prompt) set(text string) tea.Cmd {
	p.text = text
	if p.changed == nil {
		return nil
	}
	return p.changed(text)
}

// draw shows the end of a long text.
func (p *prompt) draw(width int) []string {
	const mostLines = 4
	lines := strings.Split(ansi.Hardwrap(strong.Render(p.label)+" "+p.text+"█", max(width, 10), true), "\n")
	return lines[max(len(lines)-mostLines, 0):]
}
