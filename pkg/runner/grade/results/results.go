// Package results is the list of tests that one run of a check gave, and the readers of the formats that it comes in.
package results

import (
	"fmt"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/tau-run/tau-run/internal/base/logs"
)

// MaxBytes is the most that the reports of one run of a check may hold together.
const MaxBytes = 256 << 20

// maxMessageBytes is how much is kept of what a failing test said.
const maxMessageBytes = 4 << 10

// Status is how a test ended.
type Status string

// The ways in which a test can end.
const (
	Passed  Status = "passed"
	Failed  Status = "failed"
	Skipped Status = "skipped"
	// ExpectedFailure is a test that is marked as known to fail. It proves nothing, however it ends.
	ExpectedFailure Status = "expected_failure"
	// Unbuilt is a suite that did not compile or load.
	Unbuilt Status = "unbuilt"
	// Unfinished is a test or suite that began, and whose runner died or was stopped.
	Unfinished Status = "unfinished"
)

// IsFailure reports whether the status stands in the way of a PASS.
func (s Status) IsFailure() bool { return s == Failed || s == Unbuilt || s == Unfinished }

// Test is one result. One without a name stands for its whole suite, and is listed only if that went wrong.
type Test struct {
	// Suite is the package, file or class that is built and run as one.
	Suite string `json:"suite,omitempty"`
	Name  string `json:"name,omitempty"`
	// Parent is the name of the test that this one is a part of.
	Parent string `json:"parent,omitempty"`
	// File is the end of the path of the test's source, where the runner tells it.
	File   string `json:"file,omitempty"`
	Status Status `json:"status,omitempty"`
	// IsApart is set if the runner has started a process for its suite alone.
	IsApart bool `json:"apart,omitempty"`

	// Error is the type and the first line of what a failing test raised.
	Error string `json:"error,omitempty"`
	// InCode is set if that was raised by the code under test, and not by the test itself.
	InCode  bool   `json:"in_code,omitempty"`
	Message string `json:"message,omitempty"`

	// Ordinal tells tests of one name apart. It is 0 for the first.
	Ordinal int `json:"-"`
	// Group is the same for the tests in one report's file, or in one outermost suite of it.
	Group int `json:"-"`
}

const separator = "::"

// WholeBuild is the suite of a runner that builds all its suites as one.
const WholeBuild = "(the build)"

// Key is the test's suite and name, which tests of one name share.
func (t *Test) Key() string { return t.Suite + separator + t.Name }

// ID names the test within its report.
func (t *Test) ID() string {
	id := t.Key()
	if t.Suite == "" || t.Name == "" {
		id = t.Suite + t.Name
	}
	if t.Ordinal > 0 {
		id += fmt.Sprintf(" #%d", t.Ordinal+1)
	}
	return id
}

// ParentID is the ID of the test that this one is a part of, or "".
func (t *Test) ParentID() string {
	if t.Parent == "" {
		return ""
	}
	return (&Test{Suite: t.Suite, Name: t.Parent}).ID()
}

// ShortName is an ID without its suite.
func ShortName(id string) string {
	if _, name, found := strings.Cut(id, separator); found {
		return name
	}
	return id
}

// Report is every test that one run of a check reported.
type Report struct {
	// Cut says why the list may not be whole, or is "".
	Cut string
	// Excuses is set if every runner exits 0 when only excused tests fail, so that a failing exit has another cause.
	Excuses bool
	// Unheard is a Maven module that was told to ignore failing tests, and whose results cannot be read, or "".
	Unheard string
	// IsOwn is set if the command wrote the report itself.
	IsOwn bool
	// Selects is set if a runner can be told to run only some tests.
	Selects bool
	// RunnersTook is the time of the runners that were recorded, without the command's other steps.
	RunnersTook time.Duration

	tests []*Test
	byID  map[string]*Test
	// seen counts the tests of each key.
	seen   map[string]int
	broken map[string]bool
	// group is that of the tests that are added next.
	group int
}

// New returns an empty report.
func New() *Report {
	return &Report{Excuses: true, byID: map[string]*Test{}, seen: map[string]int{}, broken: map[string]bool{}}
}

// Add lists a test after the others.
func (r *Report) Add(t Test) {
	t.Ordinal = r.seen[t.Key()]
	t.Group = r.group
	r.seen[t.Key()]++
	t.Message = logs.Clip(strings.TrimSpace(t.Message), maxMessageBytes)
	if !t.Status.IsFailure() {
		t.Message = ""
	}
	if t.Name == "" && t.Status.IsFailure() {
		r.broken[t.Suite] = true
	}
	r.tests = append(r.tests, &t)
	r.byID[t.ID()] = &t
}

// All yields the tests, and the suites that went wrong, in the order in which they were reported.
func (r *Report) All() iter.Seq[*Test] {
	return func(yield func(*Test) bool) {
		for _, t := range r.tests {
			if !yield(t) {
				return
			}
		}
	}
}

// Where returns the entries for which keep holds.
func (r *Report) Where(keep func(*Test) bool) (tests []*Test) {
	for _, t := range r.tests {
		if keep(t) {
			tests = append(tests, t)
		}
	}
	return tests
}

// Failures returns the tests and suites that went wrong.
func (r *Report) Failures() []*Test {
	return r.Where(func(t *Test) bool { return t.Status.IsFailure() })
}

// Passes returns the tests that passed.
func (r *Report) Passes() []*Test {
	return r.Where(func(t *Test) bool { return t.Status == Passed })
}

// Find returns this report's entry for a test of any report, or nil.
func (r *Report) Find(t *Test) *Test { return r.byID[t.ID()] }

// FindID returns the entry with an ID, or nil.
func (r *Report) FindID(id string) *Test { return r.byID[id] }

// StatusOf is how a test of any report ended in this one, or "" if it is not listed.
func (r *Report) StatusOf(t *Test) Status {
	if found := r.Find(t); found != nil {
		return found.Status
	}
	return ""
}

// HasPassed reports whether all the tests, of any report, passed in this one.
func (r *Report) HasPassed(tests ...*Test) bool {
	return !slices.ContainsFunc(tests, func(t *Test) bool { return r.StatusOf(t) != Passed })
}

// SuiteIsBroken reports whether the test's suite did not build, or did not run to its end.
func (r *Report) SuiteIsBroken(t *Test) bool { return r.broken[t.Suite] || r.broken[WholeBuild] }

// Count is the number of named tests.
func (r *Report) Count() int {
	return len(r.Where(func(t *Test) bool { return t.Name != "" }))
}

// IsEmpty reports whether nothing is listed.
func (r *Report) IsEmpty() bool { return len(r.tests) == 0 }

// Leaves drops each test of which a part is in the list too.
func Leaves(tests []*Test) (leaves []*Test) {
	parents := map[string]bool{}
	for _, t := range tests {
		parents[t.ParentID()] = true
	}
	for _, t := range tests {
		if !parents[t.ID()] {
			leaves = append(leaves, t)
		}
	}
	return leaves
}

// IDs names each of the tests.
func IDs(tests []*Test) (ids []string) {
	for _, t := range tests {
		ids = append(ids, t.ID())
	}
	return ids
}
