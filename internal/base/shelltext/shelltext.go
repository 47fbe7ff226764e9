// Package shelltext reads the shell text of checks, and keeps their pipelines from hiding a failure.
package shelltext

import (
	"path"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// parse accepts Bash's language, because /bin/sh is Bash on some systems.
func parse(text string) (*syntax.File, error) {
	return syntax.NewParser(syntax.Variant(syntax.LangBash)).Parse(strings.NewReader(text), "")
}

func printed(node syntax.Node) string {
	var text strings.Builder
	_ = syntax.NewPrinter().Print(&text, node) // It fails only for a node that the parser cannot make.
	return text.String()
}

// Check returns the first mistake in the text, or nil.
func Check(text string) error {
	_, err := parse(text)
	return err
}

// value returns what a word stands for, if that follows from its text and from lookUp, which may be nil.
func value(word *syntax.Word, lookUp func(name string) string) (text string, known bool) {
	return valueOfParts(word.Parts, lookUp)
}

func valueOfParts(parts []syntax.WordPart, lookUp func(string) string) (text string, known bool) {
	for _, part := range parts {
		piece := ""
		switch part := part.(type) {
		case *syntax.Lit:
			piece = part.Value
			known = true
		case *syntax.SglQuoted:
			piece = part.Value
			known = true
		case *syntax.DblQuoted:
			piece, known = valueOfParts(part.Parts, lookUp)
		case *syntax.ParamExp:
			known = lookUp != nil && part.Param != nil && part.Exp == nil && part.Repl == nil && part.Slice == nil && !part.Length
			if known {
				piece = lookUp(part.Param.Value)
			}
		default:
			known = false
		}
		if !known {
			return "", false
		}
		text += piece
	}
	return text, true
}

// words returns a command's words, with "" for each that is known only when it runs.
func words(call *syntax.CallExpr, lookUp func(string) string) []string {
	argv := make([]string, len(call.Args))
	for i, arg := range call.Args {
		argv[i], _ = value(arg, lookUp)
	}
	return argv
}

var builtIns = strings.Fields(`: [ alias break cd continue echo eval exit export false getopts hash kill local printf
	pwd readonly return set shift test times trap true type ulimit umask unalias unset wait`)

// IsBuiltIn reports whether the shell has the command itself. Commands lists those that read a file or run another.
func IsBuiltIn(program string) bool {
	return slices.Contains([]string{".", "source", "exec", "command", "read"}, program)
}

// mostEvals stops text that evaluates itself.
const mostEvals = 4

// Commands returns the words of each command in the text, and in the text that it evaluates. lookUp gives a variable's value.
// Functions that the text defines are left out, and so are most of the shell's own commands.
func Commands(text string, lookUp func(name string) string) [][]string {
	return commands(text, lookUp, mostEvals)
}

func commands(text string, lookUp func(string) string, evalsLeft int) (found [][]string) {
	file, err := parse(text)
	if err != nil || evalsLeft == 0 {
		return nil
	}
	own := slices.Clone(builtIns)
	for node := range syntax.Preorder(file) {
		if function, isFunction := node.(*syntax.FuncDecl); isFunction && function.Name != nil {
			own = append(own, function.Name.Value)
		}
		call, isCall := node.(*syntax.CallExpr)
		if !isCall || len(call.Args) == 0 {
			continue
		}
		argv := words(call, lookUp)
		switch _, isLiteral := value(call.Args[0], nil); {
		case argv[0] == "eval":
			found = append(found, commands(strings.Join(argv[1:], " "), lookUp, evalsLeft-1)...)
		case !isLiteral:
			// A variable such as $TEST may hold several words.
			argv = append(strings.Fields(argv[0]), argv[1:]...)
			fallthrough
		default:
			if len(argv) > 0 && argv[0] != "" && !slices.Contains(own, argv[0]) {
				found = append(found, argv)
			}
		}
	}
	return found
}

// HidesCommands reports whether the text may run, or read, something that Commands does not list:
// through a variable or a redirection.
func HidesCommands(text string) bool {
	file, err := parse(text)
	if err != nil {
		return true
	}
	for node := range syntax.Preorder(file) {
		if redirect, isRedirect := node.(*syntax.Redirect); isRedirect && redirect.Op == syntax.RdrIn {
			return true
		}
		call, isCall := node.(*syntax.CallExpr)
		if !isCall || len(call.Args) == 0 {
			continue
		}
		if _, isLiteral := value(call.Args[0], nil); !isLiteral {
			return true
		}
	}
	return false
}

// ExtendVariable returns the text with item added to each list that it assigns to the variable.
func ExtendVariable(text, variable, item string) string {
	file, err := parse(text)
	if err != nil || !strings.Contains(text, variable+"=") {
		return text
	}
	for node := range syntax.Preorder(file) {
		if assign, isAssign := node.(*syntax.Assign); isAssign && assign.Name != nil && assign.Name.Value == variable && assign.Value != nil {
			assign.Value.Parts = append(assign.Value.Parts, &syntax.SglQuoted{Value: ":" + strings.ReplaceAll(item, "'", `'\''`)})
		}
	}
	return printed(file)
}

func program(argv []string) string {
	if len(argv) == 0 {
		return ""
	}
	return path.Base(argv[0])
}
