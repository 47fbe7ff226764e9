package contract

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/tau-run/tau-run/internal/base/document"
	"github.com/tau-run/tau-run/internal/base/lazy"
	"github.com/tau-run/tau-run/internal/base/shelltext"
)

// MostCheckRuns bounds the grading of a change: all the runs of one check get this many times its timeout together.
const MostCheckRuns = 16

// What a check does about tests that fail on the base, and about changed expectations.
const (
	Refuse = "refuse"
	Excuse = "excuse"
	Allow  = "allow"
)

// Check is a command that the runner itself grades a node's work with.
type Check struct {
	document.Source
	Name                string          `json:"name" is:"required"`
	Run                 document.Script `json:"run" is:"required" doc:"Shell text that must exit 0, with no failing test."`
	FailsBefore         bool            `json:"fails_before,omitempty" doc:"A test must fail without the change, and pass with it."`
	Tests               Patterns        `json:"tests,omitempty" doc:"The tests, their data and their support code. Default each language's conventions."`
	Report              string          `json:"report,omitempty" doc:"A glob of the JUnit XML or TAP files that the command writes."`
	AlreadyFailing      string          `json:"already_failing,omitempty" is:"oneof=refuse|excuse" doc:"Whether tests that fail on the base may go on failing. Default refuse."`
	ChangedExpectations string          `json:"changed_expectations,omitempty" is:"oneof=ask|allow|refuse" doc:"What to do if an old test no longer passes as it was. Default ask."`
	MustPass            []string        `json:"must_pass,omitempty" doc:"Tests, as receipts name them, that must pass with the change."`
	MayChange           []string        `json:"may_change,omitempty" doc:"Old tests, as receipts name them, whose expectations may change unasked."`
	RunsOnBase          bool            `json:"runs_on_base,omitempty" doc:"Stop before any work if the command fails on the base, and no test passes there."`
	Mutants             int             `json:"mutants,omitempty" is:"min=0,max=1000" doc:"Always run this many mutants, and list the survivors."`
	Pinned              Patterns        `json:"pinned,omitempty" doc:"Files that the change may not touch."`
	NewTests            Patterns        `json:"new_tests,omitempty" doc:"New files that are exempt from pinned, and that the run without the change gets too."`
	HeldOut             string          `json:"held_out,omitempty" doc:"A folder that is laid over the grading checkout only."`
	TimeoutSeconds      float64         `json:"timeout_seconds,omitempty" is:"positive" doc:"For one run of the command. Default the node's."`
}

func (l *loader) checkChecks(n *Node) {
	n.Checks = slices.DeleteFunc(n.Checks, func(c *Check) bool { return c == nil })
	seen := map[string]bool{}
	for _, c := range n.Checks {
		if l.checkID(c.At("name"), c.Name) && seen[strings.ToLower(c.Name)] {
			l.Error(c.At("name"), "duplicate_key", fmt.Sprintf("node %q has two checks named %q", n.ID, c.Name), "Rename one of them.")
		}
		seen[strings.ToLower(c.Name)] = true
		if err := shelltext.Check(string(c.Run)); err != nil {
			l.Error(c.At("run"), "invalid_check", fmt.Sprintf("the shell text cannot be read: %v", err), "Correct it, or move it to a script.")
		}
		if c.Report != "" && (!filepath.IsLocal(c.Report) || !doublestar.ValidatePattern(c.Report)) {
			l.Error(c.At("report"), "invalid_pattern", fmt.Sprintf("%q is no glob inside the folder where the check runs", c.Report),
				`Write one such as "reports/*.xml", or have the command write to $TAU_TEST_REPORT.`)
		} else if c.Report != "" {
			c.Report = filepath.Clean(c.Report)
		}
		c.TimeoutSeconds = cmp.Or(c.TimeoutSeconds, n.TimeoutSeconds)
		l.checkKeysAboutAChange(n, c)
		l.checkHeldOut(c)
	}
}

func (l *loader) checkKeysAboutAChange(n *Node, c *Check) {
	if n.Mutates && l.c.Target.Has("path") {
		return
	}
	for key, set := range map[string]bool{
		"fails_before":         c.FailsBefore,
		"pinned":               len(c.Pinned) > 0,
		"new_tests":            len(c.NewTests) > 0,
		"tests":                len(c.Tests) > 0,
		"already_failing":      c.AlreadyFailing == Excuse,
		"changed_expectations": c.ChangedExpectations != "",
		"mutants":              c.Mutants > 0,
	} {
		if set {
			l.Error(c.At(key), "invalid_check", key+" is about a change, and this node makes none that the runner keeps",
				"Set target.path, and mutates = true on the node.")
		}
	}
}

func (l *loader) checkHeldOut(c *Check) {
	if c.HeldOut == "" {
		return
	}
	c.HeldOut = l.resolve(c.HeldOut)
	l.checkFolder(c.At("held_out"), c.HeldOut)
	if !l.c.Target.Has("path") {
		l.Error(c.At("held_out"), "invalid_check", "held_out needs a checkout to be laid over", "Set target.path.")
	} else if l.c.Target.Path != "" && Within(l.c.Target.Path, c.HeldOut) {
		l.Error(
			c.At("held_out"),
			"invalid_check",
			"the held-out folder is inside the target, where the agent can see it",
			"Move it out of the repository.",
		)
	}
}

var commitID = lazy.Regexp(`^([0-9a-f]{40}|[0-9a-f]{64})$`)

// checkCommit holds a node that brings a ready-made commit to what can be graded.
func (l *loader) checkCommit(n *Node) {
	if n.Commit == "" {
		return
	}
	refuse := func(message, suggestion string) { l.Error(n.At("commit"), "invalid_node", message, suggestion) }
	switch {
	case !commitID.MatchString(n.Commit):
		refuse(fmt.Sprintf("%.80q is not a commit's whole id", n.Commit), "Give what `git rev-parse` prints.")
	case !n.Mutates || !l.c.Target.Has("path"):
		refuse("a commit is a change to a target", "Set target.path, and mutates = true on the node.")
	case n.ForEach != nil || n.Queue != "" || slices.ContainsFunc(l.c.Nodes, func(other *Node) bool {
		return other != n && other.Mutates
	}):
		refuse("a commit is the whole of a run's change, and is graded once, here", "Remove for_each, queue and the other mutating nodes.")
	case slices.ContainsFunc(n.Checks, func(c *Check) bool { return len(c.Pinned) > 0 }):
		refuse("no file of a ready-made commit can be put back", "Remove pinned from its checks.")
	}
}

// MakesBranch reports whether the run's commits need a branch of their own.
func (c *Contract) MakesBranch() bool {
	return !slices.ContainsFunc(c.Nodes, func(n *Node) bool { return n.Commit != "" })
}
