package document

import (
	"cmp"
	"fmt"
	"iter"
	"slices"
	"strings"
	"unicode"

	"github.com/agext/levenshtein"
)

// Severities of a Diagnostic.
const (
	SeverityError   = "error"
	SeverityWarning = "warning"
)

const (
	maxDiagnostics = 1000
	// maxComparisons keeps spelling help linear in a huge file full of mistakes.
	maxComparisons = 1_000_000
	excerptBytes   = 160
)

// Pos is a place in a file, counted from 1.
type Pos struct{ Line, Column int }

// Diagnostic is one mistake, where it is and what to do about it.
type Diagnostic struct {
	File       string `json:"file"`
	Line       int    `json:"line"`
	Code       string `json:"code"`
	Severity   string `json:"severity"`
	Message    string `json:"message"`
	Text       string `json:"text,omitempty"`
	Suggestion string `json:"suggestion,omitempty"`
}

func (d Diagnostic) String() string {
	s := fmt.Sprintf("%s:%d: %s: %s [%s]", d.File, d.Line, d.Severity, d.Message, d.Code)
	if d.Text != "" {
		s += fmt.Sprintf("\n  %4d | %s", d.Line, d.Text)
	}
	if d.Suggestion != "" {
		s += "\n  " + strings.ReplaceAll(d.Suggestion, "\n", "\n  ")
	}
	return s
}

// Diagnostics is a list of findings. It is an error when it has any errors.
type Diagnostics []Diagnostic

// HasErrors reports whether any finding is more than a warning.
func (ds Diagnostics) HasErrors() bool {
	return slices.ContainsFunc(ds, func(d Diagnostic) bool { return d.Severity == SeverityError })
}

// Sorted orders the findings by line, those of the file named first before the rest.
func (ds Diagnostics) Sorted(first string) Diagnostics {
	rank := func(d Diagnostic) string {
		if d.File == first {
			return ""
		}
		return d.File
	}
	return slices.SortedStableFunc(slices.Values(ds), func(a, b Diagnostic) int {
		return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(a.Line, b.Line))
	})
}

func (ds Diagnostics) Error() string {
	lines := make([]string, len(ds))
	for i, d := range ds {
		lines[i] = d.String()
	}
	return strings.Join(lines, "\n")
}

// Error records a mistake that makes the document unusable.
func (d *Document) Error(at Pos, code, message, suggestion string) {
	switch {
	case len(d.Diagnostics) < maxDiagnostics:
		d.report(SeverityError, at, code, message, suggestion)
	case len(d.Diagnostics) == maxDiagnostics:
		d.report(SeverityError, at, "too_many_mistakes", "there are more mistakes than these",
			"Fix the ones listed and validate again.")
	}
}

// Warn records something that is probably not what the author meant.
func (d *Document) Warn(at Pos, code, message, suggestion string) {
	if len(d.Diagnostics) < maxDiagnostics {
		d.report(SeverityWarning, at, code, message, suggestion)
	}
}

func (d *Document) report(severity string, at Pos, code, message, suggestion string) {
	found := Diagnostic{
		File:       d.Path,
		Line:       max(at.Line, 1),
		Code:       code,
		Severity:   severity,
		Message:    message,
		Text:       d.excerpt(at),
		Suggestion: suggestion,
	}
	if !slices.Contains(d.Diagnostics, found) {
		d.Diagnostics = append(d.Diagnostics, found)
	}
}

// excerpt is the line at a position or, in a minified file, the part around it.
func (d *Document) excerpt(at Pos) string {
	line := d.line(at.Line)
	if len(line) > excerptBytes {
		start := min(max(at.Column-excerptBytes/4, 0), len(line)-excerptBytes)
		line = line[start : start+excerptBytes]
	}
	return strings.TrimSpace(strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, strings.ToValidUTF8(string(line), "")))
}

// Suggest offers the known name closest to a misspelt one, or else says otherwise.
func (d *Document) Suggest(given string, known iter.Seq[string], otherwise string) string {
	given = strings.ToLower(given)
	best := ""
	bestDistance := min(max(len(given)/3, 1), 3) + 1
	if len(given) >= 4 {
		bestDistance = max(bestDistance, 3) // Two swapped letters are two edits.
	}
	for name := range known {
		d.compared++
		if d.compared > maxComparisons || len(given) > excerptBytes {
			break
		}
		distance := levenshtein.Distance(given, strings.ToLower(name), nil)
		if distance < bestDistance || distance == bestDistance && name < best {
			best = name
			bestDistance = distance
		}
	}
	if best == "" {
		return otherwise
	}
	return fmt.Sprintf("Did you mean %q?", best)
}

// OneOf suggests the closest of a few choices, or lists them.
func (d *Document) OneOf(given string, choices []string) string {
	return d.Suggest(given, slices.Values(choices), "Use one of: "+strings.Join(choices, ", ")+".")
}
