// Package said handles what a model has said: it quotes that in a prompt, and reads the verdict in it.
package said

import (
	"strings"

	"github.com/tau-run/tau-run/internal/base/lazy"
)

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n", "\u2028", "\n", "\u2029", "\n", "\u0085", "\n")

// Quote marks every line, so that no text can pass for a heading of the prompt, or for another speaker.
func Quote(text string) string {
	if strings.TrimSpace(text) == "" {
		return ""
	}
	return "> " + strings.ReplaceAll(lineEnds.Replace(text), "\n", "\n> ")
}

var (
	fence      = lazy.Regexp("^\\s*(`{3,}|~{3,})[^`]*$")
	blockQuote = lazy.Regexp(`^\s*>`)
)

// OwnLines returns the lines of an answer, with those in a quote or a code block blank.
func OwnLines(answer string) []string {
	lines := strings.Split(lineEnds.Replace(answer), "\n")
	opened := ""
	for i, line := range lines {
		mark := fence.FindStringSubmatch(line)
		if opened != "" || mark != nil || blockQuote.MatchString(line) {
			lines[i] = ""
		}
		switch {
		case mark == nil:
		case opened == "":
			opened = mark[1]
		case strings.HasPrefix(mark[1], opened) && strings.TrimSpace(line) == mark[1]:
			opened = ""
		}
	}
	return lines
}
