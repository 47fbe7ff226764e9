package githubapi

import (
	"strings"
	"testing"
	"unicode/utf8"
)

func TestInertTextPingsAndClosesAndPingsNothing(t *testing.T) {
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

func TestACommitMessageClosesNothing(t *testing.T) {
	for message, want := range map[string]string{
		"Fixes #12, closes: acme/app#3":                    "Fixes issue #12, closes: issue acme/app#3",
		"resolved https://github.com/a/b/issues/4":         "resolved issue https://github.com/a/b/issues/4",
		"@ann, tell (@bob) of a@b.example and @types/node": "@ ann, tell (@ bob) of a@b.example and @types/node",
		"Fix https://example.com links in prefix #12":      "Fix https://example.com links in prefix #12",
	} {
		if got := InertCommitMessage(message); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func FuzzInert(f *testing.F) {
	f.Add("@a fixes #1 `@b`\n\n```\n@c\n```\n| a |\n|---|\n| `x\\|@d` |\n", 20)
	f.Fuzz(func(t *testing.T, text string, most int) {
		inert := Inert(text)
		if strings.ReplaceAll(inert, gap, "") != strings.ReplaceAll(text, gap, "") {
			t.Fatalf("it reads otherwise now: %q", inert)
		}
		if line := InertLine(text); mention.MatchString(line) || closing.MatchString(line) {
			t.Fatalf("this still acts: %q", line)
		}
		if fitted, _ := Fit(text, max(most, 0), Inert); utf8.RuneCountInString(fitted) > max(most, 0) {
			t.Fatalf("this is too long: %q", fitted)
		}
	})
}
