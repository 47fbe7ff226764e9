package said

import (
	"strings"
	"unicode"

	"github.com/tau-run/tau-run/internal/base/lazy"
)

// Verdict is what an answer says of the work that it is about.
type Verdict int

// The verdicts.
const (
	NoVerdict Verdict = iota
	Passes
	Objects
)

const (
	// A label may be a heading, with its word on a later line.
	label = `verdict[*_ ]*(?:[:=—–-]|is\b|\n)[\s*_:#` + "`" + `\p{So}\x{FE0F}]*`
	// "Fails before the fix" is no objection, so such words count only alone or in capitals.
	objectionWord = `(?:(?:revise|reject|rejected|request.changes|changes.requested|needs.(?:changes|revision|work))\b` +
		`|(?-i:FAIL|FAILED|BLOCK|BLOCKED)\b` +
		`|(?:fail|failed|block|blocked)[*_` + "`" + `]*(?:[.,;:!]| [—–-]|$))`
	sentenceStart = `(?:^|[.!] )[^\pL\n]*(?:(?:my|our|the|final|overall|review) )*`
)

var (
	objection = lazy.Regexp(`(?im)` + sentenceStart + label + objectionWord + `|` + label + objectionWord + `[*_. ]*$`)
	onlyWord  = lazy.Regexp(`(?im)^` + objectionWord)
	// A PASS is a whole line that is not listed, indented or in a code span.
	plainPass = lazy.Regexp("(?i)^(#+ )?[*_]*(final )?verdict[ *_]*:[ *_`]*PASS[ *_`.]*$")
	// mention is a verdict in a code span or in quotation marks, or the request for one.
	mention = lazy.Regexp("(?i)`verdict[^`\n]*`|[\"“]verdict[^\"”\n]*[\"”]|verdict: pass or (verdict: )?revise")
	// lastWords matches an objection that ends an answer, however it is marked up.
	lastWords = lazy.Regexp(`(?i)(?:^|\n)[^\pL\n>]*` + label + objectionWord + `\PL*\z`)
)

// Read finds an answer's own verdict. An objection counts wherever it stands, and a PASS only as the last line.
func Read(answer string) Verdict {
	answer = strings.TrimRightFunc(answer, unicode.IsSpace)
	lines := OwnLines(answer)
	own := mention.ReplaceAllString(strings.Join(lines, "\n"), "")
	switch {
	case objection.MatchString(own), lastWords.MatchString(answer):
		return Objects
	case plainPass.MatchString(lines[len(lines)-1]):
		return Passes
	}
	return NoVerdict
}

// IsObjection reports whether the value of a field named verdict is one.
func IsObjection(word string) bool { return onlyWord.MatchString(word) }
