package shelltext

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// Step is one of the commands that a text runs in turn, each only if those before it have succeeded.
type Step struct {
	Text string
	// IsPlain is set for one program or one pipeline, as against a condition, a loop or a group.
	IsPlain bool
	// OnlyPrepares is set for a step that only changes the shell's own state, such as its folder.
	OnlyPrepares bool
}

var preparations = strings.Fields(`cd export set ulimit umask unset`)

// Steps returns the steps of the text, and of the text that it evaluates. lookUp gives a variable's value.
func Steps(text string, lookUp func(name string) string) []Step {
	return steps(text, lookUp, mostEvals)
}

func steps(text string, lookUp func(string) string, evalsLeft int) (found []Step) {
	file, err := parse(text)
	if err != nil || evalsLeft == 0 {
		return []Step{{Text: text}}
	}
	for _, statement := range file.Stmts {
		found = append(found, stepsOf(statement, lookUp, evalsLeft)...)
	}
	return found
}

func stepsOf(statement *syntax.Stmt, lookUp func(string) string, evalsLeft int) []Step {
	step := Step{Text: printed(statement)}
	switch command := statement.Cmd.(type) {
	case *syntax.BinaryCmd:
		if command.Op == syntax.AndStmt {
			return append(stepsOf(command.X, lookUp, evalsLeft), stepsOf(command.Y, lookUp, evalsLeft)...)
		}
		step.IsPlain = asPipe(statement) != nil
	case *syntax.DeclClause:
		step.OnlyPrepares = true
	case *syntax.CallExpr:
		argv := words(command, lookUp)
		if inner, evaluates := evaluated(argv); evaluates {
			return steps(inner, lookUp, evalsLeft-1)
		}
		step.IsPlain = true
		step.OnlyPrepares = len(argv) == 0 || slices.Contains(preparations, argv[0])
	}
	return []Step{step}
}

// evaluated returns the text that an eval, or an sh -c, is given.
func evaluated(argv []string) (text string, evaluates bool) {
	from, to := evaluatedWords(argv)
	return strings.Join(argv[from:to], " "), from < to
}

// evaluatedWords returns the range of a command's words that is shell text. It is empty for most commands.
func evaluatedWords(argv []string) (from, to int) {
	switch {
	case len(argv) > 1 && argv[0] == "eval":
		return 1, len(argv)
	case len(argv) > 2 && slices.Contains(shells, program(argv)) && isCommandFlag(argv[1]):
		return 2, 3
	}
	return 0, 0
}
