// Package source knows what grading needs of programming languages: which files are tests, where tests lie
// inside code files, and how to make mutants.
package source

import (
	"path"
	"strings"

	"github.com/tau-run/tau-run/internal/base/lazy"
)

var (
	testFolder = lazy.Regexp(`(^|/)(` + strings.Join([]string{
		`[Tt]ests?`, `__(tests?|snapshots|mocks|fixtures)__`, `e2e`, `fixtures`,
		`test[-_]?(data|utils?|helpers?|support|resources|fixtures|cases|suite)`, `(unit|integration)[-_]?tests?`,
		// Gradle's source sets.
		`src/(\w+Test|testFixtures|it)`,
	}, "|") + `)/`)
	testFile = lazy.Regexp(`^(` + strings.Join([]string{
		`.+[._-](tests?|test-d)\.[^.]+`, `.+\.spec\.[cm]?[jt]sx?`, `.+_spec\.rb`, `test[-_].+\.[^.]+`, `tests?\.[^.]+`,
		`conftest\.py`, `.+\.(snap|golden|ambr|bats)`, `(jest|vitest)\.setup\.[cm]?[jt]s`, `setupTests\.[jt]sx?`,
	}, "|") + `)$`)
	// Some folders hold tests in one language, and code in another.
	languageFolder = lazy.Regexp(`(^|/)specs?/.*\.(rb|[cm]?[jt]sx?)$|^testing/.*\.py$|^t/.*\.t$`)
	// Maven's layout says that this is code, whatever the package is called.
	mainFolder = lazy.Regexp(`(^|/)src/main/`)
)

// IsTestSide reports whether, by its language's conventions, a file is a test, or data or support code for tests.
func IsTestSide(name string) bool {
	if at := mainFolder.FindStringIndex(name); at != nil {
		return testFolder.MatchString(name[:at[0]+1])
	}
	if testFolder.MatchString(name) || languageFolder.MatchString(name) {
		return true
	}
	if path.Ext(name) == ".go" {
		return strings.HasSuffix(name, "_test.go")
	}
	return testFile.MatchString(path.Base(name))
}

// IsTestFile reports whether a file is source code, and named or placed as tests are.
func IsTestFile(name string) bool {
	return IsCode(name) && IsTestSide(name) && !supportFile.MatchString(name)
}

var supportFile = lazy.Regexp(`(^|/)(conftest\.py|__init__\.py)$|(^|/)(test[-_]?data|fixtures|__fixtures__|__mocks__|resources)/`)

var stepsFile = lazy.Regexp(`\.(sh|bash|bats|mk)$|(^|/)(package\.json|(GNUm|m|M)akefile)$`)

// HoldsSteps reports whether a file is of a kind that holds commands to run.
func HoldsSteps(name string) bool { return stepsFile.MatchString(name) }
