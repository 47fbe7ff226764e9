package said

import (
	"encoding/json"
	"strings"
	"unicode"

	"github.com/tau-run/tau-run/internal/base/lazy"
)

// Verdict is what an answer says of the work that it is about.
type Verdict int

// The verdicts. A later one outweighs an earlier.
const (
	NoVerdict Verdict = iota
	Passes
	Objects
)

const (
	// symbols are such as a tick or a cross.
	symbols = `\p{So}\x{FE0F}`
	// A label may be a heading, with its word on a later line.
	label = `verdict[*_ ]*(?:[:=—–-]|is\b|\n)[\s*_:#"'“‘(<\[` + "`" + symbols + `]*`

	plainObjection = `revise|reject|rejected|request.changes|requires.changes|do.not.(?:merge|ship)` +
		`|(?:changes|revisions?).(?:requested|required|needed)` +
		`|needs.(?:more.)?(?:changes|fixes|improvement|revision|work)` +
		`|not.(?:approved|accepted|acceptable|ready|passed)`
	// "Fails before the fix" is no objection, so such words count only alone or in capitals.
	otherObjection = `FAIL|FAILED|FAILURE|BLOCK|BLOCKED|DENIED|DECLINED|NO.GO`
	objectionWord  = `(?:(?:` + plainObjection + `)\b` +
		`|(?-i:` + otherObjection + `)\b` +
		`|(?:` + otherObjection + `)[*_"'”’)>\]` + "`" + `]*(?:[.,;:!]| [—–-]|$))`

	// One more word may say what the verdict is on, as in "Security verdict".
	sentenceStart = `(?:^|[.!] )[^\pL\n]*(?:(?:my|our|the|final|overall|review) )*(?:\pL+ )?`
)

var (
	objection     = lazy.Regexp(`(?im)` + sentenceStart + label + objectionWord + `|` + label + objectionWord + `[*_. ]*$`)
	objectingWord = lazy.Regexp(`(?im)^` + objectionWord)
	passingWord   = lazy.Regexp(`(?i)^(pass(ed)?|approved?|accept(ed)?|lgtm|ok)$`)
	// A PASS ends the answer on a line that is not listed, indented or in a code span. Its label may be the heading above it.
	plainPass = lazy.Regexp(`(?i)(^|\n)(#+ )?([` + symbols + `]+ )?[*_]*(final )?verdict[ *_]*(:|:?[ *_]*\n+)` +
		"[ *_`" + symbols + "]*PASS[ *_`." + symbols + `]*\z`)
	// mention only looks like a verdict.
	mention = lazy.Regexp(`(?i)` + strings.Join([]string{
		"`verdict[^`\n]*`",
		`["“]verdict[^"”\n]*["”]`,
		`(earlier|previous|prior|initial) (review )?verdict`,
		`verdict: pass or (verdict: )?revise`,
		`(changes|revisions?) (requested|required|needed)[*_]*:[*_]* none`,
	}, "|"))
	// lastWords matches an objection that ends an answer, however it is marked up.
	lastWords = lazy.Regexp(`(?i)(?:^|\n)[^\pL\n>]*` + label + objectionWord + `\PL*\z`)
)

// Read finds an answer's own verdict. An objection counts wherever it stands, and a PASS only as the last line.
func Read(answer string) Verdict {
	answer = strings.TrimRightFunc(answer, unicode.IsSpace)
	lines, unclosed := ownLines(answer)
	own := strings.Join(lines, "\n")
	var value any
	_ = json.Unmarshal([]byte(Unfence(answer)), &value) // Most answers are prose.
	switch {
	// A code block that is never closed may have been opened by mistake, so it hides no objection.
	case objection.MatchString(mention.ReplaceAllString(own+"\n"+unclosed, "")), lastWords.MatchString(answer):
		return Objects
	case plainPass.MatchString(own):
		return Passes
	}
	return ReadValue(value)
}

// ReadValue finds the verdict of an answer that is JSON, in its field of that name. A string by itself must be one of our own two words.
func ReadValue(answer any) Verdict {
	if answer == "PASS" || answer == "REVISE" {
		return ReadWord(answer)
	}
	verdict := NoVerdict
	for _, value := range VerdictFields(answer) {
		verdict = max(verdict, ReadWord(value))
	}
	return verdict
}

// VerdictFields returns the values of the fields named verdict in an object, and in the objects in it. Those in lists are about their items.
func VerdictFields(object any) (values []any) {
	fields, _ := object.(map[string]any)
	for name, value := range fields {
		if strings.EqualFold(name, "verdict") {
			values = append(values, value)
		} else {
			values = append(values, VerdictFields(value)...)
		}
	}
	return values
}

// ReadWord reads a value that is meant as a verdict.
func ReadWord(value any) Verdict {
	word, _ := value.(string)
	switch {
	case objectingWord.MatchString(word):
		return Objects
	case passingWord.MatchString(word):
		return Passes
	}
	return NoVerdict
}
