package stack

import (
	"iter"
	"strings"
)

// codeLine is a line without the space around it.
type codeLine struct {
	indent int
	text   string
}

// codeLines leaves out blank lines and comments, whose indentation means nothing.
func codeLines(text string) iter.Seq[codeLine] {
	return func(yield func(codeLine) bool) {
		for line := range strings.Lines(text) {
			code := strings.TrimSpace(line)
			if code == "" || strings.HasPrefix(code, "#") || strings.HasPrefix(code, "//") {
				continue
			}
			if !yield(codeLine{len(line) - len(strings.TrimLeft(line, " \t")), code}) {
				return
			}
		}
	}
}
