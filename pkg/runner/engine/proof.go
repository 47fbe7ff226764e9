package engine

import (
	"slices"

	"github.com/tau-run/tau-run/internal/base/digest"
)

// Phases in which a check is run.
const (
	// Base has the old code and the old tests, Before the old code and the new tests, and After the new of both.
	Base   = "base"
	Before = "before"
	After  = "after"
	// OldTests has the new code and the old tests.
	OldTests = "old_tests"
	Mutant   = "mutant"
	// Final is the run's last commit.
	Final = "final"
)

// CheckRun binds a check's command and its results to the tree that it ran on.
type CheckRun struct {
	Node     string     `json:"node"`
	Name     string     `json:"name"`
	Phase    string     `json:"phase"`
	Command  string     `json:"command"`
	Tree     string     `json:"tree,omitempty"`
	ExitCode *int       `json:"exit_code"`
	HeldOut  digest.Sum `json:"held_out_sha256,omitzero"`
	Confined bool       `json:"confined,omitempty"`
	// PinsNothing is set when pinned matched no file, and Altered lists the pinned files that an earlier node had changed.
	PinsNothing bool      `json:"pins_nothing,omitempty"`
	Altered     []string  `json:"altered_earlier,omitempty"`
	Log         *Evidence `json:"log,omitempty"`

	// PutBack has the tracked files that the set-up had changed, and that were put back before the command ran.
	PutBack []string `json:"put_back,omitempty"`
	// Results counts the tests by how they ended. It is nil if the run gave only an exit code.
	Results map[string]int `json:"results,omitempty"`
	// Tests is what all the runs of the check have shown together. The run that was accepted has it.
	Tests *Tests `json:"tests,omitempty"`
}

// MostNamesListed is how much of each list of tests an event holds.
const MostNamesListed = 100

// Tests is what the tests say about a change.
type Tests struct {
	// ExitCodeOnly is set if the command named no test, so that its exit code decided.
	ExitCodeOnly bool `json:"exit_code_only,omitempty"`
	// NoBaseResults is set if the base ended before it reported a test, so that none could be missed.
	NoBaseResults bool `json:"no_base_results,omitempty"`
	Total         int  `json:"total"`
	// StillPass counts the tests that passed on the base, and pass with the change.
	StillPass int `json:"still_pass"`
	// Gained pass with the change, and did not without it.
	Gained []string `json:"gained"`
	// Changed passed on the base, and do not pass as they were written there.
	Changed []string `json:"changed"`
	// Removed are no longer run, but would still pass.
	Removed []string `json:"removed"`
	// Flaky come and go, and count for nothing.
	Flaky []string `json:"flaky"`
	// Excused fail on the base and with the change.
	Excused []string `json:"excused"`
	// Counts has the length of each list, by its key. A list is cut if it is long, and empty for held-out tests.
	Counts  map[string]int `json:"counts,omitempty"`
	Mutants *Mutants       `json:"mutants,omitempty"`
	// Lists has the whole of each list, if one was cut.
	Lists *Evidence `json:"lists,omitempty"`
}

// Lists of tests, by their keys.
const (
	Gained  = "gained"
	Changed = "changed"
	Removed = "removed"
	Flaky   = "flaky"
	Excused = "excused"
)

// ByKey returns each of the lists.
func (t *Tests) ByKey() map[string]*[]string {
	return map[string]*[]string{
		Gained:  &t.Gained,
		Changed: &t.Changed,
		Removed: &t.Removed,
		Flaky:   &t.Flaky,
		Excused: &t.Excused,
	}
}

// Mutants is how the tests did against small edits to the change. Those that did not build are not counted.
type Mutants struct {
	Caught    int      `json:"caught"`
	Survivors []string `json:"survivors"`
}

// Codes of the questions that a check can leave for a person.
const (
	ExpectationsChanged Code = "expectations_changed"
	FlakyWithChange     Code = "flaky_with_change"
	TaskFileChanged     Code = "task_file_changed"
	NoMutantBuilds      Code = "no_mutant_builds"
	ExitUnexplained     Code = "exit_unexplained"
	HeldOutUnheard      Code = "held_out_unheard"
)

// Question is something about a change that only a person can settle.
type Question struct {
	Code    Code   `json:"code"`
	Message string `json:"message"`
	// Diff is the part of the change that it is about.
	Diff *Evidence `json:"diff,omitempty"`
}

// AllChecks returns every run of a check that the result has.
func (r *Result) AllChecks() []CheckRun { return slices.Concat(r.Checks, r.Supporting) }

// AllFinalChecks returns every run of a check that the last audit made.
func (r *Run) AllFinalChecks() []CheckRun { return slices.Concat(r.FinalChecks, r.FinalSupporting) }
