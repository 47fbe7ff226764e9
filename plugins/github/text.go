package github

import (
	"strings"

	"github.com/tau-run/tau-run/internal/base/githubapi"
)

// GitHub takes a title of 256 characters, and a body of 65,536. The rest is room for what is added.
const mostInTitle, mostInBody = 250, 65_000

func unchanged(text string) string { return text }

func fitTitle(title string, isQuoted bool) string {
	prepare := unchanged
	if isQuoted {
		prepare = githubapi.InertLine
	}
	fitted, isCut := githubapi.Fit(strings.Join(strings.Fields(title), " "), mostInTitle, prepare)
	if isCut {
		return fitted + " ..."
	}
	return fitted
}

func fitBody(body string, isQuoted bool) string {
	prepare := unchanged
	if isQuoted {
		prepare = githubapi.Inert
	}
	fitted, isCut := githubapi.Fit(strings.TrimSpace(body), mostInBody, prepare)
	if isCut {
		// At the end, the note could be inside a code block.
		return "_This has been cut to fit GitHub's limit._\n\n" + fitted
	}
	return fitted
}
