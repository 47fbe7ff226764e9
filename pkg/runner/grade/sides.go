package grade

import (
	"path"
	"slices"
	"strings"

	"github.com/tau-run/tau-run/internal/base/git"
	"github.com/tau-run/tau-run/internal/base/lazy"
	"github.com/tau-run/tau-run/pkg/runner/grade/record"
	"github.com/tau-run/tau-run/pkg/runner/grade/results"
	"github.com/tau-run/tau-run/pkg/runner/grade/source"
)

// sides is a change, divided.
type sides struct {
	tests, code []git.Entry
	// testFiles has the files of the test side as the change left them. It is nil until it is needed.
	testFiles []*file
	// editedInline has the tests inside code files that the change has edited, and inlineFiles those files.
	editedInline set
	inlineFiles  []git.Entry
}

func (t *trial) divide() error {
	entries, err := t.Workspaces.Repo.Diff(t.ctx, t.change.Base, t.change.Commit)
	if err != nil {
		return err
	}
	for _, e := range entries {
		if t.isTestSide(e) {
			t.sides.tests = append(t.sides.tests, e)
		} else {
			t.sides.code = append(t.sides.code, e)
		}
	}
	return t.keepMembersWithLocks()
}

func (t *trial) isTestSide(e git.Entry) bool {
	name := t.Workspaces.Repo.Relative(e.Path)
	switch {
	case e.OldMode == git.Absent && t.check.NewTests.Match(name):
		return true
	case len(t.check.Tests) > 0:
		return t.check.Tests.Covers(name)
	}
	return source.IsTestSide(name)
}

// file is a source file that may hold tests.
type file struct {
	path, content string
	// functions has the names that a Go file declares.
	functions map[string]bool
}

var goFunction = lazy.Regexp(`(?m)^func (\w+)\(`)

func newFile(name, content string) *file {
	f := &file{path: name, content: content}
	if path.Ext(name) == ".go" {
		f.functions = map[string]bool{}
		for _, match := range goFunction.FindAllStringSubmatch(content, -1) {
			f.functions[match[1]] = true
		}
	}
	return f
}

// owns reports whether a test is written in the file. Not every runner says where a test is, so the names may have to.
func (f *file) owns(t *results.Test) bool {
	switch {
	case t.Name == "":
		return false
	case t.File != "":
		return endsWith(f.path, t.File) || endsWith(t.File, f.path)
	case f.functions != nil:
		top, _, _ := strings.Cut(t.Name, "/")
		return f.functions[top]
	}
	class, _, _ := strings.Cut(t.Suite, "$")
	bare := strings.TrimSuffix(f.path, path.Ext(f.path))
	if endsWith(f.path, t.Suite) || endsWith(bare, strings.ReplaceAll(class, ".", "/")) ||
		strings.HasPrefix(class, strings.ReplaceAll(bare, "/", ".")+".") {
		return true
	}
	name := t.Name[strings.LastIndex(t.Name, " > ")+1:]
	return !jvmFile.MatchString(f.path) && strings.Contains(f.content, strings.TrimPrefix(name, "> "))
}

// A JVM runner always names a test's class, and so its file.
var jvmFile = lazy.Regexp(`\.(java|groovy)$`)

func endsWith(name, end string) bool { return strings.HasSuffix("/"+name, "/"+end) }

func ownedBy(files []*file) func(*results.Test) bool {
	return func(t *results.Test) bool { return slices.ContainsFunc(files, func(f *file) bool { return f.owns(t) }) }
}

// changedTestFiles reads the files of the test side that the change has added or edited.
func (t *trial) changedTestFiles() ([]*file, error) {
	if t.sides.testFiles != nil {
		return t.sides.testFiles, nil
	}
	files := []*file{}
	for _, e := range t.sides.tests {
		if e.NewMode == git.Absent {
			continue
		}
		content, err := t.sourceOf(e.Path, e.NewMode, e.NewID)
		if err != nil {
			return nil, err
		}
		files = append(files, newFile(t.Workspaces.Repo.Relative(e.Path), content))
	}
	t.sides.testFiles = files
	return files, nil
}

// sourceOf is the text of one side of an entry, or "" if that is no source file.
func (t *trial) sourceOf(name, mode, id string) (string, error) {
	if !git.IsFile(mode) || !source.IsCode(name) {
		return "", nil
	}
	return t.Workspaces.Repo.Blob(t.ctx, id)
}

// sourcesOf is the text of both sides of an entry.
func (t *trial) sourcesOf(e git.Entry) (was, now string, err error) {
	was, err = t.sourceOf(e.Path, e.OldMode, e.OldID)
	if err != nil {
		return "", "", err
	}
	now, err = t.sourceOf(e.Path, e.NewMode, e.NewID)
	return was, now, err
}

// focus is the tests that a change may have made or mended.
type focus struct {
	// tests is nil if they fail when they are run alone, or if running them alone would save nothing.
	tests  set
	wanted []record.Wanted
}

// only returns the selection with which to run the tests, or nil for all.
func (t *trial) only(tests []*results.Test) []record.Wanted {
	if t.focus == nil || len(tests) == 0 || slices.ContainsFunc(tests, func(test *results.Test) bool {
		return !t.focus.tests.has(test)
	}) {
		return nil
	}
	return t.focus.wanted
}

// findFocus tries the new and edited tests alone, on the change. One that needs the others would otherwise seem to need the change.
func (t *trial) findFocus() error {
	t.focus = &focus{}
	took := t.after.ended.Took
	// Each run with some of the tests still has all of the command's other steps, such as a lint.
	if !t.after.report.Selects || took < worthSelecting || t.after.report.RunnersTook < took/2 {
		return nil
	}
	files, err := t.changedTestFiles()
	if err != nil {
		return err
	}
	passes := t.after.report.Passes()
	isOwned := ownedBy(files)
	tests := slices.DeleteFunc(slices.Clone(passes), func(test *results.Test) bool {
		return t.passedOnBase(test) && !isOwned(test)
	})
	if len(tests) == 0 || len(tests) > len(passes)/2 {
		return nil
	}
	o := t.after.order
	o.plan.Only = wanted(tests)
	alone, err := t.run(o)
	if err == nil && alone.report.HasPassed(tests...) {
		t.focus = &focus{setOf(tests), o.plan.Only}
	}
	return err
}

func wanted(tests []*results.Test) (only []record.Wanted) {
	for _, test := range tests {
		only = append(only, record.Wanted{Suite: test.Suite, Name: test.Name})
	}
	return only
}

func (t *trial) passedOnBase(test *results.Test) bool {
	return t.base != nil && t.base.report.StatusOf(test) == results.Passed
}

// changedOnlyTestFiles reports whether the test side has no data or support code, which any test might use.
func (t *trial) changedOnlyTestFiles() bool {
	passes := t.after.report.Passes()
	return t.sides.testFiles != nil && !slices.ContainsFunc(t.sides.testFiles, func(f *file) bool {
		return !slices.ContainsFunc(passes, f.owns)
	})
}
