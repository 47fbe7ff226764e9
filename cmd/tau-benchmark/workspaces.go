package main

import (
	"cmp"
	"encoding/json"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"time"
)

var (
	taskCounts   = flag.String("tasks", "10,100", "the sizes of the backlog, in the part workspaces")
	backlogs     = flag.Int("backlogs", 1, "how often each backlog is timed, in the part workspaces; the medians are printed")
	projectNames = flag.String("projects", "files,node,rust,go,python,maven", "the projects of the part workspaces")
)

// loopScript is one task of the rival that most people write for themselves.
const loopScript = `set -e
# Git fails if it meets a worktree that another task is just adding.
worktree() { git -C repo worktree "$@" || git -C repo worktree "$@"; }
worktree add -q -B "task-$1" "../task-$1" main
cd "task-$1"
eval "$SETUP"
sh agent.sh "$1"
eval "$TEST"
git add -A
git commit -qm "Task $1"
cd ..
worktree remove --force "../task-$1"
`

// commandsScript runs only the commands that a proof needs, for each task that it is given, in a checkout that is set up.
// After the agent come the tests with the change, without its code, and, if a proof needs that, without its test.
const commandsScript = `set -e
export GOFLAGS="$GOFLAGS -count=1"
for task in "$@"; do
	file=$(echo "$FAULTY" | sed "s/NUMBER/$task/g")
	test=$(echo "$NEW_TEST" | sed "s/NUMBER/$task/g")
	cp "$file" .faulty
	sh agent.sh "$task"
	eval "$TEST"
	cp "$file" .mended
	cp .faulty "$file"
	eval "$TEST" || true
	cp .mended "$file"
	rm "$test"
	"$TESTS_ARE_APART" || eval "$TEST"
done
`

const backlogContract = `dag_id = "task"
goal { summary = "A sum is right." }
variable "number" {}
target {
  path = "repo"
  %s
}
node "fix" {
  mutates = true
  inputs  = { number = var.number }
  run     = "sh agent.sh \"$TAU_IN_NUMBER\""
  check "tests" {
    run          = %q
    fails_before = true
  }
}
`

// workspaces times a backlog of small fixes, two at a time.
func workspaces() {
	fmt.Println("| Project | Tasks | loop | Sigbound | tau-run | to the faster | next night | to the faster | commands alone | ours |")
	fmt.Println("|---|---|---|---|---|---|---|---|---|---|")
	for count := range strings.SplitSeq(*taskCounts, ",") {
		for _, p := range projects {
			if slices.Contains(strings.Split(*projectNames, ","), p.name) {
				compareBacklogs(p, must(strconv.Atoi(count)))
			}
		}
	}
}

// backlog is a project with its tasks, written out for each of the programs.
type backlog struct {
	bench
	project
	tasks int
	// newTest is the file that a task adds.
	newTest string
}

func newBacklog(p project, tasks int) backlog {
	b := backlog{bench: newBench(), project: p, tasks: tasks}
	b.newTest = p.write(b.bench, tasks)
	var rows strings.Builder
	var sigTasks []map[string]string
	for task := 1; task <= tasks; task++ {
		fmt.Fprintf(&rows, "{\"number\": \"%d\"}\n", task)
		sigTasks = append(sigTasks, map[string]string{"id": fmt.Sprint("t", task), "prompt": strconv.Itoa(task)})
	}
	setup := ""
	if p.setup != "" {
		setup = fmt.Sprintf("setup = %q", p.setup)
	}
	b.bench.write("task.hcl", fmt.Sprintf(backlogContract, setup, p.test))
	b.bench.write("rows.jsonl", rows.String())
	b.bench.write("tasks.json", string(must(json.Marshal(sigTasks))))
	b.bench.write("loop.sh", loopScript)
	b.bench.write("commands.sh", commandsScript)
	b.bench.write("config.hcl", "")
	b.time(
		`cd repo; ` + cmp.Or(
			p.lock,
			"true",
		) + `; git init -q -b main; git add -A; git -c gc.auto=0 -c maintenance.auto=false commit -qm first; git gc -q`,
	)
	// This fills the user's download caches.
	b.time(`git clone -q repo warm; cd warm; eval "$SETUP"; eval "$TEST"; git clone -q ../repo ../looped/repo; git clone -q ../repo ../sig`)
	// Git removes its folder of worktrees with the last of them, which fails an add that is under way.
	b.time(`git -C looped/repo worktree add -q --no-checkout --detach ../idle`)
	return b
}

// times has the seconds of each round. sigbound is empty without that program.
type times struct{ loop, sigbound, first, next, alone []float64 }

func compareBacklogs(p project, tasks int) {
	var all times
	for range *backlogs {
		newBacklog(p, tasks).timeEach(&all)
	}
	faster := median(all.loop)
	sigbound := "-"
	if len(all.sigbound) > 0 {
		faster = min(faster, median(all.sigbound))
		sigbound = fmt.Sprintf("%.1f s", median(all.sigbound))
	}
	first := median(all.first)
	next := median(all.next)
	alone := median(all.alone)
	fmt.Printf("| %s | %d | %.1f s | %s ", p.name, tasks, median(all.loop), sigbound)
	fmt.Printf("| %.1f s | %.2fx | %.1f s | %.2fx ", first, first/faster, next, next/faster)
	fmt.Printf("| %.1f s | %.1f s |\n", alone, first-alone)
	log.Printf("each round of the loop: %.1f, of Sigbound: %.1f, of tau-run: %.1f", all.loop, all.sigbound, all.first)
}

func (b backlog) timeEach(all *times) {
	all.loop = append(all.loop, b.time(fmt.Sprintf(`cd looped; seq %d | xargs -n 1 -P 2 sh ../loop.sh`, b.tasks)))
	if _, err := exec.LookPath("sig"); err == nil {
		all.sigbound = append(all.sigbound, b.time(`sig run -repo sig -tasks tasks.json -parallel-agents 2 -lanes off \
			-agent 'eval "$SETUP" && sh agent.sh "$SIGBOUND_TASK"' -verify 'eval "$SETUP" && eval "$TEST"'`))
	}
	const night = `tau-run run task.hcl --each rows.jsonl --jobs 2`
	all.first = append(all.first, b.time(night))
	b.time(`cd repo; echo "A day's work." >NEWS.md; git add -A; git commit -qm news`)
	all.next = append(all.next, b.time(night))
	all.alone = append(all.alone, b.timeCommands())
}

// timeCommands returns what no runner could save: one set-up, one run on the base, and each task's own commands, two at a time.
func (b backlog) timeCommands() float64 {
	b.time(`git clone -q repo alone`)
	once := b.time(`cd alone; eval "$SETUP"; eval "$TEST"`)
	return once + b.time(fmt.Sprintf(`
		(cd alone; sh ../commands.sh $(seq 1 2 %[1]d)) &
		(cd warm; sh ../commands.sh $(seq 2 2 %[1]d))
		wait $!`, b.tasks))
}

// time runs a script in the user's own environment, for their caches and registries, and returns its seconds.
func (b backlog) time(script string) float64 {
	check(exec.Command("sync").Run())
	cmd := b.command("sh", "-ec", script)
	cmd.Env = append(os.Environ(),
		"TAU_HOME="+b.path("home"), "TAU_CONFIG="+b.path("config.hcl"), "SETUP="+b.setup, "TEST="+b.test,
		"FAULTY="+b.faulty, "NEW_TEST="+b.newTest, "TESTS_ARE_APART="+strconv.FormatBool(b.testsAreApart),
		"GIT_AUTHOR_NAME=benchmark", "GIT_AUTHOR_EMAIL=benchmark@localhost",
		"GIT_COMMITTER_NAME=benchmark", "GIT_COMMITTER_EMAIL=benchmark@localhost",
	)
	start := time.Now()
	if out, err := cmd.CombinedOutput(); err != nil {
		check(fmt.Errorf("%s: %w\n%.4000s", script, err, out))
	}
	return time.Since(start).Seconds()
}
