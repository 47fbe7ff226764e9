package receipt

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tau-run/tau-run/pkg/runner/engine"
	"github.com/tau-run/tau-run/pkg/runner/grade/results"
)

// TestsOf adds up what some checks have shown, or returns nil if none has shown anything.
func TestsOf(checks []engine.CheckRun) *engine.Tests {
	var sum *engine.Tests
	for _, check := range checks {
		if check.Tests == nil {
			continue
		}
		if sum == nil {
			sum = &engine.Tests{ExitCodeOnly: true, Counts: map[string]int{}}
		}
		addTests(sum, check.Tests)
	}
	return sum
}

func addTests(sum, more *engine.Tests) {
	sum.ExitCodeOnly = sum.ExitCodeOnly && more.ExitCodeOnly
	sum.NoBaseResults = sum.NoBaseResults || more.NoBaseResults
	sum.Total += more.Total
	sum.StillPass += more.StillPass
	if sum.Lists == nil {
		sum.Lists = more.Lists
	}
	lists := more.ByKey()
	for key, list := range sum.ByKey() {
		if *list == nil {
			*list = []string{}
		}
		count := more.Counts[key]
		for _, id := range *lists[key] {
			if slices.Contains(*list, id) {
				count--
			} else if len(*list) < engine.MostNamesListed {
				*list = append(*list, id)
			}
		}
		if count > 0 {
			sum.Counts[key] += count
		}
	}
	if more.Mutants == nil {
		return
	}
	if sum.Mutants == nil {
		sum.Mutants = &engine.Mutants{Survivors: []string{}}
	}
	sum.Mutants.Caught += more.Mutants.Caught
	sum.Mutants.Survivors = append(sum.Mutants.Survivors, more.Mutants.Survivors...)
}

// addTests sums up the checks of the results that count, and of those that wait for a decision.
func (r *Receipt) addTests(run *engine.Run) {
	var changes, others []engine.CheckRun
	for _, n := range run.Nodes {
		for _, t := range n.Tasks() {
			switch {
			case !t.Passed() && len(t.Questions()) == 0:
			case n.Mutates:
				changes = append(changes, t.Latest.Result.Checks...)
			default:
				others = append(others, t.Latest.Result.Checks...)
			}
		}
	}
	// What a change proved is the point. Other nodes may well run the same tests again.
	if len(changes) == 0 {
		changes = others
	}
	r.Tests = TestsOf(changes)
	if final := TestsOf(run.FinalChecks); final != nil && r.Tests != nil {
		final.Total = 0
		final.StillPass = 0
		final.Gained = nil
		final.Counts[engine.Gained] = 0
		addTests(r.Tests, final)
	}
	r.dropRecounted(changes)
}

// dropRecounted counts the tests of one command once, although several nodes were graded by it.
func (r *Receipt) dropRecounted(checks []engine.CheckRun) {
	if r.Tests == nil {
		return
	}
	type count struct{ total, passing int }
	most := map[string]count{}
	for _, check := range checks {
		if t := check.Tests; t != nil && t.Total >= most[check.Command].total {
			most[check.Command] = count{t.Total, t.StillPass + t.Counts[engine.Gained]}
		}
	}
	total := 0
	passing := 0
	for _, c := range most {
		total += c.total
		passing += c.passing
	}
	r.Tests.Total = total
	r.Tests.StillPass = max(passing-r.Tests.Counts[engine.Gained], 0)
}

// Summarise says in one line what the tests show, such as "1 test now passes (TestCRLF); 214 still pass; 1 flaky (TestClock)".
func Summarise(t *engine.Tests) string {
	var parts []string
	add := func(key, one, many string) {
		count := t.Counts[key]
		if count == 0 {
			return
		}
		if count == 1 {
			many = one
		}
		parts = append(parts, fmt.Sprintf("%d %s%s", count, many, someNames(*t.ByKey()[key], count)))
	}
	add(engine.Gained, "test now passes", "tests now pass")
	switch {
	case t.ExitCodeOnly:
		parts = append(parts, "exit code only")
	case t.NoBaseResults:
		parts = append(parts, fmt.Sprintf("%d passing, with no results on the base to compare", t.StillPass))
	case t.StillPass == 1:
		parts = append(parts, "1 still passes")
	default:
		parts = append(parts, fmt.Sprintf("%d still pass", t.StillPass))
	}
	add(engine.Changed, "changed expectation", "changed expectations")
	add(engine.Removed, "removed", "removed")
	add(engine.Flaky, "flaky", "flaky")
	add(engine.Excused, "already failing", "already failing")
	if m := t.Mutants; m != nil {
		parts = append(parts, fmt.Sprintf("%d of %d mutants caught", m.Caught, m.Caught+len(m.Survivors)))
	}
	return strings.Join(parts, "; ")
}

func someNames(ids []string, count int) string {
	const most = 3
	var names []string
	shown := ids[:min(len(ids), most)]
	for _, id := range shown {
		name := results.ShortName(id)
		isNamesake := func(other string) bool { return other != id && results.ShortName(other) == name }
		if slices.ContainsFunc(shown, isNamesake) {
			name = id
		}
		names = append(names, fmt.Sprintf("%.80s", strings.Join(strings.Fields(name), " ")))
	}
	if len(names) == 0 {
		return ""
	}
	if count > len(names) {
		names = append(names, "...")
	}
	return " (" + strings.Join(names, ", ") + ")"
}

// addOutdated names the checks, reviews and approvals that were not of the run's last commit.
func (r *Receipt) addOutdated(run *engine.Run) {
	isEarlier := func(t *engine.Task) bool { return t.Passed() && t.Accepted.Tip != run.Tip }
	for _, n := range run.Nodes {
		switch {
		case n.Result == nil || n.Result.Status != engine.Pass:
		case n.Decision != nil && n.Decision.Tip != run.Tip:
			r.Outdated = append(r.Outdated, "the approval of "+n.ID)
		case n.Mutates || !slices.ContainsFunc(n.Tasks(), isEarlier):
		case n.Oversees():
			r.Outdated = append(r.Outdated, "the review of "+n.ID)
		case len(n.Checks) > 0:
			r.Outdated = append(r.Outdated, "the checks of "+n.ID)
		}
	}
}

// Proof is what a person should know about the run's change before they read it, one thing a line.
func (r *Receipt) Proof() (lines []string) {
	if r.Tests != nil {
		lines = append(lines, "tests: "+Summarise(r.Tests))
		lines = append(lines, Survivors(r.Tests)...)
	}
	if by := r.gradedByExitCode(); len(by) > 0 && r.Tests != nil && !r.Tests.ExitCodeOnly {
		lines = append(lines, "exit code only: "+strings.Join(by, ", "))
	}
	for _, n := range r.Nodes {
		for i, change := range n.Changes {
			if len(change.Restored) > 0 && (change.Commit != "" || i == len(n.Changes)-1) {
				lines = append(
					lines,
					fmt.Sprintf("put back, as they are pinned, and so not in the change of %s: %s", n.ID, strings.Join(change.Restored, ", ")),
				)
			}
		}
	}
	for _, n := range r.Nodes {
		lines = append(lines, n.caveats()...)
	}
	if len(r.Outdated) > 0 {
		lines = append(lines, "for an earlier commit than the final one: "+strings.Join(r.Outdated, ", "))
	}
	return lines
}

func (n Node) caveats() (lines []string) {
	var putBack []string
	for _, check := range n.Checks {
		putBack = append(putBack, check.PutBack...)
	}
	slices.Sort(putBack)
	if len(putBack) > 0 {
		lines = append(
			lines,
			fmt.Sprintf("changed by the set-up, and put back before the checks of %s: %s", n.ID, strings.Join(slices.Compact(putBack), ", ")),
		)
	}
	for _, change := range n.Changes {
		if change.Commit != "" && change.Unsigned != "" {
			lines = append(lines, fmt.Sprintf("the commit %.12s is not signed: %s", change.Commit, change.Unsigned))
		}
	}
	return lines
}

// Survivors lists the mutants that no test caught, for whoever reviews the change.
func Survivors(t *engine.Tests) (lines []string) {
	if t.Mutants == nil {
		return nil
	}
	for _, survivor := range t.Mutants.Survivors {
		lines = append(lines, "no test notices "+survivor)
	}
	return lines
}

func (r *Receipt) gradedByExitCode() (names []string) {
	for _, n := range r.Nodes {
		for _, check := range n.Checks {
			if check.Tests != nil && check.Tests.ExitCodeOnly {
				names = append(names, n.ID+"/"+check.Name)
			}
		}
	}
	return slices.Compact(names)
}
