package main

import (
	"fmt"
	"os"
	"strings"

	"github.com/tau-run/tau-run/pkg/runner/engine"
	"github.com/tau-run/tau-run/pkg/runner/journal"
)

// Each start is logged outside the run, with a grandchild that would outlive it.
const crashStep = `run: 'echo $TAU_RUN_ID $TAU_NODE_ID $TAU_IN_I $TAU_ATTEMPT >>$HOME/starts; (sleep 600 &); echo x >$TAU_ARTIFACT_DIR/f; sleep 0.0$(($$ % 4))`

const crashHead = "goal: {summary: x}\nlimits: {max_concurrency: 3, retry_backoff_seconds: 0.01}\n"

var crashShapes = map[string]string{
	"chain": `nodes:
  - {id: a, idempotent: true, max_attempts: 99, STEP'}
  - {id: b, depends_on: [a], max_attempts: 99, STEP'}
  - {id: c, depends_on: [b], idempotent: true, max_attempts: 99, STEP'}
  - {id: d, depends_on: [c], max_attempts: 99, STEP'}`,
	"fan": `nodes:
  - {id: items, for_each: range(6), inputs: {i: each.value}, idempotent: true, max_attempts: 99, STEP'}
  - {id: apart, max_attempts: 99, STEP'}
  - {id: sum, depends_on: [items, apart], max_attempts: 99, STEP; test -f $TAU_DEPS_DIR/items/5/f'}`,
	"loop": `nodes:
  - {id: fix, max_attempts: 99, idempotent: true, STEP; if grep -q feedback $TAU_INPUT; then touch $TAU_ARTIFACT_DIR/fixed; fi'}
  - {id: review, max_attempts: 99, depends_on: [fix], STEP; test -f $TAU_DEPS_DIR/fix/fixed'}
edges: [{from: review, to: fix, when: result.status == "FAIL"}]`,
}

var acceptedPerShape = map[string]int{"chain": 4, "fan": 8, "loop": 3, "gate": 2, "nightly": 1}

// watchGraphs has a watcher work through one contract of each shape. A person resumes the runs that wait for a go-ahead.
func watchGraphs(c *campaign) {
	c.write("home/starts", "")
	for name, shape := range crashShapes {
		c.write("state/inbox/"+name+".yaml", "dag_id: "+name+"\n"+crashHead+strings.ReplaceAll(shape, "STEP", crashStep))
	}
	drain := []string{"watch", "--once", "--settle", "1ms", "--jobs", fmt.Sprint(1 + c.random.IntN(3))}
	isDone := func() bool { return len(c.glob("state/inbox/done/[^.]*")) >= 2*len(crashShapes) }
	c.harry(isDone, func() []string {
		for _, dir := range c.runs("*") {
			if stateOf(dir) != engine.Pass && c.random.IntN(2) == 0 {
				return []string{"resume", dir}
			}
		}
		return drain
	})
	c.tau(0, drain...)
	all := c.glob("state/inbox/[a-z]*/[^.]*")
	if len(all) != 2*len(crashShapes) || len(c.runs("*")) != len(crashShapes) {
		c.Fatalf("each contract should be in done/ with its receipt, after one run: %q", all)
	}
	for _, dir := range c.runs("*") {
		c.checkNothingRepeated(dir)
	}
}

// checkNothingRepeated compares what really started with what the journal holds.
func (w workspace) checkNothingRepeated(dir string) {
	run, _, _ := journal.Replay(dir, nil)
	journaled, accepted := map[string]bool{}, 0
	for _, a := range run.History {
		start := []string{run.ID, a.Task.Node.ID, fmt.Sprint(a.Number)}
		if a.Task.Item != nil {
			start = []string{run.ID, a.Task.Node.ID, fmt.Sprint(*a.Task.Item), fmt.Sprint(a.Number)}
		}
		journaled[strings.Join(start, " ")+"\n"] = true
		if a.Result != nil && a.Result.Status == engine.Pass {
			accepted++
		}
	}
	if accepted != acceptedPerShape[run.Contract.ID] {
		w.Fatalf("%s accepted %d attempts", run.ID, accepted)
	}
	starts, _ := os.ReadFile(w.path("home/starts"))
	for line := range strings.Lines(string(starts)) {
		if strings.HasPrefix(line, run.ID) && !journaled[line] {
			w.Fatalf("this started twice, or before the journal had it: %s", line)
		}
		delete(journaled, line)
	}
}
