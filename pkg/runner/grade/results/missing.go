package results

import (
	"strings"

	"github.com/tau-run/tau-run/internal/base/lazy"
)

// missingName matches the errors with which each language says that a name, or a way to call it, is not there.
var missingName = lazy.Regexp(strings.Join([]string{
	// Python.
	`\b(ImportError|ModuleNotFoundError|NameError|UnboundLocalError|AttributeError|NotImplementedError)\b`,
	`TypeError: .*(unexpected keyword argument|positional argument|takes no arguments)`,
	// JavaScript.
	`\b(ReferenceError|SyntaxError|MODULE_NOT_FOUND|ERR_MODULE_NOT_FOUND)\b|Cannot find (module|package)`,
	`TypeError.* is not a (function|constructor)`,
	// The JVM and Ruby.
	`\b(NoSuch(Method|Field)(Error|Exception)|NoClassDefFoundError|ClassNotFoundException|NoMethodError)\b`,
}, "|"))

// nullValue is a real fault, although Python and Ruby report it as a missing name.
var nullValue = lazy.Regexp(`'NoneType' object has no attribute|for nil\b`)

// failedAssertion may quote another error, as in "expected a ReferenceError".
var failedAssertion = lazy.Regexp(`^[\w.]*Assertion\w*`)

// LacksName reports whether the test failed only because a name was not there, which says nothing about behaviour.
func (t *Test) LacksName() bool {
	return missingName.MatchString(t.Error) && !nullValue.MatchString(t.Error) && !failedAssertion.MatchString(t.Error)
}

func firstLine(text string) string {
	line, _, _ := strings.Cut(strings.TrimSpace(text), "\n")
	return line
}
