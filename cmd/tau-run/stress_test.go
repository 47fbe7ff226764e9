package main

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/tau-run/tau-run/internal/base/digest"
	"github.com/tau-run/tau-run/pkg/runner/engine"
	"github.com/tau-run/tau-run/pkg/runner/journal"
)

var contracts = flag.Int("contracts", 60, "how many contracts the stress test drops")

var drainInbox = []string{"watch", "--once", "--no-watchdog", "--settle", "1ms", "--jobs", "2"}

func TestTwoWatchersThatAreKilledRunEachContractOnce(t *testing.T) {
	w := newWorkspace(t)
	w.write("home/starts", "")
	for i := range *contracts {
		w.write(
			fmt.Sprintf("state/inbox/%d.yaml", i),
			fmt.Sprintf("dag_id: c%d\ngoal: {summary: x}\nnodes: [{id: n, max_attempts: 9, run: echo c%[1]d >>$HOME/starts}]", i),
		)
	}
	var watchers sync.WaitGroup
	var killed atomic.Int64
	for i := range uint64(2) {
		watchers.Go(func() {
			for random := rand.New(rand.NewPCG(*killSeed, i)); w.killAfter(time.Duration(random.IntN(600+*contracts/3))*time.Millisecond, drainInbox...); {
				killed.Add(1)
			}
		})
	}
	watchers.Wait()
	_ = w.command(drainInbox...).Run() // Some runs wait for a go-ahead.

	// A node is not safe to repeat, so nothing but a person may start it again.
	starts, _ := os.ReadFile(w.path("home/starts"))
	started, runs, interrupted := map[string]int{}, map[string]int{}, 0
	for _, id := range strings.Fields(string(starts)) {
		started[id]++
	}
	for _, dir := range w.glob("state/runs/*") {
		run, _, _ := journal.Replay(dir, nil)
		if run == nil {
			continue
		}
		id := run.Contract.ID
		runs[id]++
		if runs[id] > 1 || started[id] > 1 || len(run.History) != 1 || run.Status() == engine.Pass && started[id] != 1 {
			t.Fatalf("%s is %s, in run %d, after %d starts and %d attempts", id, run.Status(), runs[id], started[id], len(run.History))
		}
		if run.Status() != engine.Pass {
			interrupted++
			w.tau(0, "resume", dir)
		}
		real, _ := filepath.EvalSymlinks(dir)
		if sockets, _ := filepath.Glob("/tmp/tau-" + digest.Of([]byte(real)).Short(12) + "-*"); len(sockets) > 0 {
			t.Fatalf("left behind: %q", sockets)
		}
	}
	w.tau(0, drainInbox...)
	t.Logf("%d contracts, %d kills, %d interrupted attempts", *contracts, killed.Load(), interrupted)
	if done := w.glob("state/inbox/done/*.yaml"); len(runs) != *contracts || len(done) != *contracts {
		t.Fatalf("%d contracts have run, and %d are done", len(runs), len(done))
	}
	if left := slices.Concat(w.glob("state/tmp/*"), w.glob("state/inbox/.tau/todo/*"), w.glob("state/inbox/*.yaml")); len(left) > 0 {
		t.Fatalf("left behind: %q", left)
	}
}

// A leak would be one for each run. Go prints its goroutines on SIGQUIT.
func TestAWatcherLeaksNothing(t *testing.T) {
	t.Parallel()
	const batch, slack = 20, 10
	w := newWorkspace(t)
	w.write("app/value", "1")
	w.git("app", "init -q", "add .", "-c user.name=n -c user.email=e@example.com commit -qm first")
	var printed strings.Builder
	watcher := w.command("watch", "--no-watchdog", "--settle", "1ms")
	watcher.Stderr = &printed
	if err := watcher.Start(); err != nil {
		t.Fatal(err)
	}
	defer func() { _ = watcher.Process.Kill() }()
	for i := range batch {
		w.tau(
			0,
			"submit",
			w.write(
				fmt.Sprintf("%d.yaml", i),
				fmt.Sprintf("dag_id: d\ngoal: {summary: x}\ntarget: {path: app}\nnodes: [{id: n, run: 'cat value; sleep 600 & exit %d'}]", i%2),
			),
		)
	}
	waitFor(w, "the batch", func() bool { return len(w.glob("state/inbox/[db]*/*.yaml")) == batch })
	waitFor(w, "its descriptors, sockets and worktrees to go", func() bool {
		open, _ := os.ReadDir(fmt.Sprintf("/proc/%d/fd", watcher.Process.Pid))
		return len(open) <= slack+5 && len(w.glob("state/tmp/*")) == 0
	})
	w.checkRunsLeftNothing()
	waitFor(w, "its spare plugins to go", func() bool { return len(pluginsOf(watcher.Process.Pid)) == 0 })
	_, _ = watcher.Process.Signal(syscall.SIGQUIT), watcher.Wait()

	// The last plugin's goroutines may still be ending, so the total says little. A leak has many from one place.
	byCreator := goroutinesByCreator(printed.String())
	if len(byCreator) == 0 {
		t.Fatalf("the watcher printed no goroutines:\n%s", &printed)
	}
	for creator, stacks := range byCreator {
		if len(stacks) >= batch/2 {
			t.Errorf("%d goroutines of %s are left, such as:\n%s", len(stacks), creator, stacks[0])
		}
	}
}

// goroutinesByCreator sorts the stacks of Go's dump by the function that started them, less the runtime's own.
func goroutinesByCreator(dump string) map[string][]string {
	byCreator := map[string][]string{}
	for stack := range strings.SplitSeq(dump, "\n\ngoroutine ") {
		_, creation, found := strings.Cut(stack, "\ncreated by ")
		if found && !strings.HasPrefix(creation, "runtime.") {
			creator, _, _ := strings.Cut(creation, " ")
			byCreator[creator] = append(byCreator[creator], stack)
		}
	}
	return byCreator
}

func (w workspace) git(dir string, commands ...string) {
	for _, args := range commands {
		cmd := exec.Command("git", strings.Fields(args)...)
		cmd.Dir, cmd.Env = w.path(dir), isolated(w.dir)
		if out, err := cmd.CombinedOutput(); err != nil {
			w.Fatalf("git %s: %v\n%s", args, err, out)
		}
	}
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
