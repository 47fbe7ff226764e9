package engine_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/tau-run/tau-run/internal/base/document"
	"github.com/tau-run/tau-run/pkg/contract"
	"github.com/tau-run/tau-run/pkg/runner/engine"
)

// play runs a contract through steps such as "a PASS", "b FAIL next" or "crash", and returns
// each start and cancellation, then the status, alerts and attempts.
func play(t *testing.T, yaml string, steps ...string) string {
	t.Helper()
	c, found := contract.FromDocument(document.Parse("c.yaml", []byte("dag_id: d\ngoal: {summary: x}\n"+yaml)), contract.Options{NoFiles: true})
	if c == nil {
		t.Fatal(found)
	}
	now, said, running := time.Unix(1e9, 0), []string{}, map[string]*engine.Attempt{}
	run, _ := engine.New(engine.Event{Type: engine.RunStarted, Time: now, Contract: c})
	apply := func(e engine.Event) {
		e.Time = now
		effects, err := run.Apply(e)
		if err != nil {
			t.Fatal(err)
		}
		for _, effect := range effects {
			if a := effect.Dispatch; a != nil {
				said, running[a.Task.Name()] = append(said, "+"+a.Task.Name()), a
			} else {
				said = append(said, "-"+effect.Cancel.Task.Name())
			}
		}
	}
	for _, step := range append(steps, "") {
		now = now.Add(time.Hour)
		for e, proposed := run.Next(now); proposed; e, proposed = run.Next(now) {
			apply(e)
		}
		switch words := append(strings.Fields(step), "", ""); words[0] {
		case "":
		case "crash":
			apply(engine.Event{Type: engine.RunInterrupted})
			apply(engine.Event{Type: engine.RunResumed})
		default:
			e := running[words[0]].Event(engine.AttemptFinished)
			e.Result = &engine.Result{Status: engine.Status(words[1]), Next: words[2]}
			apply(e)
		}
	}
	if run.NeedsAudit() {
		apply(engine.Event{Type: engine.RunAudited})
	}
	said = append(said, string(run.Status()))
	for _, alert := range run.Alerts() {
		said = append(said, string(alert.Code))
	}
	for _, n := range run.Nodes {
		if n.Works() {
			said = append(said, fmt.Sprint(n.ID, "=", n.Attempts()))
		}
	}
	return strings.Join(said, " ")
}

func TestTranscripts(t *testing.T) {
	const loop = `
limits: {max_concurrency: 4}
nodes:
  - {id: fix, run: x, max_attempts: 2}
  - {id: review, run: x, max_attempts: 2, depends_on: [fix]}
  - {id: docs, run: x, depends_on: [fix]}
  - {id: apart, run: x}
edges: [{from: review, to: fix, when: 'result.status == "REVISE"'}]`
	const turns = `
terminal_nodes: [human]
nodes:
  - {id: a, command_spec: s, max_attempts: 3}
  - {id: b, command_spec: s, max_attempts: 3}
  - {id: c, command_spec: s, max_attempts: 3}
edges: [{from: a, to: b}, {from: a, to: c}, {from: b, to: c}, {from: b, to: human}, {from: c, to: b}]`
	for name, test := range map[string]struct {
		yaml  string
		steps []string
		want  string
	}{
		"a back edge cancels and refunds what follows its target, and spares other branches": {loop,
			[]string{"apart PASS", "fix PASS", "review REVISE", "fix PASS", "docs PASS", "docs PASS", "review PASS"},
			"+fix +apart +review +docs -docs +fix +review +docs PASS fix=2 review=2 docs=1 apart=1"},
		"a superseded PASS counts for nothing": {loop,
			[]string{"apart PASS", "fix PASS", "docs PASS", "review REVISE", "fix PASS", "review PASS"},
			"+fix +apart +review +docs +fix +review BLOCKED max_attempts_exceeded fix=2 review=2 docs=1 apart=1"},
		"a status that no edge tests is a failed attempt": {loop,
			[]string{"apart PASS", "fix PASS", "docs PASS", "review FAIL", "review PASS"},
			"+fix +apart +review +docs +review PASS fix=1 review=2 docs=1 apart=1"},
		"a sequential contract passes one turn along": {turns,
			[]string{"a PASS c", "c PASS b", "b PASS human"}, "+a +c +b PASS a=1 b=1 c=1"},
		"a failure that names the terminal does not pass": {turns,
			[]string{"a PASS b", "b BLOCKED human"}, "+a +b BLOCKED node_blocked a=1 b=1 c=0"},
		"only three interruptions are free": {"nodes: [{id: a, run: x, idempotent: true}]",
			[]string{"crash", "crash", "crash", "crash"}, "+a +a +a +a BLOCKED max_attempts_exceeded a=1"},
		"a join does not absorb a failure that also skips other work": {`
limits: {max_concurrency: 4}
nodes:
  - {id: a, run: x}
  - {id: b, run: x}
  - {id: needs-a, run: x, depends_on: [a]}
  - {id: j, depends_on: [a, b], join: {policy: any_success}}`,
			[]string{"a FAIL", "b PASS"}, "+a +b BLOCKED node_failed a=1 b=1 needs-a=0"},
	} {
		t.Run(name, func(t *testing.T) {
			if got := play(t, test.yaml, test.steps...); got != test.want {
				t.Errorf("got  %s\nwant %s", got, test.want)
			}
		})
	}
}

func TestJoinPolicies(t *testing.T) {
	for _, test := range []struct{ join, results, want string }{
		{"all_success", "PASS PASS PASS", "+next"},
		{"all_success", "PASS FAIL", "-c RUNNING node_failed join_all_success_not_met"},
		{"all_terminal", "FAIL FAIL PASS", "+next"},
		{"any_success", "FAIL PASS", "-c +next"},
		{"any_success", "FAIL FAIL FAIL", "join_any_success_not_met"},
		{"minimum_success_count, required_successes: 2", "PASS FAIL PASS", "+next"},
		{"minimum_success_count, required_successes: 2", "FAIL FAIL", "join_minimum_success_count_impossible"},
		{"exact_success_count, required_successes: 1", "FAIL PASS FAIL", "+next"},
		{"exact_success_count, required_successes: 1", "PASS PASS", "join_exact_success_count_impossible"},
		{"quorum, quorum_fraction: {numerator: 1, denominator: 2}", "PASS PASS", "-c +next"},
		{"quorum, quorum_fraction: {numerator: 1, denominator: 2}", "PASS FAIL FAIL", "join_quorum_impossible"},
		{"fail_fast", "FAIL", "-b -c RUNNING node_failed join_fail_fast_adverse_input"},
		{"collect_failures", "PASS FAIL PASS", "+next"},
		{"collect_failures", "PASS PASS PASS", "+c PASS"},
	} {
		var steps []string
		for i, status := range strings.Fields(test.results) {
			steps = append(steps, fmt.Sprintf("%c %s", 'a'+i, status))
		}
		got := play(t, `
limits: {max_concurrency: 4}
nodes: [{id: a, run: x}, {id: b, run: x}, {id: c, run: x}, {id: next, run: x, depends_on: [j]},
  {id: j, depends_on: [a, b, c], join: {policy: `+test.join+`}}]`, steps...)
		if !strings.Contains(got, test.want) {
			t.Errorf("%s with %s: got %q, want it to have %q", test.join, test.results, got, test.want)
		}
	}
}

func TestAnEmptyForEachCannotLoopForEver(t *testing.T) {
	got := play(t, "nodes: [{id: a, run: x, for_each: [], max_attempts: 2}]\nedges: [{from: a, to: a, when: 'true'}]")
	if want := "BLOCKED max_attempts_exceeded a=0"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestAForgedHistoryIsRefused(t *testing.T) {
	c, _ := contract.FromDocument(document.Parse("c.yaml", []byte(
		"dag_id: d\ngoal: {summary: x}\nnodes: [{id: a, run: x}, {id: b, run: x, depends_on: [a]}, {id: g, executor: human, depends_on: [b]}]",
	)), contract.Options{})
	for _, e := range []engine.Event{
		{Type: engine.AttemptStarted, Node: "b", Attempt: 1},
		{Type: engine.AttemptFinished, Node: "a", Attempt: 1, Result: &engine.Result{Status: engine.Pass}},
		{Type: engine.GateDecided, Node: "g", Decision: &engine.Decision{Approved: true}},
		{Type: engine.RunAudited}, {Type: engine.ContractAmended, Contract: c}, {Type: engine.RunStarted, Contract: c}, {Type: "new"},
	} {
		run, _ := engine.New(engine.Event{Type: engine.RunStarted, Contract: c})
		if _, err := run.Apply(e); err == nil {
			t.Errorf("%s was accepted", e.Type)
		}
	}
	if _, err := engine.New(engine.Event{Type: engine.RunStarted, Format: engine.Format + 1, Contract: c}); err == nil {
		t.Error("a later format was accepted")
	}
}
