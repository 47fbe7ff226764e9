package queue

import (
	"slices"
	"testing"

	"github.com/tau-run/tau-run/internal/base/document"
	"github.com/tau-run/tau-run/internal/base/parallel"
	"github.com/tau-run/tau-run/pkg/contract"
	"github.com/tau-run/tau-run/pkg/runner/budget"
	"github.com/tau-run/tau-run/pkg/runner/engine"
	"github.com/tau-run/tau-run/pkg/runner/journal"
	"github.com/tau-run/tau-run/pkg/runner/receipt"
)

func TestWhoGoesOnWithARun(t *testing.T) {
	const nobody = Insist + 1
	event := func(kind engine.EventType) engine.Event { return engine.Event{Type: kind, Node: "n", Attempt: 1} }
	finished := func(status engine.Status) engine.Event {
		e := event(engine.AttemptFinished)
		e.Result = &engine.Result{Status: status}
		return e
	}
	started := event(engine.AttemptStarted)
	stopped := event(engine.RunStopped)
	paused := engine.Event{Type: engine.RunInterrupted, Alert: &engine.Alert{Code: budget.DailyExceeded}}
	for name, c := range map[string]struct {
		node            string
		events          []engine.Event
		alive, unsigned bool
		want            Standing
		least           Care
	}{
		"passed":                {"run: x", []engine.Event{started, finished(engine.Pass), event(engine.RunAudited), stopped}, false, false, Settled, nobody},
		"failed":                {"run: x", []engine.Event{started, finished(engine.Fail), stopped}, false, false, Settled, nobody},
		"running":               {"run: x", []engine.Event{started}, true, true, Running, nobody},
		"no receipt":            {"run: x", []engine.Event{started, finished(engine.Fail), stopped}, false, true, Unsealed, Mend},
		"killed before a start": {"run: x", nil, false, true, Died, Mend},
		"killed, idempotent":    {"run: x, idempotent: true", []engine.Event{started}, false, true, Died, Mend},
		"killed amid an effect": {"run: x", []engine.Event{started}, false, true, DiedMidway, Own},
		"stopped on purpose":    {"run: x", []engine.Event{event(engine.RunInterrupted), stopped}, false, false, Stopped, Own},
		"ready":                 {"run: x", []engine.Event{stopped}, false, false, Ready, Own},
		"out of budget":         {"run: x", []engine.Event{paused, stopped}, false, false, AwaitsBudget, Own},
		"a node waits":          {"run: x", []engine.Event{started, finished(engine.Waiting), stopped}, false, false, AwaitsNode, Insist},
		"a gate waits":          {"executor: human", []engine.Event{stopped}, false, false, AwaitsPerson, nobody},
	} {
		t.Run(name, func(t *testing.T) {
			run := fold(t, c.node, c.events)
			r := receipt.Of(run, journal.Head{}, "dir", c.alive)
			if !c.unsigned {
				r.Signature = "signed"
			}
			got := StandingOf(r, run)
			if got != c.want {
				t.Fatalf("it stands as %d, want %d", got, c.want)
			}
			for care := Mend; care <= Insist; care++ {
				if got.GoesOn(care) != (care >= c.least) {
					t.Errorf("under the care %d, going on is %v", care, got.GoesOn(care))
				}
			}
		})
	}
}

func fold(t *testing.T, node string, events []engine.Event) *engine.Run {
	t.Helper()
	text := "dag_id: d\ngoal: {summary: x}\nnodes: [{id: n, " + node + "}]"
	c, found := contract.FromDocument(document.Parse("c.yaml", []byte(text)), contract.Options{})
	if c == nil {
		t.Fatal(found)
	}
	run, err := engine.New(engine.Event{Type: engine.RunStarted, Format: engine.Format, Contract: c})
	for i := 0; i < len(events) && err == nil; i++ {
		_, err = run.Apply(events[i])
	}
	if err != nil {
		t.Fatal(err)
	}
	return run
}

func TestEachStartsInOrderAndKeepsToItsJobs(t *testing.T) {
	var order []int
	parallel.Each(5, 1, func(i int) { order = append(order, i) })
	if !slices.Equal(order, []int{0, 1, 2, 3, 4}) {
		t.Errorf("got %v", order)
	}
}
