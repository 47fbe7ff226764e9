package source

import (
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"
)

type tokenKind int

// The kinds of token, in the order of the groups in a language's pattern.
const (
	comment tokenKind = iota
	text
	number
	word
	operator
)

type token struct {
	kind  tokenKind
	text  string
	start int
	line  int
}

func (t token) end() int { return t.start + len(t.text) }

// language is as much of one as it takes to tell code from comments and strings.
type language struct {
	extensions string
	pattern    func() *regexp.Regexp
	// nothing takes the place of a dropped statement, and null that of a returned value.
	nothing, null string
}

const (
	slashComments = `//[^\n]*|/\*(?s:.*?)\*/`
	hashComments  = `#[^\n]*`
	doubleQuoted  = `"(?:[^"\\\n]|\\(?s:.))*"`
	singleQuoted  = `'(?:[^'\\\n]|\\.)*'`
	tripleQuoted  = `"""(?s:.*?)"""|'''(?s:.*?)'''`
	backQuoted    = "`[^`]*`"
	// A lone apostrophe in Rust starts a lifetime.
	rustQuoted = `r#+"(?s:.*?)"#+|r"[^"]*"|"(?:[^"\\]|\\(?s:.))*"|'(?:[^'\\]|\\[^']+|\\')'`
)

func tokensOf(comments string, quotes ...string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(` + comments + `)|(` + strings.Join(quotes, "|") + `)|(\d[\w.]*)|([\pL_$][\pL\d_$]*)|` +
			`(===|!==|<<=|>>=|\.\.=|[=!<>+\-*/:|&]=|&&|\|\||\+\+|--|<<|>>|->|<-|=>|::|\S)`)
	})
}

var languages = []language{
	{".go", tokensOf(slashComments, backQuoted, doubleQuoted, singleQuoted), "", "nil"},
	{".rs", tokensOf(slashComments, rustQuoted), "", "Default::default()"},
	{".py", tokensOf(hashComments, tripleQuoted, doubleQuoted, singleQuoted), "pass", "None"},
	{".rb", tokensOf(hashComments, doubleQuoted, singleQuoted), "", "nil"},
	{".js .cjs .mjs .jsx .ts .cts .mts .tsx .vue .svelte", tokensOf(slashComments, backQuoted, doubleQuoted, singleQuoted), "", "null"},
	{".java .kt .scala .groovy .cs .php .dart", tokensOf(slashComments, tripleQuoted, doubleQuoted, singleQuoted), "", "null"},
	{".c .h .cc .cpp .hpp .swift .zig", tokensOf(slashComments, doubleQuoted, singleQuoted), "", "0"},
}

func languageOf(name string) *language {
	for i, l := range languages {
		if slices.Contains(strings.Fields(l.extensions), path.Ext(name)) {
			return &languages[i]
		}
	}
	return nil
}

// IsCode reports whether mutants can be made of the file.
func IsCode(name string) bool { return languageOf(name) != nil }

// tokens leaves out the comments.
func (l *language) tokens(content string) (tokens []token) {
	line := 1
	counted := 0
	for _, match := range l.pattern().FindAllStringSubmatchIndex(content, -1) {
		kind := comment
		for match[2+2*int(kind)] < 0 {
			kind++
		}
		line += strings.Count(content[counted:match[0]], "\n")
		counted = match[0]
		if kind != comment {
			tokens = append(tokens, token{kind, content[match[0]:match[1]], match[0], line})
		}
	}
	return tokens
}

// depthChange is 1 for an opening bracket, and -1 for a closing one.
func depthChange(t token) int {
	switch t.text {
	case "(", "[", "{":
		return 1
	case ")", "]", "}":
		return -1
	}
	return 0
}

// closing returns the index of the bracket that closes the one at open, or the last index.
func closing(tokens []token, open int) int {
	depth := 0
	for i := open; i < len(tokens); i++ {
		depth += depthChange(tokens[i])
		if depth == 0 {
			return i
		}
	}
	return len(tokens) - 1
}

func joined(tokens []token) string {
	var all strings.Builder
	for _, t := range tokens {
		all.WriteString(t.text + " ")
	}
	return all.String()
}
