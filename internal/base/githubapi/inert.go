package githubapi

import (
	"strings"
	"unicode/utf8"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/text"

	"github.com/tau-run/tau-run/internal/base/lazy"
)

// gap has no width, so a word with it inside reads the same to people and no longer to GitHub.
const gap = "\u200b"

var (
	// mention is an at sign that starts a word, in any form that Markdown turns into one.
	mention = lazy.Regexp(`(?i)((?:^|[^a-z0-9])@|&(?:commat|#0*64|#x0*40);)([a-z0-9&])`)
	// closing is a keyword before a reference. The reference stays a link.
	closing = lazy.Regexp(`(?i)(clo|fi|resol)((?:se[sd]?|x(?:e[sd])?|ve[sd]?)[\W_]+(?:[\w.-]+/[\w.-]+)?(?:#\d|gh-\d|https?://))`)
	// These are the same in a commit message, which has no markup.
	mentionInCommit = lazy.Regexp(`(?i)(?:^|\W)@[a-z0-9][a-z0-9-]*/?`)
	closingInCommit = lazy.Regexp(`(?i)\b((?:close[sd]?|fix(?:e[sd])?|resolve[sd]?)[\s:]+)((?:[\w.-]+/[\w.-]+)?#\d|gh-\d|https?://\S+/issues/\d)`)
)

// InertLine keeps plain text, such as a title, from mentioning people and from closing issues.
func InertLine(line string) string {
	line = mention.ReplaceAllString(line, "${1}"+gap+"${2}")
	return closing.ReplaceAllString(line, "${1}"+gap+"${2}")
}

// InertCommitMessage keeps a commit from mentioning people, and from closing an issue when it is merged.
// It adds a plain space or word, as a hidden one would trouble git's readers.
func InertCommitMessage(message string) string {
	message = closingInCommit.ReplaceAllString(message, "${1}issue ${2}")
	return mentionInCommit.ReplaceAllStringFunc(message, func(found string) string {
		// A name with a slash is nearly always a package's, such as @types/node.
		if strings.HasSuffix(found, "/") {
			return found
		}
		return strings.Replace(found, "@", "@ ", 1)
	})
}

// Inert is InertLine for Markdown. GitHub acts on nothing in code, so that stays fit to be copied.
func Inert(markdown string) string {
	var inert strings.Builder
	done := 0
	for _, code := range codeIn([]byte(markdown)) {
		inert.WriteString(InertLine(markdown[done:code.Start]))
		inert.WriteString(markdown[code.Start:code.Stop])
		done = code.Stop
	}
	inert.WriteString(InertLine(markdown[done:]))
	return inert.String()
}

// codeIn lists, in their order, the parts of a text that are shown as code.
func codeIn(source []byte) (parts []text.Segment) {
	add := func(part text.Segment) {
		if len(parts) == 0 || part.Start >= parts[len(parts)-1].Stop {
			parts = append(parts, part)
		}
	}
	root := goldmark.New(goldmark.WithExtensions(extension.Table)).Parser().Parse(text.NewReader(source))
	_ = ast.Walk(root, func(n ast.Node, entering bool) (ast.WalkStatus, error) {
		switch words, isText := n.(*ast.Text); {
		case !entering:
		case isText && n.Parent().Kind() == ast.KindCodeSpan:
			add(words.Segment)
		case n.Kind() == ast.KindCodeBlock || n.Kind() == ast.KindFencedCodeBlock:
			for i := range n.Lines().Len() {
				add(n.Lines().At(i))
			}
		}
		return ast.WalkContinue, nil
	})
	return parts
}

// Fit returns the longest start of a text that has at most so many characters once it has been prepared.
// The cut comes first, because it can turn code into text.
func Fit(whole string, most int, prepare func(string) string) (fitted string, isCut bool) {
	kept := []rune(whole)
	for length := min(len(kept), most); ; {
		fitted = prepare(string(kept[:length]))
		excess := utf8.RuneCountInString(fitted) - most
		if excess <= 0 {
			return fitted, length < len(kept)
		}
		length -= min(excess, length)
	}
}
