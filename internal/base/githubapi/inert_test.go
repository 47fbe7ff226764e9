package githubapi

import (
	"strings"
	"testing"
	"unicode/utf8"
)

func TestInertTextPingsAndClosesNothing(t *testing.T) {
	// A bar stands for the gap.
	for _, marked := range []string{
		"@|octocat and (@|acme/team), _@|one_, \\@|two, &#64;|three",
		"Fi|xes #12, clo|sed: acme/app#3, **Resol|ves** GH-4, fi|x https://github.com/acme/app/issues/5",
		"Write to me@example.com about #12, which fixes nothing.",
		"`@Override` and\n\n```java\n@Test // Fixes #12\n```\n\n    @indented\n\nbut @|after",
		"An open ` tick, @|name\n\nand its ` twin",
		"<div>\n`@|raw`\n</div>",
	} {
		want := strings.ReplaceAll(marked, "|", gap)
		if got := Inert(strings.ReplaceAll(marked, "|", "")); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestACutExposesNoMention(t *testing.T) {
	fitted, isCut := Fit("é @a `@name and more`", 14, Inert)
	if utf8.RuneCountInString(fitted) > 14 || !isCut || strings.Contains(fitted, "@n") {
		t.Errorf("got %q", fitted)
	}
}
