package grade

import (
	"encoding/json"
	"maps"
	"path"
	"slices"

	"github.com/tau-run/tau-run/pkg/runner/engine"
	"github.com/tau-run/tau-run/pkg/runner/grade/results"
)

func sortedIDs(s set) []string {
	return slices.Sorted(slices.Values(results.IDs(results.Leaves(slices.Collect(maps.Values(s))))))
}

// summarise puts what the trial has shown on the run that was accepted.
func (t *trial) summarise() error {
	report := t.after.report
	tests := &engine.Tests{
		ExitCodeOnly: t.byExitCode(),
		Mutants:      t.mutants,
		Counts:       map[string]int{},
		Gained:       t.gained,
		Changed:      t.changed,
		Removed:      t.removed,
		Flaky:        sortedIDs(t.unstable),
		Excused:      results.IDs(results.Leaves(slices.DeleteFunc(report.Failures(), t.unstable.has))),
	}
	tests.NoBaseResults = !tests.ExitCodeOnly && t.base != nil && t.base.gaveNoResults()
	gained := map[string]bool{}
	for _, id := range t.gained {
		gained[id] = true
	}
	for _, test := range results.Leaves(report.Where(func(test *results.Test) bool { return test.Name != "" })) {
		tests.Total++
		if test.Status == results.Passed && !gained[test.ID()] && !t.unstable.has(test) {
			tests.StillPass++
		}
	}
	t.after.Tests = tests
	whole := map[string][]string{}
	isCut := false
	for key, list := range tests.ByKey() {
		if len(*list) > 0 {
			tests.Counts[key] = len(*list)
		}
		whole[key] = *list
		isCut = isCut || len(*list) > engine.MostNamesListed
		*list = t.listed(*list)
	}
	if !isCut || t.isHeldOut() {
		return nil
	}
	text, err := json.MarshalIndent(whole, "", " ")
	if err != nil {
		return err
	}
	kept, err := t.Keep(path.Join("checks", t.check.Name+".tests.json"), text)
	tests.Lists = &kept
	return err
}

// listed is as much of a list as an event may hold.
func (t *trial) listed(ids []string) []string {
	listed := []string{}
	for i := 0; i < min(len(ids), engine.MostNamesListed) && !t.isHeldOut(); i++ {
		listed = append(listed, Listed(t.Mask(ids[i])))
	}
	return listed
}

// Listed is a test's ID as a list in a receipt has it. A parameter can make one very long.
func Listed(id string) string {
	const mostRunes = 300
	if runes := []rune(id); len(runes) > mostRunes {
		return string(runes[:mostRunes]) + "..."
	}
	return string([]rune(id))
}
