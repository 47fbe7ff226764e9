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
	// A code block may open on the line of a list item.
	fence      = lazy.Regexp(`^\s*(?:[-*+] +|\d+[.)] +)?` + "(`{3,}|~{3,})[^`]*$")
	blockQuote = lazy.Regexp(`^\s*>`)
	wholeBlock = lazy.Regexp("(?s)^```\\w*\n(.*)\n```$")
)

// Unfence returns what is inside an answer that is one code block.
func Unfence(answer string) string { return wholeBlock.ReplaceAllString(answer, "$1") }

// OwnLines returns the lines of an answer, with those in a quote or a code block blank.
func OwnLines(answer string) []string {
	lines, _ := ownLines(answer)
	return lines
}

// ownLines also returns the text of a last code block that is never closed.
func ownLines(answer string) (lines []string, unclosed string) {
	lines = strings.Split(lineEnds.Replace(answer), "\n")
	opened := ""
	var block []string
	for i, line := range lines {
		mark := fence.FindStringSubmatch(line)
		if opened != "" || mark != nil || blockQuote.MatchString(line) {
			lines[i] = ""
		}
		switch {
		case opened == "" && mark != nil:
			opened = mark[1]
		case opened == "":
		case mark != nil && strings.HasPrefix(mark[1], opened) && strings.TrimSpace(line) == mark[1]:
			opened = ""
			block = nil
		default:
			block = append(block, line)
		}
	}
	return lines, strings.Join(block, "\n")
}
