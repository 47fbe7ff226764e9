package grade

import (
	"slices"

	"github.com/tau-run/tau-run/pkg/runner/grade/results"
	"github.com/tau-run/tau-run/pkg/runner/guard"
)

// requireNamed refuses a change with which a test that the check names does not pass.
func (t *trial) requireNamed() error {
	if len(t.check.MustPass) == 0 {
		return nil
	}
	passing := map[string]bool{}
	for test := range t.after.report.All() {
		if test.Status == results.Passed || t.unstable.has(test) {
			passing[Listed(t.Mask(test.ID()))] = true
		}
	}
	missing := slices.DeleteFunc(slices.Clone(t.check.MustPass), func(id string) bool { return passing[Listed(id)] })
	if len(missing) == 0 {
		return nil
	}
	return t.refuse(TestsLost, nil, nil, "in the check %s, tests that must pass are failing, skipped or gone: %s", t.check.Name, t.some(missing))
}

// withoutMayChange leaves out the tests whose expectations the check lets change.
func (t *trial) withoutMayChange(ids []string) []string {
	mayChange := map[string]bool{}
	for _, id := range t.check.MayChange {
		mayChange[Listed(id)] = true
	}
	return slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return mayChange[Listed(t.Mask(id))] })
}

// baseDoesNotRun refuses a check that needs a base on which tests run, before anyone is paid to work on one where they do not.
func (t *trial) baseDoesNotRun() *guard.Refusal {
	base := t.base
	if !t.check.RunsOnBase || base.exitedZero() || len(base.report.Passes()) > 0 {
		return nil
	}
	refusal := base.notSetUp
	if refusal == nil {
		refusal = t.refuse(CannotStart, base, nil, "before any change, no test passes in the check %s, which %s", t.check.Name, base.ending())
	}
	final := *refusal
	final.Final = true
	final.Unspent = true
	return &final
}
