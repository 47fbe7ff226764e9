package backlog

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/tau-run/tau-run/internal/base/durable"
	"github.com/tau-run/tau-run/internal/base/problem"
	"github.com/tau-run/tau-run/internal/queue"
	"github.com/tau-run/tau-run/pkg/contract"
	"github.com/tau-run/tau-run/pkg/runner/engine"
	"github.com/tau-run/tau-run/pkg/runner/receipt"
	"github.com/tau-run/tau-run/pkg/runner/store"
)

// record is what is stored of a row that has had its turn.
type record struct {
	Name    string `json:"name"`
	RunDir  string `json:"run_dir,omitempty"`
	Earlier string `json:"earlier,omitempty"`
	// Skipped says why it has no run, and Exit is the exit code of that.
	Skipped *problem.Problem `json:"skipped,omitempty"`
	Exit    int              `json:"exit,omitempty"`
}

func (r record) job() queue.Job { return queue.Job{Dir: r.RunDir, Earlier: r.Earlier} }

func (b *Batch) recordPath(number int) string { return b.path("rows", fmt.Sprint(number, ".json")) }

// record returns the zero value for a row that has not had its turn.
func (b *Batch) record(number int) (r record, err error) {
	err = readJSON(b.recordPath(number), &r)
	if errors.Is(err, fs.ErrNotExist) {
		return r, nil
	}
	return r, err
}

// Skip records why a row has no run.
func (b *Batch) Skip(row Row, why error) error {
	p := problem.Of(why)
	if mistakes, isInvalid := errors.AsType[contract.Diagnostics](why); isInvalid {
		p = problem.New(problem.Invalid, mistakes[0].Code, mistakes[0].Suggestion, "%s", mistakes[0].Message)
	}
	return durable.PutJSON(b.recordPath(row.Number), record{Name: row.Name(), Skipped: p, Exit: p.Exit})
}

// Reopen gives a row that was skipped another turn, and reports whether it was one.
func (b *Batch) Reopen(row Row) (bool, error) {
	stored, err := b.record(row.Number)
	if err != nil || stored.Skipped == nil {
		return false, err
	}
	return true, os.Remove(b.recordPath(row.Number))
}

// Outcome is the receipt of a row's run, or why it has none.
type Outcome struct {
	Name    string
	Receipt *receipt.Receipt
	Err     error
}

var (
	errNotStarted = problem.New(problem.NotReady, "not_started", "", "it has not been started")
	errRemoved    = problem.New(problem.Blocked, store.NotFound, "pass --no-resume to run the whole batch again", "its run has been removed")
)

// Outcome says how a row stands now.
func (b *Batch) Outcome(number int) Outcome {
	stored, err := b.record(number)
	outcome := Outcome{Name: cmp.Or(stored.Name, fmt.Sprint("row ", number)), Err: err}
	switch {
	case err != nil:
	case stored.Skipped != nil:
		stored.Skipped.Exit = stored.Exit
		outcome.Err = stored.Skipped
	case stored.RunDir != "" && isGone(stored.RunDir):
		outcome.Err = errRemoved
	case !stored.job().HasStarted():
		outcome.Err = errNotStarted
	default:
		outcome.Receipt, _, outcome.Err = store.Read(stored.RunDir)
	}
	return outcome
}

func isGone(dir string) bool {
	_, err := os.Stat(dir)
	return errors.Is(err, fs.ErrNotExist)
}

// Exit is the exit code that the row alone would give.
func (o Outcome) Exit() int {
	if o.Err != nil {
		return problem.Of(o.Err).Exit
	}
	return o.Receipt.ExitCode()
}

// isOver reports whether the row has had its run, and that has ended.
func (o Outcome) isOver() bool {
	return errors.Is(o.Err, errRemoved) || o.Receipt != nil && o.Exit() <= problem.Blocked
}

// hasStopped reports whether nothing more will become of the row without a person.
func (o Outcome) hasStopped() bool {
	if o.Receipt == nil {
		return !errors.Is(o.Err, errNotStarted)
	}
	return o.Receipt.Signature != "" && o.Receipt.Status != engine.Interrupted && !o.Receipt.Has(engine.ReadyToResume)
}

// IsDue reports whether all the rows that a row comes after have stopped.
func (b *Batch) IsDue(row Row) bool {
	return !slices.ContainsFunc(row.After, func(number int) bool { return !b.Outcome(number).hasStopped() })
}

// Stopped returns the outcome of each row, or nil if some row is still to come.
func (b *Batch) Stopped() Outcomes {
	var outcomes Outcomes
	// From the end, one look is mostly enough to see that it has not.
	for number := b.Count; number > 0; number-- {
		outcome := b.Outcome(number)
		if !outcome.hasStopped() {
			return nil
		}
		outcomes = append(outcomes, outcome)
	}
	slices.Reverse(outcomes)
	return outcomes
}

// Outcomes has an outcome for each row, in their order.
type Outcomes []Outcome

// exitsByGravity picks a batch's exit code: the first that any of its rows has.
var exitsByGravity = []int{problem.Interrupted, problem.Broken, problem.Invalid, problem.Blocked, problem.NotReady}

// Exit is the gravest of the rows' exit codes.
func (all Outcomes) Exit() int {
	for _, exit := range exitsByGravity {
		if slices.ContainsFunc(all, func(o Outcome) bool { return o.Exit() == exit }) {
			return exit
		}
	}
	return problem.Passed
}

// Digest says in one line how the rows stand, and then names the first that have not passed.
func (all Outcomes) Digest() string {
	const mostNamed = 20
	counts := map[string]int{}
	cost := 0.0
	var details []string
	for _, o := range all {
		state, reason := o.describe()
		counts[state]++
		if o.Receipt != nil {
			cost += o.Receipt.Usage.Cost()
		}
		if reason != "" && len(details) < mostNamed {
			details = append(details, fmt.Sprintf("%s: %.200s", o.Name, strings.Join(strings.Fields(reason), " ")))
		}
	}
	line := fmt.Sprintf("%d of %d passed", counts["passed"], len(all))
	for _, state := range []string{"waiting", "failed", "not run"} {
		if counts[state] > 0 {
			line += fmt.Sprintf(", %d %s", counts[state], state)
		}
	}
	if cost > 0 {
		line += fmt.Sprintf("; the known cost is $%.2f", cost)
	}
	return strings.Join(append([]string{line}, details...), "\n")
}

func (o Outcome) describe() (state, reason string) {
	switch r := o.Receipt; {
	case r == nil:
		return "not run", o.Err.Error()
	case r.OK:
		return "passed", ""
	case o.Exit() == problem.Blocked:
		return "failed", r.Reason()
	}
	return "waiting", o.Receipt.Reason()
}
