package main

import (
	"fmt"
	"math/rand/v2"
	"os/exec"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/tau-run/tau-run/internal/base/home"
	"github.com/tau-run/tau-run/internal/queue/backlog"
)

// Each row adds a file of its own. Only three interruptions of a node are free, so it has attempts to spare.
const killedBacklog = `dag_id: add
goal: {summary: Add a file.}
variables: [{name: name}]
target: {path: app}
nodes:
  - id: add
    mutates: true
    idempotent: true
    max_attempts: 100
    inputs: {name: var.name}
    run: echo "$TAU_IN_NAME" >"file-$TAU_IN_NAME"
    checks: [{name: any, run: ls file-*}]
`

func (w workspace) inApp(args ...string) string {
	cmd := exec.Command("git", append([]string{"-C", w.path("app"), "-c", "user.name=t", "-c", "user.email=t@example.com"}, args...)...)
	cmd.Env = isolated(w.dir)
	out, err := cmd.CombinedOutput()
	if err != nil {
		w.Fatalf("git %q: %v\n%s", args, err, out)
	}
	return strings.TrimSpace(string(out))
}

func TestKillsDuringABatchAndALandingLoseAndRepeatNothing(t *testing.T) {
	t.Parallel()
	const rows = 5
	random := rand.New(rand.NewPCG(*killSeed, 1))
	for killed := 0; killed < *kills; {
		w := newWorkspace(t)
		w.write("config.hcl", `sandbox = "off"`)
		w.write("add.yaml", killedBacklog)
		w.write("rows.csv", "id,name,after\na,a,\nb,b,\nc,c,\nd,d,\ne,e,a\n")
		w.write("app/README", "")
		w.inApp("init", "-q", "-b", "main")
		w.inApp("add", ".")
		w.inApp("commit", "-qm", "first")
		first := w.inApp("rev-parse", "main")

		// Each kill comes later than the one before, so that the work is done in the end on a machine of any speed.
		batch := []string{"run", w.path("add.yaml"), "--each", w.path("rows.csv"), "--jobs", "2"}
		hasEnded := func() bool {
			all := backlog.List(home.Home(w.path("state")))
			return len(all) > 0 && all[0].Reported
		}
		for most := 100_000; !hasEnded(); most += most / 3 {
			if w.killAfter(time.Duration(random.IntN(most))*time.Microsecond, batch...) {
				killed++
			}
			if len(backlog.List(home.Home(w.path("state")))) > 1 {
				t.Fatal("the batch was started again")
			}
		}
		status, _ := w.command("status", "--batch", "last").CombinedOutput()
		passed := w.glob("state/runs/add-*/dag-receipt.json")
		if len(passed) != rows || !strings.Contains(string(status), fmt.Sprintf("Passed, to review (%d)", rows)) {
			t.Fatalf("each row should have passed in one run: %q\n%s", passed, status)
		}

		land := []string{"land", "--batch", "last"}
		for most := 100_000; w.killAfter(time.Duration(random.IntN(most))*time.Microsecond, land...); most += most / 3 {
			killed++
			if tip := w.inApp("rev-parse", "main"); tip != first {
				w.tau(0, "verify", "--commit", tip, "--repo", w.path("app"))
				break
			}
		}
		w.awaitCleanCheckout()
		w.tau(0, land...)
		w.tau(0, "verify", "--commit", "main", "--repo", w.path("app"))
		if commits := w.inApp("rev-list", "--count", first+"..main"); commits != strconv.Itoa(rows) || len(w.glob("app/file-*")) != rows {
			t.Fatalf("main has %s commits, and the checkout %q", commits, w.glob("app/*"))
		}
	}
}

// awaitCleanCheckout outwaits the git that moves a branch, which finishes although tau-run has been killed.
func (w workspace) awaitCleanCheckout() {
	for giveUp := time.Now().Add(patience); w.inApp("--no-optional-locks", "status", "--porcelain") != "" || len(w.glob("app/.git/*.lock")) > 0; {
		if time.Now().After(giveUp) {
			w.Fatalf("the checkout is left half moved:\n%s", w.inApp("status"))
		}
		time.Sleep(10 * time.Millisecond)
	}
}
