package cli

import (
	"slices"
	"strings"
)

// aliases maps Tau's spellings of commands to tau-run's. docs/coming-from-tau.md lists them.
var aliases = map[string]string{
	"ask-colleague":               "colleague",
	"dag-run":                     "run --json",
	"run-status":                  "status --json",
	"dag-view":                    "view",
	"dag-view-capabilities":       "view --capabilities",
	"e2e":                         "proof-status",
	"watchdog-status":             "watchdog status",
	"workflows-list":              "workflow list",
	"workflow-describe":           "workflow describe",
	"workflow-run":                "workflow run",
	"workflow-repair":             "repair",
	"workflow-resume":             "resume",
	"workflow-approve":            "approve",
	"research-source-receipt":     "research receipt",
	"herdr-cleanup":               "lane cleanup",
	"dag-expansion-validate":      "lane expansion-validate",
	"dag-expansion-policy":        "lane expansion-policy",
	"dag-expansion-apply":         "lane expansion-apply",
	"dag-route-memory-candidates": "lane memory-candidates",
	"dag-route-memory-sync":       "lane memory-sync",
	"dag-branch-locks-validate":   "lane locks-validate",
	"dag-motif-validate":          "lane motif-validate",
	"github-redact-projection":    "lane github-redact",
	"github-apply-policy-check":   "lane github-policy-check",
}

func unalias(args []string) []string {
	i := slices.IndexFunc(args, func(arg string) bool { return arg != "--json" && arg != "help" })
	if i < 0 || aliases[args[i]] == "" {
		return args
	}
	args = slices.Concat(args[:i], strings.Fields(aliases[args[i]]), args[i+1:])
	for j, arg := range args {
		if rest, found := strings.CutPrefix(arg, "--receipt-dir"); found && (rest == "" || rest[0] == '=') {
			args[j] = "--run-dir" + rest
		}
	}
	return args
}
