package source

import (
	"path"
	"slices"
	"strings"

	"github.com/tau-run/tau-run/internal/base/lazy"
)

var (
	goTest     = lazy.Regexp(`^func (Test\w*)\(\w* ?\*testing\.T\)`)
	pythonTest = lazy.Regexp(`^(?:async )?def (test\w*)\(`)
	// pythonSuite starts a class whose methods pytest or unittest run.
	pythonSuite = lazy.Regexp(`^class (Test|\w+\(.*TestCase)`)
	// unnamedTest starts a test whose name only its runner can work out.
	unnamedTest   = lazy.Regexp(`^(@(Parameterized)?Test\b|#\[(\w+::)?test\b|(await )?(it|test)(\.each)?(\(| ["']))`)
	hasFocusMarks = lazy.Regexp(`\.([cm]?[jt]sx?|rb)$`)
	// focusMark has JavaScript's runners, or RSpec, run only the tests that carry it.
	focusMark = lazy.Regexp(`(^|[;{] ?|await )((it|test|describe|suite|context|specify)(\.\w+)*\.only[.(]|f(it|describe|context)[( ]["'\x60])`)
)

// FocusMarks counts the lines of a file that keep all unmarked tests from running.
func FocusMarks(name, content string) (count int) {
	if !hasFocusMarks.MatchString(name) {
		return 0
	}
	for _, line := range Lines(name, content) {
		if focusMark.MatchString(line.Text) {
			count++
		}
	}
	return count
}

// WrittenTests lists the tests that a file seems to have, by the names of their functions. "" stands for all that have no such name.
func WrittenTests(name, content string) (names []string) {
	lines := Lines(name, content)
	if path.Ext(name) == ".py" {
		return writtenInPython(lines)
	}
	for _, line := range lines {
		if match := goTest.FindStringSubmatch(line.Text); match != nil {
			names = append(names, match[1])
		} else if unnamedTest.MatchString(line.Text) && !slices.Contains(names, "") {
			names = append(names, "")
		}
	}
	return names
}

// writtenInPython leaves out fixtures, nested functions and the methods of other classes.
func writtenInPython(lines []Line) (names []string) {
	var open []Line
	isFixture := false
	for _, line := range lines {
		open = slices.DeleteFunc(open, func(outer Line) bool { return outer.Indent >= line.Indent })
		isCollected := !slices.ContainsFunc(open, func(outer Line) bool { return !pythonSuite.MatchString(outer.Text) })
		if match := pythonTest.FindStringSubmatch(line.Text); match != nil && isCollected && !isFixture {
			names = append(names, match[1])
		}
		if strings.HasPrefix(line.Text, "@") {
			isFixture = isFixture || strings.Contains(line.Text, "fixture") && !strings.Contains(line.Text, "mark.")
		} else if strings.Contains(line.Text, "def ") {
			isFixture = false
		}
		open = append(open, line)
	}
	return names
}
