package grade

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/tau-run/tau-run/internal/base/git"
	"github.com/tau-run/tau-run/pkg/contract"
	"github.com/tau-run/tau-run/pkg/runner/engine"
	"github.com/tau-run/tau-run/pkg/runner/grade/results"
	"github.com/tau-run/tau-run/pkg/runner/guard"
)

// timedOut stands for the exit code of a command that did not end.
const timedOut = -1

// ran makes a run from words such as a=passed. The name a/b is a subtest of a, and an empty name is the suite itself.
func ran(exit int, tests string) *run {
	r := &run{report: results.New()}
	if exit != timedOut {
		r.ExitCode = &exit
	}
	for word := range strings.FieldsSeq(tests) {
		name, status, _ := strings.Cut(word, "=")
		test := results.Test{Suite: "s", Name: name, Status: results.Status(status)}
		if parent, _, isSubtest := strings.Cut(name, "/"); isSubtest {
			test.Parent = parent
		}
		r.report.Add(test)
	}
	return r
}

func names(tests []*results.Test) (all []string) {
	for _, test := range tests {
		all = append(all, test.Name)
	}
	return all
}

func TestWhichTestsAreProof(t *testing.T) {
	for name, c := range map[string]struct {
		before, after *run
		want          []string
	}{
		"it failed and passes":               {ran(1, "old=passed new=failed"), ran(0, "old=passed new=passed"), []string{"new"}},
		"it passed already":                  {ran(0, "new=passed"), ran(0, "new=passed"), nil},
		"it was skipped":                     {ran(0, "new=skipped"), ran(0, "new=passed"), nil},
		"it is skipped now":                  {ran(1, "new=failed"), ran(0, "new=skipped"), nil},
		"it is gone now":                     {ran(1, "new=failed"), ran(0, "old=passed"), nil},
		"it did not build":                   {ran(1, "new=unbuilt"), ran(0, "new=passed"), nil},
		"only its suite failed":              {ran(1, "=failed"), ran(0, "new=passed"), nil},
		"a subtest, and not its parent":      {ran(1, "a=failed a/x=failed"), ran(0, "a=passed a/x=passed"), []string{"a/x"}},
		"a subtest named after a bad value":  {ran(1, "a=failed a/3=failed"), ran(0, "a=passed a/4=passed"), []string{"a"}},
		"it hung, and the runner says which": {ran(timedOut, "new=unfinished"), ran(0, "new=passed other=passed"), []string{"new"}},
		"it hung, and only a new test can":   {ran(timedOut, ""), ran(0, "old=passed new=passed"), []string{"new"}},
	} {
		trial := &trial{base: ran(0, "old=passed"), before: c.before, after: c.after}
		trial.sides.tests = []git.Entry{{Path: "a_test.go"}}
		if got := names(trial.failedThenPassed()); !slices.Equal(got, c.want) {
			t.Errorf("%s: the proof is %q, want %q", name, got, c.want)
		}
	}
}

func TestWhichFailuresAreExcused(t *testing.T) {
	for name, c := range map[string]struct {
		check       contract.Check
		base, after string
		want        bool
	}{
		"it failed on the base":       {contract.Check{AlreadyFailing: contract.Excuse}, "a=failed", "a=failed", true},
		"it passed on the base":       {contract.Check{AlreadyFailing: contract.Excuse}, "a=passed", "a=failed", false},
		"it is new":                   {contract.Check{AlreadyFailing: contract.Excuse}, "b=failed", "a=failed", false},
		"the check excuses nothing":   {contract.Check{}, "a=failed", "a=failed", false},
		"it is held out":              {contract.Check{AlreadyFailing: contract.Excuse, HeldOut: "hidden"}, "a=failed", "a=failed", false},
		"a suite fails in a new way":  {contract.Check{AlreadyFailing: contract.Excuse}, "=failed", "=unbuilt", false},
		"a suite fails as it used to": {contract.Check{AlreadyFailing: contract.Excuse}, "=unbuilt", "=unbuilt", true},
	} {
		trial := &trial{check: &c.check, base: ran(1, c.base)}
		if got := trial.isExcused(ran(1, c.after).report.Failures()[0]); got != c.want {
			t.Errorf("%s: excused is %t", name, got)
		}
	}
}

func TestARunMustEndWellThoughNoTestIsToBlame(t *testing.T) {
	// untold is a run of a test runner that cannot be told to exit 0 for an excused failure.
	untold := func(exit int, tests string) *run {
		r := ran(exit, tests)
		r.report.Excuses = false
		return r
	}
	cut := ran(0, "a=passed")
	cut.report.Cut = "its report ends early"
	for name, c := range map[string]struct {
		base, after *run
		want        engine.Code
	}{
		"all is well":                      {ran(0, "a=passed"), ran(0, "a=passed"), ""},
		"the exit code fails":              {ran(0, "a=passed"), ran(1, "a=passed"), Failed},
		"it timed out":                     {ran(0, "a=passed"), ran(timedOut, "a=passed"), Failed},
		"the report is cut":                {ran(0, "a=passed"), cut, Failed},
		"no test ran any more":             {ran(0, "a=passed"), ran(0, ""), TestsLost},
		"it never had tests":               {ran(0, ""), ran(0, ""), ""},
		"an old failure explains the exit": {untold(1, "a=failed"), untold(1, "a=failed"), ""},
		"the exit is another than it was":  {untold(1, "a=failed"), untold(2, "a=failed"), Failed},
		"the runner was told to excuse it": {ran(0, "a=failed"), ran(1, "a=failed"), Failed},
		"the exit counts the old failures": {untold(2, "a=failed b=failed"), untold(1, "a=failed b=passed"), ""},
	} {
		trial := &trial{check: &contract.Check{Name: "tests"}, base: c.base, after: c.after}
		var got engine.Code
		if refusal, refused := errors.AsType[*guard.Refusal](trial.endedWell()); refused {
			got = refusal.Code
		}
		if got != c.want {
			t.Errorf("%s: the code is %q, want %q", name, got, c.want)
		}
	}
}
