package main

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"strings"
)

var branchCount = flag.Int("branches", 500, "how many changes are landed, in the part landing")

const landingContract = `dag_id = "edit"
goal { summary = "Edit file ${var.number}." }
variable "number" { type = number }
target { path = "repo" }
node "edit" {
  mutates = true
  inputs  = { number = var.number }
  run     = "echo edited >>dir$((TAU_IN_NUMBER %% 50))/file$TAU_IN_NUMBER"
  check "tests" { run = %q }
}
`

// clashing passes with each change by itself, and fails once the 41st meets the 7th.
const clashing = "! { grep -q edited dir7/file7 && grep -q edited dir41/file41; }"

// landing times putting many branches that do not overlap on main, and counts the gradings that find one bad run.
func landing() {
	const files = 2000
	b := withPassedRuns(files, *branchCount, "true")
	// Each run has left a pack, and 500 of those would slow every call of git that the rivals make.
	b.time(`git -C repo gc -q`)
	b.time(`git -C repo for-each-ref --format='%(refname:short)' refs/heads/tau >branches; cp -R repo first`)
	// Each round starts from the same repository, with main checked out.
	measure := func(rounds int, script string) float64 {
		var seconds []float64
		for range rounds {
			b.time(`rm -rf repo; cp -R first repo; git -C repo status -s`)
			seconds = append(seconds, b.time(script))
		}
		return median(seconds)
	}
	loop := measure(1, `cd repo; while read -r branch; do git merge -q --no-edit "$branch"; done <../branches`)
	ours := measure(3, `tau-run land --all --repo repo`)
	sigbound, ratio := "-", "-"
	if _, err := exec.LookPath("sig"); err == nil {
		seconds := measure(3, `sig integrate -repo repo -branches "$(paste -sd, branches)"`)
		sigbound = fmt.Sprintf("%.1f s", seconds)
		ratio = fmt.Sprintf("%.2fx", ours/seconds)
	}
	fmt.Println("| Branches | Files | git merge loop | Sigbound | tau-run | to Sigbound | gradings to find 1 bad run of 64 |")
	fmt.Println("|---|---|---|---|---|---|---|")
	fmt.Printf("| %d | %d | %.1f s | %s | %.1f s | %s | %d |\n", *branchCount, files, loop, sigbound, ours, ratio, gradingsToBisect())
}

func withPassedRuns(files, runs int, test string) backlog {
	b := backlog{bench: newBench()}
	var rows strings.Builder
	for number := 1; number <= max(files, runs); number++ {
		b.bench.write(fmt.Sprintf("repo/dir%d/file%d", number%50, number), fmt.Sprintln("This is file", number))
		if number <= runs {
			fmt.Fprintf(&rows, "{\"number\": %d}\n", number)
		}
	}
	b.bench.write("rows.jsonl", rows.String())
	b.bench.write("edit.hcl", fmt.Sprintf(landingContract, test))
	b.bench.write("config.hcl", "")
	b.time(`cd repo; git init -q -b main; git add -A; git -c gc.auto=0 commit -qm first; git config gc.auto 0; git gc -q`)
	b.time(`tau-run run edit.hcl --each rows.jsonl --jobs 2`)
	return b
}

func gradingsToBisect() int {
	b := withPassedRuns(64, 64, clashing)
	b.time(`tau-run land --all --repo repo --json >landed.json || test $? = 1`)
	var reply struct{ Landings []struct{ Gradings int } }
	check(json.Unmarshal(must(os.ReadFile(b.path("landed.json"))), &reply))
	return reply.Landings[0].Gradings
}
