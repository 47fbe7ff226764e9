package main

import (
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"strings"
	"time"

	"github.com/tau-run/tau-run/pkg/runner/engine"
)

const gatedContract = "dag_id: gate\n" + crashHead + `nodes:
  - {id: before, idempotent: true, max_attempts: 99, STEP'}
  - {id: ask, executor: human, depends_on: [before]}
  - {id: after, depends_on: [ask], max_attempts: 99, STEP'}`

// passGate runs up to a gate, approves and goes on. Nothing behind the gate may start early, and the approval is given once.
func passGate(c *campaign) {
	c.write("home/starts", "")
	c.write("gate.yaml", strings.NewReplacer("STEP", crashStep, "limits: {", "limits: {resume: true, ").Replace(gatedContract))
	isAtGate := func() bool { return len(c.runs("*")) > 0 && stateOf(c.runs("*")[0]) == engine.Waiting }
	c.harry(isAtGate, always("run", "gate.yaml"))
	if starts, _ := os.ReadFile(c.path("home/starts")); strings.Contains(string(starts), " after ") || len(c.runs("*")) != 1 {
		c.Fatalf("the runs %q have started:\n%s", c.runs("*"), starts)
	}
	dir := c.runs("*")[0]
	approvals := func() int {
		events, _ := os.ReadFile(dir + "/events.jsonl")
		return strings.Count(string(events), fmt.Sprintf(`"type":%q`, engine.GateDecided))
	}
	c.harry(func() bool { return approvals() > 0 }, always("approve", dir, "--resume"))
	c.harry(func() bool { return stateOf(dir) == engine.Pass }, always("resume", dir))
	if approvals() != 1 {
		c.Fatalf("the gate was approved %d times", approvals())
	}
	c.checkNothingRepeated(dir)
}

const nightlySettings = `schedule "nightly" {
  cron     = "@every 1h"
  contract = "nightly.yaml"
}`

const nightlyContract = "dag_id: nightly\n" + crashHead + `nodes: [{id: only, idempotent: true, max_attempts: 99, STEP'}]`

var lastSlot = regexp.MustCompile(`"last_slot": "[^"]*"`)

// fireSchedule makes one slot due, which sweeps and watchers must turn into one run.
func fireSchedule(c *campaign) {
	c.write("home/starts", "")
	c.write("config.hcl", nightlySettings)
	c.write("nightly.yaml", strings.ReplaceAll(nightlyContract, "STEP", crashStep))
	c.tau(0, "watchdog", "sweep")
	const state = "state/watchdog/schedules.json"
	text, _ := os.ReadFile(c.path(state))
	earlier := time.Now().Add(-time.Hour - time.Second).UTC().Format(time.RFC3339)
	c.write(state, lastSlot.ReplaceAllString(string(text), fmt.Sprintf(`"last_slot": %q`, earlier)))

	commands := [][]string{{"watchdog", "sweep"}, {"watch", "--once", "--settle", "1ms"}}
	isDone := func() bool { return len(c.glob("state/inbox/done/[^.]*")) >= 2 }
	c.harry(isDone, func() []string { return commands[c.random.IntN(len(commands))] })
	_ = c.command(commands[0]...).Run()
	c.tau(0, commands[1]...)
	if len(c.runs("*")) != 1 {
		c.Fatalf("one slot made the runs %q", c.runs("*"))
	}
	c.checkNothingRepeated(c.runs("*")[0])
}

// askPanel puts a question to two agents of the pool. The panel must reach a verdict, and may post to neither twice.
func askPanel(c *campaign) {
	c.workspace = poolWorkspace(c.TB)
	const panel = "one-shot-2*"
	hasStarted := func() bool { return len(c.runs(panel)) > 0 }
	c.harry(hasStarted, always("one-shot", "Why?", "--handler", "pool:dora", "--handler", "pool:psak", "--out", "panel"))
	dir := c.runs(panel)[0]
	var verdict struct {
		Lanes map[string]struct{ State string }
	}
	hasVerdict := func() bool {
		text, _ := os.ReadFile(c.path("panel/one-shot-verdict.json"))
		return json.Unmarshal(text, &verdict) == nil && len(c.glob("state/runs/"+panel+"/dag-receipt.json")) > 0
	}
	c.harry(hasVerdict, func() []string {
		// Only the first three interruptions are free.
		if stateOf(dir) == engine.Blocked {
			_ = c.command("repair", dir).Run()
		}
		return []string{"resume", dir}
	})
	if again := c.glob("posts/*-2"); len(again) > 0 || len(verdict.Lanes) != 2 || len(c.runs("*")) != 3 {
		c.Fatalf("the verdict is %v, after the runs %q and the second posts %q", verdict, c.runs("*"), again)
	}
	for seat, lane := range verdict.Lanes {
		if lane.State != "ANSWERED" && lane.State != "NAMED_BLOCKER" {
			c.Fatalf("%s ended as %s", seat, lane.State)
		}
	}
}
