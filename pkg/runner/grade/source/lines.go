package source

import "strings"

// Line is a line of code, without the space around it.
type Line struct {
	Indent int
	Text   string
}

// Lines leaves out the lines whose indentation means nothing: blank ones, comments, and those inside a string.
// It returns nil for a file that is not code.
func Lines(name, content string) (lines []Line) {
	l := languageOf(name)
	if l == nil {
		return nil
	}
	lastLine := 0
	for _, t := range l.tokens(content) {
		if t.line > lastLine {
			text, _, _ := strings.Cut(content[t.start:], "\n")
			indent := t.start - strings.LastIndexByte(content[:t.start], '\n') - 1
			lines = append(lines, Line{indent, strings.TrimSpace(text)})
		}
		lastLine = t.line + strings.Count(t.text, "\n")
	}
	return lines
}
