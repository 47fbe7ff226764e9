package agent

import (
	"fmt"
	"io"
	"math"
	"strings"
)

// mostShownLines bounds each result and edit in the log. The raw events have the rest.
const mostShownLines = 30

// Show is what an event adds to the log that a person reads. Its values are paths, of which only those with text count.
type Show struct {
	Message []string `json:"message"`
	Piece   []string `json:"piece" doc:"A part of a message, which the next one continues."`
	Tool    []string `json:"tool" doc:"Its name, and what it is used on."`
	Removed []string `json:"removed"`
	Added   []string `json:"added"`
	Result  []string `json:"result"`
}

// page writes the log. It cuts only between lines, so that no secret is cut in two before it is masked.
type page struct {
	io.Writer
	inLine bool
}

func (e event) prose(paths []string) string {
	var texts []string
	for _, value := range e.values(paths...) {
		if text, _ := value.(string); text != "" {
			texts = append(texts, text)
		}
	}
	return strings.Join(texts, " ")
}

func (p *page) show(s Show, e event) {
	if piece := e.prose(s.Piece); piece != "" {
		fmt.Fprint(p, piece)
		p.inLine = !strings.HasSuffix(piece, "\n")
	}
	p.lines("", e.prose(s.Message), math.MaxInt)
	p.lines("$ ", e.prose(s.Tool), mostShownLines)
	p.lines("  - ", e.prose(s.Removed), mostShownLines)
	p.lines("  + ", e.prose(s.Added), mostShownLines)
	p.lines("  | ", e.prose(s.Result), mostShownLines)
}

func (p *page) lines(mark, text string, most int) {
	if strings.TrimSpace(text) == "" {
		return
	}
	if p.inLine {
		fmt.Fprintln(p)
		p.inLine = false
	}
	lines := strings.Split(strings.TrimRight(text, "\r\n"), "\n")
	var shown strings.Builder
	for _, line := range lines[:min(len(lines), most)] {
		shown.WriteString(mark + line + "\n")
	}
	if len(lines) > most {
		fmt.Fprintf(&shown, "%s(%d more lines)\n", mark, len(lines)-most)
	}
	fmt.Fprint(p, shown.String())
}
