package engine_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/tau-run/tau-run/internal/base/document"
	"github.com/tau-run/tau-run/pkg/contract"
	"github.com/tau-run/tau-run/pkg/runner/engine"
)

// The seed is fixed so that the test never flakes. Pass -rapid.seed and -rapid.checks to search further.
func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1")
	_ = flag.Set("rapid.checks", "4000")
	_ = flag.Set("rapid.nofailfile", "true")
	os.Exit(m.Run())
}

type object = map[string]any

func pick[T any](t *rapid.T, choices ...T) T { return rapid.SampledFrom(choices).Draw(t, "choice") }

func oneIn(t *rapid.T, n int) bool { return rapid.IntRange(1, n).Draw(t, "chance") == n }

func randomNode(t *rapid.T, id string, inputs int) object {
	node := object{"id": id, "run": "true", "max_attempts": pick(t, 2, 3, 2, 1), "mutates": oneIn(t, 4), "idempotent": oneIn(t, 2)}
	switch pick(t, "plain", "plain", "plain", "agent", "items", "gate") {
	case "agent":
		node["agent"] = pick(t, "coder", "reviewer")
	case "items":
		node["for_each"] = fmt.Sprintf("range(%d)", pick(t, 2, 0, 3))
		node["max_failures"] = pick(t, 0, 1)
	case "gate":
		node = object{"id": id, "executor": "human"}
	}
	if inputs >= 2 && oneIn(t, 2) {
		node["join"] = pick(t, object{"policy": "all_success"}, object{"policy": "any_success"}, object{"policy": "fail_fast"},
			object{"policy": "all_terminal", "timeout_seconds": 2}, object{"policy": "collect_failures"},
			object{"policy": "exact_success_count", "required_successes": 1}, object{"policy": "minimum_success_count", "required_successes": 2},
			object{"policy": "quorum", "quorum_fraction": object{"numerator": 2, "denominator": 3}})
	}
	return node
}

func randomContract(t *rapid.T) *contract.Contract {
	size := rapid.IntRange(1, 8).Draw(t, "size")
	nodes := []object{}
	edges := []object{}
	depends := make([][]string, size)
	inputs := make([]int, size)
	for from := range size {
		node := randomNode(t, fmt.Sprint("n", from), inputs[from])
		rule := pick(t, "all", "depends_on", "when", "label")
		node["depends_on"], nodes = depends[from], append(nodes, node)
		for to := range size {
			if to > from && !oneIn(t, 2) || to <= from && (!oneIn(t, 4) || rule == "all" || rule == "depends_on") {
				continue
			}
			inputs[to]++
			edge := object{"from": node["id"], "to": fmt.Sprint("n", to)}
			switch rule {
			case "depends_on":
				depends[to] = append(depends[to], fmt.Sprint("n", from))
				continue
			case "when":
				edge["when"] = pick(
					t,
					`result.status == "PASS"`,
					`result.status != "PASS"`,
					`result.status == "REVISE"`,
					"try(result.output.left, false)",
				)
				node["route"] = object{"mode": pick(t, "fanout", "first_match", "exclusive")}
			case "label":
				edge["condition"] = fmt.Sprint("label", to)
			}
			edges = append(edges, edge)
		}
	}
	text, _ := json.Marshal(object{"dag_id": "random", "goal": object{"summary": "x"}, "nodes": nodes, "edges": edges,
		"limits": object{"max_concurrency": pick(t, 2, 1, 4), "max_total_attempts": pick(t, 100, 100, 5)}})
	c, _ := contract.FromDocument(document.Parse("random.json", text), contract.Options{})
	if c == nil {
		t.Skip("not a valid contract")
	}
	t.Log(string(text))
	return c
}

// world plays the runner, the nodes and the people.
type world struct {
	*rapid.T
	run     *engine.Run
	now     time.Time
	events  []engine.Event
	running []*engine.Attempt
	// free counts the crashes, waits and rejections left, which spend no attempt and so could go on for ever.
	free, repairs int
}

func (w *world) apply(e engine.Event) {
	w.now = w.now.Add(time.Millisecond)
	e.Time = w.now
	w.events = append(w.events, e)
	effects, err := w.run.Apply(e)
	if err != nil {
		w.Fatalf("%s: %v", e.Type, err)
	}
	for _, effect := range effects {
		if effect.Dispatch != nil {
			w.running = append(w.running, effect.Dispatch)
		}
	}
	w.checkLimits()
}

func (w *world) checkLimits() {
	limits, total, mutating, seen := w.run.Contract.Limits, 0, 0, map[*engine.Task]bool{}
	for _, a := range w.running {
		if a.Task.Node.Mutates {
			mutating++
		}
		if seen[a.Task] {
			w.Fatalf("%s runs twice at once", a.Task.Name())
		}
		seen[a.Task] = true
	}
	for _, n := range w.run.Nodes {
		total += n.Attempts()
		for _, t := range n.Tasks() {
			if t.Spent > n.MaxAttempts*(1+w.repairs) {
				w.Fatalf("%s has spent %d attempts", t.Name(), t.Spent)
			}
		}
	}
	if len(w.running) > limits.MaxConcurrency || mutating > 1 || total > limits.MaxTotalAttempts*(1+w.repairs) {
		w.Fatalf("%d running, %d mutating, %d spent", len(w.running), mutating, total)
	}
}

func (w *world) spendFree() bool {
	w.free--
	return w.free >= 0
}

func (w *world) finishOne() {
	i := rapid.IntRange(0, len(w.running)-1).Draw(w.T, "finishing")
	a := w.running[i]
	result := &engine.Result{Status: pick(w.T, engine.Pass, "PASS", "PASS", "PASS", "PASS", "REVISE", "FAIL", "odd")}
	w.running, result.Output = slices.Delete(w.running, i, i+1), object{"left": oneIn(w.T, 2)}
	if out := a.Task.Node.Out; len(out) > 0 {
		result.Next = pick(w.T, out...).To.ID
	}
	if result.Status == "odd" {
		odd := pick(w.T, engine.Result{Status: "FAIL", Refused: true}, engine.Result{Status: "FAIL", Refused: true, Drift: true},
			engine.Result{Status: "FAIL", Churn: true}, engine.Result{Status: "WAITING"}, engine.Result{Status: "FAIL", RetryAfterSeconds: 3})
		result = &odd
		if !w.spendFree() {
			result = &engine.Result{Status: "BLOCKED"}
		}
	}
	e := a.Event(engine.AttemptFinished)
	e.Result = result
	w.apply(e)
}

func (w *world) resume() {
	w.apply(engine.Event{Type: engine.RunResumed, GoAhead: true, Correction: &engine.Correction{BlockerReport: "r", SearchReceipt: "s"}})
}

// step does one thing that could happen now, and reports whether there was one.
func (w *world) step() bool {
	e, proposed := w.run.Next(w.now)
	gates := w.run.Gates()
	switch {
	case proposed:
		w.apply(e)
	case len(w.running) > 0 && oneIn(w.T, 12) && w.spendFree():
		w.running = nil
		w.apply(engine.Event{Type: engine.RunInterrupted})
		w.resume()
	case len(gates) > 0 && (!w.run.Busy() || oneIn(w.T, 2)):
		gate := pick(w.T, gates...)
		if w.free < -20 {
			w.Skip("only people are keeping this loop going")
		}
		w.spendFree()
		w.apply(
			engine.Event{Type: engine.GateDecided, Node: gate.ID, Decision: &engine.Decision{Approved: !oneIn(w.T, 4), Binding: w.run.Binding(gate)}},
		)
	case w.run.Wake(w.now).After(w.now) && w.run.Busy() && (len(w.running) == 0 || oneIn(w.T, 4)):
		w.now = w.run.Wake(w.now)
	case len(w.running) > 0:
		w.finishOne()
	case w.run.NeedsAudit():
		w.apply(engine.Event{Type: engine.RunAudited})
	case w.run.Status() == engine.Waiting:
		w.resume()
	default:
		return w.repair()
	}
	return true
}

func (w *world) repair() bool {
	ended := slices.DeleteFunc(slices.Clone(w.run.Nodes), func(n *engine.Node) bool { return n.Result == nil })
	if w.repairs > 0 || len(ended) == 0 || !oneIn(w.T, 3) {
		return false
	}
	w.repairs++
	w.apply(engine.Event{Type: engine.NodeRepaired, Node: pick(w.T, ended...).ID})
	return true
}

func leadsToJoin(v *contract.Vertex) bool {
	return slices.ContainsFunc(v.Out, func(link *contract.Link) bool {
		return !link.Back && (link.To.Join != nil || leadsToJoin(link.To))
	})
}

// checkPass holds a PASS to what it promises, from the history and the graph alone.
func (w *world) checkPass() {
	for _, n := range w.run.Nodes {
		status := w.run.NodeStatus(n)
		if status != engine.Pass && status != engine.Skipped && !leadsToJoin(n.Vertex) {
			w.Fatalf("the run passed with %s %s", n.ID, status)
		}
		if status != engine.Pass {
			continue
		}
		if n.IsGate() && !n.Decision.Approved || len(n.FailedItems()) > n.MaxFailures {
			w.Fatalf("%s passed without its due", n.ID)
		}
		for _, t := range n.Tasks() {
			if t.Passed() && (t.Accepted.Void || t.Accepted.Result.Status != engine.Pass) || !t.Passed() && t.Item == nil {
				w.Fatalf("%s passed without an accepted attempt", t.Name())
			}
			w.checkFresh(n, t)
		}
	}
}

// checkFresh makes sure that no result rests on one that was replaced afterwards.
func (w *world) checkFresh(n *engine.Node, t *engine.Task) {
	for _, id := range n.DependsOn {
		if n.Join != nil || !t.Passed() {
			return
		}
		before := w.run.Node(id)
		if w.run.NodeStatus(before) != engine.Pass {
			w.Fatalf("%s passed although %s did not", n.ID, id)
		}
		for _, earlier := range before.Tasks() {
			if earlier.Passed() && earlier.Accepted.Ended.After(t.Accepted.Started) {
				w.Fatalf("%s passed on an older result of %s", n.ID, id)
			}
		}
	}
}

func summary(run *engine.Run) (lines []string) {
	for _, n := range run.Nodes {
		lines = append(lines, fmt.Sprint(n.ID, run.NodeStatus(n), n.Attempts()))
	}
	return append(lines, string(run.Status()), fmt.Sprint(run.Alerts()))
}

func TestAnyRunEndsWithinItsLimitsAndPassesOnlyWhenItShould(t *testing.T) {
	outcomes := map[engine.Status]int{}
	rapid.Check(t, func(t *rapid.T) {
		first := engine.Event{Type: engine.RunStarted, Time: time.Unix(1e9, 0), Contract: randomContract(t)}
		run, err := engine.New(first)
		if err != nil {
			t.Fatal(err)
		}
		w := &world{T: t, run: run, now: first.Time, free: 6}
		for steps := 0; w.step(); steps++ {
			if steps > 2000 {
				t.Fatalf("the run does not end: %v", summary(run))
			}
		}
		if !run.Finished() || run.Status() == engine.Blocked && len(run.Alerts()) == 0 {
			t.Fatalf("the run is stuck: %v", summary(run))
		}
		outcomes[run.Status()]++
		if run.Status() == engine.Pass {
			w.checkPass()
		}

		replayed, _ := engine.New(first)
		for _, e := range w.events {
			if _, err := replayed.Apply(e); err != nil {
				t.Fatal(err)
			}
		}
		if diff := cmp.Diff(summary(run), summary(replayed)); diff != "" {
			t.Fatalf("the replay differs:\n%s", diff)
		}
	})
	if !t.Failed() && (outcomes[engine.Pass] < 100 || outcomes[engine.Blocked] < 100) {
		t.Errorf("the graphs are too one-sided to show much: %v", outcomes)
	}
}
