package main

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tau-run/tau-run/internal/base/digest"
	"github.com/tau-run/tau-run/internal/base/process"
	"github.com/tau-run/tau-run/pkg/runner/engine"
	"github.com/tau-run/tau-run/pkg/runner/journal"
)

var (
	kills    = flag.Int("kills", 15, "how often the crash test kills a runner")
	killSeed = flag.Uint64("kill-seed", 1, "the crash test's seed")
)

// Each start is logged outside the run, with a grandchild that would outlive it.
const crashStep = `run: 'echo $TAU_RUN_ID $TAU_NODE_ID $TAU_IN_I $TAU_ATTEMPT >>$HOME/starts; (sleep 600 &); echo x >$TAU_ARTIFACT_DIR/f; sleep 0.0$(($$ % 4))`

var crashShapes = map[string]string{
	"chain": `nodes:
  - {id: a, idempotent: true, max_attempts: 9, STEP'}
  - {id: b, depends_on: [a], max_attempts: 9, STEP'}
  - {id: c, depends_on: [b], idempotent: true, max_attempts: 9, STEP'}
  - {id: d, depends_on: [c], max_attempts: 9, STEP'}`,
	"fan": `limits: {max_concurrency: 3}
nodes:
  - {id: items, for_each: range(6), inputs: {i: each.value}, idempotent: true, max_attempts: 9, STEP'}
  - {id: apart, max_attempts: 9, STEP'}
  - {id: sum, depends_on: [items, apart], max_attempts: 9, STEP; test -f $TAU_DEPS_DIR/items/5/f'}`,
	"loop": `nodes:
  - {id: fix, max_attempts: 12, idempotent: true, STEP; if grep -q feedback $TAU_INPUT; then touch $TAU_ARTIFACT_DIR/fixed; fi'}
  - {id: review, max_attempts: 12, depends_on: [fix], STEP; test -f $TAU_DEPS_DIR/fix/fixed'}
edges: [{from: review, to: fix, when: result.status == "FAIL"}]`,
}

var acceptedPerShape = map[string]int{"chain": 4, "fan": 8, "loop": 3}

// TestKillAtRandomMoments kills a watcher, again and again, while it works through one contract of each shape.
func TestKillAtRandomMoments(t *testing.T) {
	random := rand.New(rand.NewPCG(*killSeed, 0))
	for killed := 0; killed < *kills; {
		w := newWorkspace(t)
		w.write("home/starts", "")
		for name, shape := range crashShapes {
			w.write("state/inbox/"+name+".yaml", "dag_id: "+name+"\ngoal: {summary: x}\n"+strings.ReplaceAll(shape, "STEP", crashStep))
		}
		drain := []string{"watch", "--once", "--settle", "1ms", "--jobs", fmt.Sprint(1 + random.IntN(3))}
		for range 5 {
			if w.killAfter(time.Duration(random.IntN(200_000))*time.Microsecond, drain...) {
				killed++
			}
			for _, dir := range w.glob("state/runs/*") {
				w.checkNothingRuns(dir)
				if random.IntN(2) == 0 && w.killAfter(time.Duration(random.IntN(100_000))*time.Microsecond, "resume", dir) {
					killed++
					w.checkNothingRuns(dir)
				}
			}
		}
		_ = w.command(drain...).Run() // Some runs now wait for a go-ahead.
		for _, dir := range w.glob("state/runs/*") {
			if run, _, _ := journal.Replay(dir, nil); run != nil {
				w.tau(0, "resume", dir)
				w.tau(0, "verify", dir)
				w.checkNothingRuns(dir)
				w.checkNothingRepeated(dir)
			}
		}
		w.tau(0, drain...)
		if done, all := w.glob("state/inbox/done/*"), w.glob("state/inbox/[a-z]*/*"); len(done) != 2*len(crashShapes) || len(all) != len(done) ||
			len(w.glob("state/runs/*/dag-receipt.json")) != len(crashShapes) {
			t.Fatalf("each contract should be in done/ with its receipt, after one run: %q", all)
		}
	}
}

func (w workspace) glob(pattern string) []string {
	paths, _ := filepath.Glob(w.path(pattern))
	return paths
}

// killAfter reports whether the command was still running when it was killed.
func (w workspace) killAfter(delay time.Duration, args ...string) bool {
	cmd := w.command(args...)
	if err := cmd.Start(); err != nil {
		w.Fatal(err)
	}
	var killing sync.WaitGroup
	killing.Go(func() {
		time.Sleep(delay)
		_ = cmd.Process.Kill()
	})
	_ = cmd.Wait()
	killing.Wait()
	return !cmd.ProcessState.Exited()
}

func (w workspace) checkNothingRuns(dir string) {
	real, _ := filepath.EvalSymlinks(dir)
	waitFor(w, "the run's processes to end", func() bool { return len(process.Find(digest.Of([]byte(real))[:12]+"/", 0)) == 0 })
	if printed, _ := w.command("status", dir).Output(); strings.HasPrefix(string(printed), string(engine.Running)) {
		w.Fatalf("with no runner, status says %s", printed)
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
