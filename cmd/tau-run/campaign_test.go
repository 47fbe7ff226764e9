package main

import (
	"encoding/json"
	"flag"
	"fmt"
	"hash/fnv"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/tau-run/tau-run/internal/base/digest"
	"github.com/tau-run/tau-run/internal/base/process"
	"github.com/tau-run/tau-run/pkg/runner/engine"
	"github.com/tau-run/tau-run/pkg/runner/journal"
)

var (
	kills    = flag.Int("kills", 60, "how many kills the campaign makes in all")
	killSeed = flag.Uint64("kill-seed", 1, "the seed of the kills' victims and moments")
)

// TestCampaign plays each scenario again and again, until it has had its share of the kills.
// A scenario checks that nothing accepted was lost or repeated.
func TestCampaign(t *testing.T) {
	scenarios := map[string]func(*campaign){
		"watcher":  watchGraphs,
		"backlog":  runAndLandBacklog,
		"gate":     passGate,
		"schedule": fireSchedule,
		"panel":    askPanel,
	}
	for name, play := range scenarios {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			stream := fnv.New64()
			_, _ = stream.Write([]byte(name))
			c := &campaign{random: rand.New(rand.NewPCG(*killSeed, stream.Sum64())), tally: map[victim]int{}}
			for round := 1; c.total()*len(scenarios) < *kills && !t.Failed(); round++ {
				t.Run(strconv.Itoa(round), func(t *testing.T) {
					c.workspace = newWorkspace(t)
					c.story = nil
					defer c.tellIfFailed()
					play(c)
					c.checkAllVerify()
					c.checkNoAlertOpens()
				})
			}
			t.Logf("%d kills: %v", c.total(), c.tally)
		})
	}
}

type victim string

// The runner is whichever command was started: a watcher and a sweep too.
const (
	theRunner  victim = "runner"
	itsPlugins victim = "plugins"
	both       victim = "both"
)

var victims = []victim{theRunner, itsPlugins, both}

type campaign struct {
	workspace
	random *rand.Rand
	tally  map[victim]int
	// story has each strike of the round, for the report of a failure.
	story []string
}

func (c *campaign) total() int { return c.tally[theRunner] + c.tally[itsPlugins] + c.tally[both] }

func (c *campaign) tellIfFailed() {
	const mostStrikes = 12
	if c.Failed() {
		c.Logf("the last strikes:\n%s", strings.Join(c.story[max(len(c.story)-mostStrikes, 0):], ""))
	}
}

// harry runs a command until isDone, with a kill each time. The kills come later and later, so that a machine of any speed gets through.
func (c *campaign) harry(isDone func() bool, command func() []string) {
	const mostTries = 200
	within := 80 * time.Millisecond
	for range mostTries {
		if isDone() {
			return
		}
		c.strike(time.Duration(c.random.Int64N(int64(within))), command()...)
		within = min(within+within/8, patience)
	}
	status, _ := c.command("status").CombinedOutput()
	c.Fatalf("%q makes no headway:\n%s", command(), status)
}

func always(args ...string) func() []string { return func() []string { return args } }

// strike starts a command, and kills a victim if there is one after the delay. It returns once nothing of the command is left.
func (c *campaign) strike(delay time.Duration, args ...string) {
	chosen := victims[c.random.IntN(len(victims))]
	cmd := c.command(args...)
	var said strings.Builder
	cmd.Stderr = &said
	cmd.WaitDelay = time.Second
	if err := cmd.Start(); err != nil {
		c.Fatal(err)
	}
	ended := make(chan struct{})
	go func() {
		_ = cmd.Wait()
		close(ended)
	}()
	select {
	case <-ended:
		chosen = ""
	case <-time.After(delay):
		chosen = kill(cmd.Process, chosen)
	}
	select {
	case <-ended:
	case <-time.After(patience):
		_ = cmd.Process.Signal(syscall.SIGQUIT)
		<-ended
		c.Fatalf("%q hung after the kill of its %s:\n%s", args, chosen, &said)
	}
	c.tally[chosen]++
	delete(c.tally, "")
	if strings.Contains(said.String(), "\ngoroutine ") {
		c.Fatalf("%q panicked:\n%s", args, &said)
	}
	c.story = append(c.story, fmt.Sprintf("%q: %s, with the %q killed after %s\n%s", args, cmd.ProcessState, chosen, delay, &said))
	c.checkNothingRuns()
}

// kill returns the victim that it found. With no plugin there, that is the runner.
func kill(runner *os.Process, chosen victim) victim {
	// While the runner is stopped it reaps no child, so the ids below stay theirs.
	if runner.Signal(syscall.SIGSTOP) != nil {
		return ""
	}
	var plugins []int
	if chosen != theRunner {
		plugins = pluginsOf(runner.Pid)
	}
	for _, pid := range plugins {
		_ = syscall.Kill(pid, syscall.SIGKILL)
	}
	if len(plugins) == 0 {
		chosen = theRunner
	}
	next := syscall.SIGKILL
	if chosen == itsPlugins {
		next = syscall.SIGCONT
	}
	_ = runner.Signal(next)
	return chosen
}

func pluginsOf(runner int) (plugins []int) {
	listed, _ := exec.Command("pgrep", "-P", strconv.Itoa(runner), "-f", " serve-plugin ").Output()
	for pid := range strings.FieldsSeq(string(listed)) {
		number, _ := strconv.Atoi(pid)
		plugins = append(plugins, number)
	}
	return plugins
}

// runs lists the folders that hold a run.
func (w workspace) runs(pattern string) (dirs []string) {
	for _, dir := range w.glob("state/runs/" + pattern) {
		if run, _, _ := journal.Replay(dir, nil); run != nil {
			dirs = append(dirs, dir)
		}
	}
	return dirs
}

func (w workspace) glob(pattern string) []string {
	paths, _ := filepath.Glob(w.path(pattern))
	return paths
}

// stateOf is the status that a run's journal has come to.
func stateOf(dir string) engine.Status {
	run, _, _ := journal.Replay(dir, nil)
	if run == nil {
		return ""
	}
	return run.Status()
}

// checkNothingRuns finds plugins and their commands by the workspace's home. Confined commands have another, but carry their run's tag.
func (w workspace) checkNothingRuns() {
	waitFor(w, "every process to end", func() bool { return len(process.FindByVariable("HOME="+w.path("home"))) == 0 })
	w.checkRunsLeftNothing()
}

func (w workspace) checkRunsLeftNothing() {
	for _, dir := range w.glob("state/runs/*") {
		real, _ := filepath.EvalSymlinks(dir)
		tag := digest.Of([]byte(real)).Short(12) + "/"
		waitFor(w, "the run's processes to end", func() bool { return len(process.Find(tag, 0)) == 0 })
	}
}

// checkAllVerify lets a sweep seal what was killed just before its receipt, and cancel the gradings of killed landings.
func (w workspace) checkAllVerify() {
	_ = w.command("watchdog", "sweep").Run()
	for _, dir := range w.runs("*") {
		w.tau(0, "verify", dir)
	}
}

// checkNoAlertOpens accepts only the alert of a run that is indeed blocked.
func (w workspace) checkNoAlertOpens() {
	_ = w.command("watchdog", "sweep").Run()
	for _, path := range w.glob("state/watchdog/alerts/*.json") {
		var alert struct {
			Code  string
			RunID string `json:"run_id"`
		}
		text, _ := os.ReadFile(path)
		_ = json.Unmarshal(text, &alert)
		if alert.Code != "run_blocked" || stateOf(w.path("state/runs", alert.RunID)) != engine.Blocked {
			w.Fatalf("a false alert is open: %s", text)
		}
	}
	if tampered := w.glob("state/watchdog/alerts/closed/*evidence_tampered*"); len(tampered) > 0 {
		w.Fatalf("a false alert was open: %q", tampered)
	}
}
