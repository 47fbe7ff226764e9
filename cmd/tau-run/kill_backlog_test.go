package main

import (
	"fmt"
	"os/exec"
	"strconv"
	"strings"
	"time"

	"github.com/tau-run/tau-run/internal/base/home"
	"github.com/tau-run/tau-run/internal/queue/backlog"
	"github.com/tau-run/tau-run/pkg/executor"
)

// Each row adds a file of its own. Only three interruptions of a node are free, so it has attempts to spare.
const killedBacklog = `dag_id: add
goal: {summary: Add a file.}
limits: {retry_backoff_seconds: 0.01}
variables: [{name: name}]
target: {path: app, setup: 'mkdir -p built && echo x >built/x'}
nodes:
  - id: add
    mutates: true
    idempotent: true
    max_attempts: 100
    inputs: {name: var.name}
    run: echo "$TAU_IN_NAME" >"file-$TAU_IN_NAME"
    checks: [{name: any, run: ls built/x file-*}]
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

// runAndLandBacklog takes five rows through snapshots and worktrees to main.
func runAndLandBacklog(c *campaign) {
	const rows = 5
	if executor.CanConfine(false) != nil || c.random.IntN(2) == 0 {
		c.write("config.hcl", `sandbox = "off"`)
	}
	c.write("add.yaml", killedBacklog)
	c.write("rows.csv", "id,name,after\na,a,\nb,b,\nc,c,\nd,d,\ne,e,a\n")
	c.write("app/.gitignore", "built\n")
	c.inApp("init", "-q", "-b", "main")
	c.inApp("add", ".")
	c.inApp("commit", "-qm", "first")
	first := c.inApp("rev-parse", "main")

	c.harry(c.hasBatchEnded, always("run", c.path("add.yaml"), "--each", c.path("rows.csv"), "--jobs", "2"))
	status, _ := c.command("status", "--batch", "last").CombinedOutput()
	if len(c.runs("add-*")) != rows || !strings.Contains(string(status), fmt.Sprintf("Passed, to review (%d)", rows)) {
		c.Fatalf("each row should have passed in one run: %q\n%s", c.runs("*"), status)
	}

	land := []string{"land", "--batch", "last"}
	c.harry(func() bool { return c.inApp("rev-parse", "main") != first }, always(land...))
	c.tau(0, "verify", "--commit", "main", "--repo", c.path("app"))
	c.awaitCleanCheckout()
	c.tau(0, land...)
	if commits := c.inApp("rev-list", "--count", first+"..main"); commits != strconv.Itoa(rows) || len(c.glob("app/file-*")) != rows {
		c.Fatalf("main has %s commits, and the checkout %q", commits, c.glob("app/*"))
	}
}

func (w workspace) hasBatchEnded() bool {
	all := backlog.List(home.Home(w.path("state")))
	if len(all) > 1 {
		w.Fatal("the batch was started again")
	}
	return len(all) > 0 && all[0].Reported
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
