package shelltext

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/tau-run/tau-run/internal/base/shellword"
)

// helperArgument is the argument with which guarded text starts our program, to guard text that is known only when it runs.
const helperArgument = "tau-guard"

// Serve does not return if the program was started by guarded text.
func Serve() {
	if len(os.Args) < 2 || os.Args[1] != helperArgument {
		return
	}
	self, _ := os.Executable()
	guarded, err := Guard(strings.Join(os.Args[2:], " "), self)
	if err != nil {
		fmt.Fprintf(os.Stderr, "the evaluated text cannot be read: %v\n", err)
		guarded = "exit 2"
	}
	fmt.Print(guarded)
	os.Exit(0)
}

// In these templates, the command INNER stands for the user's own.
const (
	// pipelineTemplate fails if the last stage does, and otherwise as the last stage that noted a failure did.
	pipelineTemplate = `(tau_failures=$(mktemp)
trap 'tau_status=$?
[ "$tau_status" != 0 ] || tau_status=$(tail -n 1 "$tau_failures")
rm -f "$tau_failures"
exit "${tau_status:-0}"' EXIT
INNER)`
	// stageTemplate notes any status but the harmless ones.
	stageTemplate = `(trap 'tau_status=$?; case $tau_status in %s) ;; *) echo "$tau_status" >>"$tau_failures" ;; esac' EXIT; (INNER))`
	// headTemplate reads on after head has had enough. Otherwise a long-winded command would be cut off before it could fail.
	headTemplate = `{ INNER && head -c 100000000 >/dev/null; }`
	// evalTemplate starts our program only for text that may have a pipeline in it.
	evalTemplate = `: "$(set -- INNER; case $* in *\|* | *eval* | *sh\ *) %s "$@" || echo exit 2 ;; *) printf %%s "$*" ;; esac)"`
)

// closedPipe is the status of a command that was ended because the next stage had read enough.
const closedPipe = "141"

var (
	greps  = []string{"grep", "egrep", "fgrep", "rg"}
	judges = append([]string{"diff", "cmp"}, greps...)
)

// Guard returns the text with each pipeline made to fail if a stage before a filter does. self is our own program.
//
// It is not pipefail. A negated pipeline is left alone, and so is every stage before one that gives a verdict, such as grep
// or diff. A closed pipe is no failure, and nor is a grep that finds nothing for a filter.
func Guard(text, self string) (string, error) {
	file, err := parse(text)
	if err != nil {
		return "", err
	}
	// Text that reads PIPESTATUS looks after itself. Under lastpipe, a guard's subshell would swallow an exit or an assignment.
	if strings.Contains(text, "PIPESTATUS") || strings.Contains(text, "lastpipe") {
		return text, nil
	}
	var statements []*syntax.Stmt
	var calls []*syntax.CallExpr
	exempt := map[*syntax.Stmt]bool{}
	for node := range syntax.Preorder(file) {
		switch node := node.(type) {
		case *syntax.Stmt:
			statements = append(statements, node)
			exemptParts(node, exempt)
		case *syntax.CallExpr:
			calls = append(calls, node)
		}
	}
	changed := false
	for _, call := range calls {
		changed = guardEvaluation(call, self) || changed
	}
	for _, statement := range statements {
		changed = !exempt[statement] && guardPipeline(statement) || changed
	}
	if !changed {
		return text, nil
	}
	// The printer would take these for its own marks, and so change the command.
	if strings.ContainsAny(text, "\v\f") {
		return "", errors.New("it has a vertical tab or a form feed: write that with printf")
	}
	guarded := printed(file)
	if Check(guarded) != nil {
		return "", errors.New("its pipelines cannot be guarded as they are written: move them to a script")
	}
	return guarded, nil
}

func asPipe(statement *syntax.Stmt) *syntax.BinaryCmd {
	if pipe, isBinary := statement.Cmd.(*syntax.BinaryCmd); isBinary && (pipe.Op == syntax.Pipe || pipe.Op == syntax.PipeAll) {
		return pipe
	}
	return nil
}

// exemptParts marks the halves of a pipeline, which are guarded with it, and all that is negated, where a failure would be a success.
func exemptParts(statement *syntax.Stmt, exempt map[*syntax.Stmt]bool) {
	if pipe := asPipe(statement); pipe != nil {
		exempt[pipe.X] = true
		exempt[pipe.Y] = true
	}
	if !statement.Negated {
		return
	}
	for node := range syntax.Preorder(statement) {
		if inner, isStatement := node.(*syntax.Stmt); isStatement {
			exempt[inner] = true
		}
	}
}

func stagesOf(statement *syntax.Stmt) []*syntax.Stmt {
	if pipe := asPipe(statement); pipe != nil {
		return append(stagesOf(pipe.X), stagesOf(pipe.Y)...)
	}
	return []*syntax.Stmt{statement}
}

func wordsOf(stage *syntax.Stmt) []string {
	if call, isCall := stage.Cmd.(*syntax.CallExpr); isCall {
		return words(call, nil)
	}
	return nil
}

// givesVerdict reports whether a stage judges its input. A grep that only drops lines is a filter.
func givesVerdict(argv []string) bool {
	inverts := func(arg string) bool {
		return arg == "--invert-match" || strings.HasPrefix(arg, "-") && !strings.HasPrefix(arg, "--") && strings.Contains(arg, "v")
	}
	name := program(argv)
	return slices.Contains(judges, name) && (!slices.Contains(greps, name) || !slices.ContainsFunc(argv[1:], inverts))
}

func guardPipeline(statement *syntax.Stmt) (changed bool) {
	stages := stagesOf(statement)
	last := len(stages) - 1
	if last == 0 || givesVerdict(wordsOf(stages[last])) {
		return false
	}
	for i, stage := range stages {
		argv := wordsOf(stage)
		if i > 0 && program(argv) == "head" {
			wrap(stage, headTemplate)
		}
		harmless := "0 | " + closedPipe
		if slices.Contains(greps, program(argv)) {
			harmless += " | 1"
		}
		if i < last {
			wrap(stage, fmt.Sprintf(stageTemplate, harmless))
		}
	}
	background := statement.Background
	statement.Background = false
	wrap(statement, pipelineTemplate)
	statement.Background = background
	return true
}

// wrap puts a statement in the place of the template's INNER, and the template in the place of the statement.
func wrap(statement *syntax.Stmt, template string) {
	file, _ := parse(template)
	for node := range syntax.Preorder(file) {
		if inner, isStatement := node.(*syntax.Stmt); isStatement && slices.Equal(wordsOf(inner), []string{"INNER"}) {
			inner.Cmd = statement.Cmd
			inner.Redirs = statement.Redirs
			break
		}
	}
	statement.Cmd = file.Stmts[0].Cmd
	statement.Redirs = nil
}

// guardEvaluation passes the text of an eval, or of an sh -c, through our program.
func guardEvaluation(call *syntax.CallExpr, self string) (changed bool) {
	argv := words(call, nil)
	from, to := evaluatedWords(argv)
	// Zsh has syntax of its own, and runs a pipeline's last stage in no subshell.
	if from == to || program(argv) == "zsh" {
		return false
	}
	file, _ := parse(fmt.Sprintf(evalTemplate, shellword.Join(self, helperArgument)))
	for node := range syntax.Preorder(file) {
		if set, isCall := node.(*syntax.CallExpr); isCall && program(words(set, nil)) == "set" {
			set.Args = append(set.Args[:2], call.Args[from:to]...)
			break
		}
	}
	guarded := file.Stmts[0].Cmd.(*syntax.CallExpr).Args[1]
	call.Args = slices.Concat(call.Args[:from], []*syntax.Word{guarded}, call.Args[to:])
	return true
}

func isCommandFlag(arg string) bool {
	return strings.HasPrefix(arg, "-") && !strings.HasPrefix(arg, "--") && strings.HasSuffix(arg, "c")
}
