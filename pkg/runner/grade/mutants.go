package grade

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/bluekeyes/go-gitdiff/gitdiff"

	"github.com/tau-run/tau-run/internal/base/git"
	"github.com/tau-run/tau-run/pkg/contract"
	"github.com/tau-run/tau-run/pkg/runner/engine"
	"github.com/tau-run/tau-run/pkg/runner/grade/results"
	"github.com/tau-run/tau-run/pkg/runner/grade/source"
	"github.com/tau-run/tau-run/pkg/runner/guard"
)

const (
	// mostSurvivors is how many mutants the tests may miss before they are taken to prove nothing.
	mostSurvivors = 12
	// triesPerMutant allows for those that do not build.
	triesPerMutant = 3
	// mutantTimeouts is the time for all of them, in timeouts of the check.
	mutantTimeouts = 4
)

// fate is what became of a mutant.
type fate int

const (
	// notBuilt also stands for one that hung, or failed only for a missing name.
	notBuilt fate = iota
	survived
	caught
)

// runMutants has the candidates show that they test the change, and runs as many more mutants as the check asks for.
func (t *trial) runMutants() error {
	if len(t.candidates) == 0 && t.check.Mutants == 0 {
		return nil
	}
	mutants, err := t.makeMutants()
	if err != nil {
		return err
	}
	t.mutants = &engine.Mutants{Survivors: []string{}}
	wanted := t.check.Mutants
	if len(t.candidates) > 0 {
		wanted = max(wanted, mostSurvivors)
	}
	giveUp := time.Now().Add(mutantTimeouts * contract.Seconds(t.check.TimeoutSeconds))
	var catchers []*results.Test
	var missed []string
	built := 0
	for i, m := range mutants[:min(len(mutants), triesPerMutant*wanted)] {
		isProved := len(t.candidates) == 0 || len(catchers) > 0
		if built == wanted || isProved && built >= t.check.Mutants || i > 0 && time.Now().After(giveUp) {
			break
		}
		result, by, err := t.tryMutant(m, !isProved)
		if err != nil {
			return err
		}
		if result == notBuilt {
			continue
		}
		built++
		catchers = append(catchers, by...)
		missed = append(missed, m.String())
		if result == caught {
			t.mutants.Caught++
		} else {
			t.mutants.Survivors = append(t.mutants.Survivors, t.Mask(m.String()))
		}
	}
	return t.judgeCandidates(catchers, missed)
}

func (t *trial) judgeCandidates(catchers []*results.Test, missed []string) error {
	if len(t.candidates) == 0 {
		return nil
	}
	caughtOne := setOf(catchers)
	names := t.some(results.IDs(results.Leaves(t.candidates)))
	gained := slices.DeleteFunc(slices.Clone(t.candidates), func(test *results.Test) bool {
		return t.passedOnBase(test) && !caughtOne.has(test)
	})
	t.gained = results.IDs(results.Leaves(gained))
	switch {
	case len(catchers) > 0:
		return nil
	case len(missed) == 0:
		t.ask(
			engine.NoMutantBuilds,
			"in the check %s, the new tests cannot run without the change, and no mutant of it builds, so nothing shows that they test it: %s",
			t.check.Name,
			names,
		)
		return nil
	}
	refusal := guard.Refuse(ProveNothing, "in the check %s, the new tests cannot run without the change, and catch none of %d faults put into it: %s",
		t.check.Name, len(missed), names)
	if !t.isHeldOut() {
		refusal.Detail = "Assert what the new code does. The new tests still pass after each of these edits:\n" + strings.Join(missed, "\n")
	}
	return refusal
}

// tryMutant returns what became of a mutant and, if seeksProof is set, the candidates that caught it.
func (t *trial) tryMutant(m source.Mutant, seeksProof bool) (fate, []*results.Test, error) {
	entry, err := t.entryOf(m)
	if err != nil {
		return notBuilt, nil, err
	}
	o := order{phase: engine.Mutant, timeout: min(t.hangTime(), contract.Seconds(t.check.TimeoutSeconds))}
	if o.commit, err = t.Workspaces.Variant(t.ctx, t.change.Commit, []git.Entry{entry}); err != nil {
		return notBuilt, nil, err
	}
	judges := t.candidates
	if t.check.Mutants > 0 {
		judges = t.steadyPasses(func(*results.Test) bool { return true })
	}
	o.plan.Only = t.only(judges)
	r, err := t.run(o)
	if err != nil {
		return notBuilt, nil, err
	}
	r.log = append(fmt.Appendf(nil, "tau-run: the mutant is %s\n", m), r.log...)
	if t.byExitCode() {
		return fateByExitCode(r), nil, nil
	}
	failed := setOf(slices.DeleteFunc(results.Leaves(r.report.Failures()), func(test *results.Test) bool {
		return test.Status == results.Unbuilt || test.Status == results.Unfinished && r.timedOut() || test.LacksName()
	}))
	switch {
	case slices.ContainsFunc(judges, failed.has) && seeksProof:
		by, err := t.ownCatchers(slices.DeleteFunc(slices.Clone(t.candidates), func(test *results.Test) bool {
			return !failed.has(test)
		}), entry)
		return caught, by, err
	case slices.ContainsFunc(judges, failed.has):
		return caught, nil, nil
	case slices.ContainsFunc(judges, func(test *results.Test) bool { return r.report.StatusOf(test) != results.Passed }):
		return notBuilt, nil, nil
	}
	return survived, nil, nil
}

func fateByExitCode(r *run) fate {
	switch {
	case r.ExitCode == nil:
		return notBuilt
	case r.exitedZero():
		return survived
	}
	return caught
}

// ownCatchers drops the old tests that would have caught the mutant as they were. They only share a file with an edit.
func (t *trial) ownCatchers(catchers []*results.Test, mutant git.Entry) ([]*results.Test, error) {
	isOld := func(test *results.Test) bool { return t.passedOnBase(test) && !t.sides.editedInline.has(test) }
	if fresh := slices.DeleteFunc(slices.Clone(catchers), isOld); len(fresh) > 0 || len(catchers) == 0 {
		return fresh, nil
	}
	commit, err := t.Workspaces.Variant(t.ctx, t.change.Base, append(slices.Clone(t.sides.code), mutant))
	if err != nil {
		return nil, err
	}
	o := order{phase: engine.Mutant, commit: commit, timeout: t.hangTime()}
	o.plan.Only = t.only(catchers)
	old, err := t.run(o)
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(catchers, func(test *results.Test) bool {
		return old.report.StatusOf(test).IsFailure() && !slices.Contains(t.changed, test.ID())
	}), nil
}

func (t *trial) entryOf(m source.Mutant) (entry git.Entry, err error) {
	entry = t.sides.code[slices.IndexFunc(t.sides.code, func(e git.Entry) bool { return e.Path == m.File.Path })]
	entry.NewID, err = t.Workspaces.Repo.StoreBlob(t.ctx, m.Content())
	return entry, err
}

func (t *trial) makeMutants() ([]source.Mutant, error) {
	code, err := t.hunksOf(t.sides.code)
	if err != nil {
		return nil, err
	}
	tests, err := t.hunksOf(t.sides.tests)
	if err != nil {
		return nil, err
	}
	var newTests strings.Builder
	for _, f := range tests {
		lines := strings.SplitAfter(f.Content, "\n")
		for _, hunk := range f.Hunks {
			newTests.WriteString(strings.Join(lines[min(hunk.Line-1, len(lines)):min(hunk.Line-1+hunk.Lines, len(lines))], ""))
		}
	}
	return source.Mutants(code, newTests.String()), nil
}

// hunksOf reads the source files among the entries, with the lines that the change added to each.
func (t *trial) hunksOf(entries []git.Entry) ([]source.ChangedFile, error) {
	byPath := map[string]git.Entry{}
	var paths []string
	for _, e := range entries {
		if git.IsFile(e.NewMode) && source.IsCode(e.Path) {
			byPath[e.Path] = e
			paths = append(paths, e.Path)
		}
	}
	var patch bytes.Buffer
	if err := t.Workspaces.Repo.Hunks(t.ctx, t.change.Base, t.change.Commit, paths, &patch); err != nil {
		return nil, err
	}
	parsed, _, err := gitdiff.Parse(&patch)
	if err != nil {
		return nil, err
	}
	var files []source.ChangedFile
	for _, diff := range parsed {
		e, known := byPath[diff.NewName]
		if !known {
			continue
		}
		f := source.ChangedFile{Path: e.Path}
		if f.Content, err = t.sourceOf(e.Path, e.NewMode, e.NewID); err != nil {
			return nil, err
		}
		for _, fragment := range diff.TextFragments {
			f.Hunks = append(f.Hunks, hunkOf(fragment))
		}
		files = append(files, f)
	}
	return files, nil
}

func hunkOf(fragment *gitdiff.TextFragment) source.Hunk {
	hunk := source.Hunk{Line: int(fragment.NewPosition), Lines: int(fragment.NewLines)}
	if hunk.Lines == 0 {
		hunk.Line++ // Git names the line before a removal.
	}
	var removed strings.Builder
	for _, line := range fragment.Lines {
		if line.Op == gitdiff.OpDelete {
			removed.WriteString(line.Line)
		}
	}
	hunk.Removed = removed.String()
	return hunk
}
