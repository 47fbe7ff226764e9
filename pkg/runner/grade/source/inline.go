package source

import (
	"path"
	"slices"
	"strings"

	"github.com/tau-run/tau-run/internal/base/lazy"
)

// InlineKind says what a piece of test code in a code file is.
type InlineKind int

// The kinds of inline test code.
const (
	// Function is a test function, such as one of Rust's with #[test].
	Function InlineKind = iota
	// Example is a doc test.
	Example
	// Support is anything else that is built only for tests.
	Support
	// Import cannot change what a test expects.
	Import
)

// Inline is a piece of test code in a code file.
type Inline struct {
	Kind InlineKind
	// Name is the function's, or that of what an example documents.
	Name string

	// text is the same however the piece is laid out or commented.
	text       string
	start, end int
}

// InlineTests finds the test code in a code file.
func InlineTests(name, content string) []Inline {
	switch path.Ext(name) {
	case ".rs":
		return append(rustItems(languageOf(name).tokens(content), false), rustExamples(content)...)
	case ".py":
		return pythonExamples(content)
	}
	return nil
}

// EditedInline returns the test code of a file's old content that its new content does not have as it was.
func EditedInline(name, oldContent, newContent string) (edited []Inline) {
	kept := map[string]int{}
	for _, piece := range InlineTests(name, newContent) {
		kept[piece.text]++
	}
	for _, piece := range InlineTests(name, oldContent) {
		kept[piece.text]--
		if kept[piece.text] < 0 && piece.Kind != Import {
			edited = append(edited, piece)
		}
	}
	return edited
}

var (
	testAttribute = lazy.Regexp(`# \[ (\w+ :: )*(test|rstest|test_case|quickcheck|proptest) `)
	onlyInTests   = lazy.Regexp(`# \[ cfg \( (all \( ([^()]* , )?)?test `)
)

// rustItems goes through a list of items. inTests is set inside a module that only tests have.
func rustItems(tokens []token, inTests bool) (found []Inline) {
	for start := 0; start < len(tokens); {
		body := start
		for body+1 < len(tokens) && tokens[body].text == "#" && tokens[body+1].text == "[" {
			body = closing(tokens, body+1) + 1
		}
		open, end := rustItemEnd(tokens, body)
		item := tokens[start : end+1]
		attributes := joined(tokens[start:min(body, end+1)])
		head := tokens[min(body, open):open]
		piece := Inline{
			Kind:  Support,
			text:  withoutTrailingCommas(joined(item)),
			start: item[0].start,
			end:   item[len(item)-1].end(),
		}
		isTestCode := inTests || onlyInTests.MatchString(attributes)
		has := func(keyword string) int {
			return slices.IndexFunc(head, func(t token) bool { return t.text == keyword })
		}
		switch function := has("fn"); {
		case testAttribute.MatchString(attributes) && function >= 0 && function+1 < len(head):
			piece.Kind = Function
			piece.Name = head[function+1].text
			found = append(found, piece)
		case has("mod") >= 0 && open < end:
			found = append(found, rustItems(tokens[open+1:end], isTestCode)...)
			if isTestCode {
				piece.Kind = Import
				found = append(found, piece)
			}
		case isTestCode:
			if has("use") >= 0 || len(item) == 1 {
				piece.Kind = Import
			}
			found = append(found, piece)
		}
		start = end + 1
	}
	return found
}

// rustItemEnd returns the indexes of an item's opening brace and of its last token. They are the same if it has no braces.
func rustItemEnd(tokens []token, from int) (open, end int) {
	for i := from; i < len(tokens); i++ {
		switch tokens[i].text {
		case ";":
			return i, i
		case "{":
			return i, closing(tokens, i)
		case "(", "[":
			i = closing(tokens, i)
		}
	}
	return len(tokens) - 1, len(tokens) - 1
}

// withoutTrailingCommas undoes what a formatter does as it breaks a line.
var withoutTrailingCommas = strings.NewReplacer(", ) ", ") ", ", ] ", "] ", ", } ", "} ").Replace

var (
	rustExample   = lazy.Regexp("(?m)^[ \\t]*//[/!] *```.*\n(?:[ \\t]*//[/!].*\n)*?[ \\t]*//[/!] *```")
	rustItemName  = lazy.Regexp(`(?m)^[^/\n]*?\b(?:fn|struct|enum|trait|type|mod|static|macro_rules!) +(\w+)`)
	pythonExample = lazy.Regexp(`(?m)^[ \t]*>>> .*\n(?:[ \t]*(?:[^\s>"']|['"][^'"]).*\n)*`)
	pythonName    = lazy.Regexp(`(?m)^[ \t]*(?:async +)?(?:def|class) +(\w+)`)
)

func example(content string, at []int) Inline {
	return Inline{
		Kind:  Example,
		text:  strings.Join(strings.Fields(content[at[0]:at[1]]), " "),
		start: at[0],
		end:   at[1],
	}
}

func rustExamples(content string) (found []Inline) {
	for _, at := range rustExample.FindAllStringIndex(content, -1) {
		piece := example(content, at)
		if name := rustItemName.FindStringSubmatch(content[at[1]:]); name != nil && !strings.HasPrefix(piece.text, "//!") {
			piece.Name = name[1]
		}
		found = append(found, piece)
	}
	return found
}

func pythonExamples(content string) (found []Inline) {
	names := pythonName.FindAllStringSubmatchIndex(content, -1)
	name := ""
	for _, at := range pythonExample.FindAllStringIndex(content, -1) {
		for len(names) > 0 && names[0][0] < at[0] {
			name = content[names[0][2]:names[0][3]]
			names = names[1:]
		}
		piece := example(content, at)
		piece.Name = name
		found = append(found, piece)
	}
	return found
}

// MayHaveInlineTests reports whether the file's language keeps tests among the code.
func MayHaveInlineTests(name string) bool { return path.Ext(name) == ".rs" || path.Ext(name) == ".py" }
