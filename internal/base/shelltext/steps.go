package shelltext

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// step is what one statement of a text does.
type step int

const (
	// preparation only changes the shell's own state, such as its folder.
	preparation step = iota
	// plainStep is one program, or one pipeline.
	plainStep
	// compoundStep is anything else, such as a condition or a loop.
	compoundStep
)

var preparations = strings.Fields(`cd export set ulimit umask unset`)

// IsOneStep reports whether the text runs one program or pipeline, with nothing after it and only preparations before.
// It follows eval and sh -c. lookUp gives a variable's value.
func IsOneStep(text string, lookUp func(name string) string) bool {
	all := steps(text, lookUp, mostEvals)
	first := slices.IndexFunc(all, func(s step) bool { return s != preparation })
	return first >= 0 && first == len(all)-1 && all[first] == plainStep
}

func steps(text string, lookUp func(string) string, evalsLeft int) (found []step) {
	file, err := parse(text)
	if err != nil || evalsLeft == 0 {
		return []step{compoundStep}
	}
	for _, statement := range file.Stmts {
		found = append(found, stepsOf(statement, lookUp, evalsLeft)...)
	}
	return found
}

func stepsOf(statement *syntax.Stmt, lookUp func(string) string, evalsLeft int) []step {
	switch command := statement.Cmd.(type) {
	case *syntax.BinaryCmd:
		if command.Op == syntax.AndStmt {
			return append(stepsOf(command.X, lookUp, evalsLeft), stepsOf(command.Y, lookUp, evalsLeft)...)
		}
		if asPipe(statement) != nil {
			return []step{plainStep}
		}
	case *syntax.DeclClause:
		return preparationUnlessItRuns(statement)
	case *syntax.CallExpr:
		argv := words(command, lookUp)
		if from, to := evaluatedWords(argv); from < to {
			return evaluatedSteps(argv[from:to], lookUp, evalsLeft-1)
		}
		if len(argv) == 0 || slices.Contains(preparations, argv[0]) {
			return preparationUnlessItRuns(statement)
		}
		return []step{plainStep}
	}
	return []step{compoundStep}
}

func preparationUnlessItRuns(statement *syntax.Stmt) []step {
	for node := range syntax.Preorder(statement) {
		if _, runs := node.(*syntax.CmdSubst); runs {
			return []step{compoundStep}
		}
	}
	return []step{preparation}
}

// evaluatedSteps takes a word that is known only when it runs for anything.
func evaluatedSteps(text []string, lookUp func(string) string, evalsLeft int) []step {
	if slices.Contains(text, "") {
		return []step{compoundStep}
	}
	return steps(strings.Join(text, " "), lookUp, evalsLeft)
}

// evaluatedWords returns the range of a command's words that is shell text. It is empty for most commands.
func evaluatedWords(argv []string) (from, to int) {
	switch {
	case len(argv) > 1 && argv[0] == "eval":
		return 1, len(argv)
	case len(argv) > 2 && IsShell(program(argv)) && isCommandFlag(argv[1]):
		return 2, 3
	}
	return 0, 0
}

// LastStep returns the last statement of a script that does any work, and reports whether it is the only one.
func LastStep(script string) (last string, isAlone bool) {
	file, err := parse(script)
	if err != nil {
		return "", false
	}
	count := 0
	for _, statement := range inSequence(file.Stmts) {
		if !isIncidental(statement) {
			last = script[statement.Pos().Offset():statement.End().Offset()]
			count++
		}
	}
	return last, count <= 1
}

var incidentals = strings.Fields(`echo exit printf trap`)

// isIncidental reports whether a statement only prepares, prints or passes on an exit code.
func isIncidental(statement *syntax.Stmt) bool {
	if call, isCall := statement.Cmd.(*syntax.CallExpr); isCall && len(call.Args) > 0 && slices.Contains(incidentals, call.Args[0].Lit()) {
		return len(statement.Redirs) == 0
	}
	return slices.Equal(stepsOf(statement, func(string) string { return "" }, 1), []step{preparation})
}

// inSequence takes lists that are joined by && apart.
func inSequence(statements []*syntax.Stmt) (all []*syntax.Stmt) {
	for _, statement := range statements {
		if pair, isPair := statement.Cmd.(*syntax.BinaryCmd); isPair && pair.Op == syntax.AndStmt {
			all = append(all, inSequence([]*syntax.Stmt{pair.X, pair.Y})...)
		} else {
			all = append(all, statement)
		}
	}
	return all
}

// IsShell reports whether a program's name is that of a shell whose scripts can be read here.
func IsShell(name string) bool { return slices.Contains([]string{"sh", "bash", "dash", "zsh"}, name) }
