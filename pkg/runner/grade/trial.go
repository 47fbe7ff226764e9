package grade

import (
	"context"
	"errors"
	"fmt"
	"path"
	"strings"

	"github.com/tau-run/tau-run/internal/base/logs"
	"github.com/tau-run/tau-run/pkg/contract"
	"github.com/tau-run/tau-run/pkg/runner/engine"
	"github.com/tau-run/tau-run/pkg/runner/grade/record"
	"github.com/tau-run/tau-run/pkg/runner/grade/results"
	"github.com/tau-run/tau-run/pkg/runner/guard"
	"github.com/tau-run/tau-run/pkg/runner/workspace"
)

// trial is the grading of one change by one check.
type trial struct {
	*Grader
	ctx    context.Context
	check  *contract.Check
	change Change
	// phase is what the run on the change itself is called.
	phase    string
	approved func(id string) bool

	sides sides
	// base is nil if there is no change, and before until a rule needs it.
	base, before, after *run
	runs                []*run
	// focus is the part of the tests that may be run alone. It is nil until that has been tried.
	focus *focus

	// candidates are the tests that must catch a mutant, because nothing else shows that they test the change.
	candidates []*results.Test
	// unstable has the tests that both passed and failed on one tree, and flaky those of them that do so on the base.
	unstable, flaky          set
	gained, changed, removed []string
	mutants                  *engine.Mutants
	questions                []engine.Question
}

// set is a set of tests, by ID.
type set map[string]*results.Test

func (s set) has(t *results.Test) bool { return s[t.ID()] != nil }

func (s set) add(tests ...*results.Test) {
	for _, t := range tests {
		s[t.ID()] = t
	}
}

func setOf(tests []*results.Test) set {
	s := set{}
	s.add(tests...)
	return s
}

var errOutOfTime = errors.New("grading took too long")

func (g *Grader) begin(ctx context.Context, check *contract.Check, change Change) (*trial, context.CancelFunc) {
	once := contract.Seconds(check.TimeoutSeconds)
	if g.Workspaces.Setup != "" {
		once += g.Workspaces.SetupTimeout
	}
	ctx, stop := context.WithTimeoutCause(ctx, contract.MostCheckRuns*max(once, leastHangTime), errOutOfTime)
	return &trial{
		Grader:   g,
		ctx:      ctx,
		check:    check,
		change:   change,
		phase:    engine.After,
		unstable: set{},
		flaky:    set{},
	}, stop
}

// judge applies the rules in order, up to the first refusal, and adds what was run and found to the result.
func (t *trial) judge(result *engine.Result, rules ...func() error) error {
	var verdict error
	for i := 0; i < len(rules) && verdict == nil; i++ {
		verdict = rules[i]()
	}
	if verdict != nil && errors.Is(context.Cause(t.ctx), errOutOfTime) {
		verdict = guard.Refuse(
			Inconclusive,
			"the runs of the check %s took over %d times its timeout together: raise timeout_seconds",
			t.check.Name,
			contract.MostCheckRuns,
		)
	}
	if verdict == nil {
		t.askIfRunnerStopped()
		verdict = t.summarise()
	}
	if verdict == nil {
		result.Questions = append(result.Questions, t.questions...)
	}
	if err := t.record(result); err != nil {
		return err
	}
	return verdict
}

// record keeps the logs, and lists the runs that decided apart from the others.
func (t *trial) record(result *engine.Result) error {
	if t.logs == nil {
		t.logs = map[string]int{}
	}
	for _, r := range t.runs {
		name := t.check.Name + "." + r.Phase
		t.logs[name]++
		if t.logs[name] > 1 {
			name += fmt.Sprint(".", t.logs[name])
		}
		kept, err := t.Keep(path.Join("checks", name+".log"), r.log)
		if err != nil {
			return err
		}
		r.Log = &kept
		if r != t.before && r != t.after {
			result.Supporting = append(result.Supporting, r.CheckRun)
		}
	}
	for _, r := range []*run{t.before, t.after} {
		if r != nil {
			result.Checks = append(result.Checks, r.CheckRun)
		}
	}
	return nil
}

// byExitCode reports whether the command names no test, so that its exit code is all that is known.
func (t *trial) byExitCode() bool { return t.after.report.IsEmpty() && !t.declaresReport() }

func (t *trial) declaresReport() bool {
	return t.check.Report != "" || t.reach().Says(func(text string) bool { return strings.Contains(text, record.ReportVariable) })
}

func (t *trial) reach() workspace.Reach {
	return workspace.Reach{Script: string(t.check.Run), Env: t.Workspaces.Environment(t.purpose())}
}

func (t *trial) isHeldOut() bool { return t.check.HeldOut != "" }

func (t *trial) purpose() workspace.Purpose {
	if t.isHeldOut() {
		return workspace.HeldOutCheck
	}
	return workspace.Check
}

// some names the first few tests of a list. Those of a held-out check are only counted, as the message may reach the agent.
func (t *trial) some(ids []string) string {
	const most = 5
	switch {
	case t.isHeldOut():
		return fmt.Sprintf("%d of its tests", len(ids))
	case len(ids) > most:
		return t.Mask(fmt.Sprintf("%.600s and %d more", strings.Join(ids[:most], ", "), len(ids)-most))
	}
	return t.Mask(fmt.Sprintf("%.600s", strings.Join(ids, ", ")))
}

// refuse makes a refusal whose detail tells the next attempt how the tests failed, or else what the run printed.
func (t *trial) refuse(code engine.Code, r *run, tests []*results.Test, format string, args ...any) *guard.Refusal {
	refusal := guard.Refuse(code, format, args...)
	if r != nil && !t.isHeldOut() {
		refusal.Message = r.ended.WithHint(refusal.Message)
	}
	switch {
	case t.isHeldOut() && code == Failed:
		refusal.Message = "the held-out check " + t.check.Name + " failed"
	case t.isHeldOut() || r == nil:
	case len(tests) == 0:
		refusal.Detail = logs.Last(logs.WithoutColours(string(r.log)), workspace.DetailBytes)
	default:
		refusal.Detail = explain(tests, r)
	}
	return refusal
}

// explain shares the room for a detail among the first failures. Those that gave no message get the end of the log.
func explain(tests []*results.Test, r *run) string {
	const mostExplained, mostListed = 8, 50
	var text strings.Builder
	room := workspace.DetailBytes / min(len(tests), mostExplained)
	silent := false
	for i, test := range tests[:min(len(tests), mostListed)] {
		fmt.Fprintf(&text, "%s: %.300s\n", strings.ToUpper(string(test.Status)), test.ID())
		if i < mostExplained {
			fmt.Fprintf(&text, "%s\n\n", logs.Clip(logs.WithoutColours(test.Message), room))
			silent = silent || test.Message == "" || test.Status == results.Unfinished
		}
	}
	if silent {
		text.WriteString(logs.Last(logs.WithoutColours(string(r.log)), workspace.DetailBytes/2))
	}
	return strings.TrimSpace(text.String())
}

func (t *trial) ask(code engine.Code, format string, args ...any) {
	t.questions = append(t.questions, engine.Question{Code: code, Message: fmt.Sprintf(format, args...)})
}
