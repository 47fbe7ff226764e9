package receipt

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/tau-run/tau-run/pkg/runner/engine"
	"github.com/tau-run/tau-run/pkg/runner/guard"
)

// ProofScope keeps what the runner saw for itself apart from what it was told.
type ProofScope struct {
	Proves       []string `json:"proves"`
	DoesNotProve []string `json:"does_not_prove"`
}

// groups collects node ids under one sentence each, so that the scope stays short in a large run.
type groups struct {
	formats []string
	ids     map[string][]string
}

func (g *groups) add(format, id string) {
	if g.ids == nil {
		g.ids = map[string][]string{}
	}
	if g.ids[format] == nil {
		g.formats = append(g.formats, format)
	}
	g.ids[format] = append(g.ids[format], id)
}

func (g *groups) sentences() []string {
	sentences := []string{}
	for _, format := range g.formats {
		sentences = append(sentences, fmt.Sprintf(format, guard.Some(slices.Compact(g.ids[format]))))
	}
	return sentences
}

func proofScope(run *engine.Run, r *Receipt) ProofScope {
	var proves, doesNot groups
	for _, n := range run.Nodes {
		if n.Result != nil && n.Result.Status == engine.Pass {
			scopeOfNode(run, n, &r.Nodes[n.Index], &proves, &doesNot)
		} else if r.OK && n.Result == nil && (n.Works() || n.IsGate()) {
			doesNot.add("anything that %s would have done or decided: the run's route left it out", n.ID)
		}
	}
	for _, n := range run.Absorbed() {
		doesNot.add("the work of %s, which failed; a join went on without it", n.ID)
	}
	for _, requirement := range run.Contract.RequiredEvidence {
		if guard.IsProse(requirement) {
			doesNot.add("%s: this is prose, which cannot be checked", fmt.Sprintf("%q", requirement))
		} else if r.OK {
			proves.add("the contract's required evidence is there: %s", requirement)
		}
	}
	if allowed := run.Contract.Target.AllowedPaths; allowed != nil && run.Target == nil && run.Snapshot == nil {
		doesNot.add("that only %s changed: the contract is in no git work tree", strings.Join(allowed, ", "))
	} else if allowed != nil && (r.OK && run.Target == nil || r.HasChange()) {
		proves.add("of the files that git does not ignore, none changed outside %s", strings.Join(allowed, ", "))
	}
	if run.Target != nil && run.Target.Dirty {
		doesNot.add("anything about the uncommitted edits in %s, which were left out", run.Target.Path)
	}
	if r.Tests != nil && !r.Tests.ExitCodeOnly && r.OK {
		proves.add("tests: %s", Summarise(r.Tests))
	}
	if r.Mocked {
		doesNot.add("%s", "how the real services behave: a node used a stand-in")
	}
	doesNot.add("%s", "that the goal is met beyond what the contract's checks and evidence test")
	return ProofScope{proves.sentences(), doesNot.sentences()}
}

func scopeOfNode(run *engine.Run, n *engine.Node, node *Node, proves, doesNot *groups) {
	switch {
	case n.Decision != nil:
		proves.add("a decision to approve was recorded for %s", fmt.Sprintf("%s (by %s)", n.ID, cmp.Or(n.Decision.By, "nobody named")))
		if n.Decision.Tip != run.Tip {
			doesNot.add("that the commits made after %s was approved have been seen by a person", n.ID)
		}
		return
	case !n.Works():
		return
	case len(n.Tasks()) == len(node.FailedItems):
		doesNot.add("anything about %s: no item of its for_each passed", n.ID)
		return
	}
	only := ""
	if len(node.FailedItems) > 0 {
		only = " (for the items that passed)"
		doesNot.add("the items of %s that failed within max_failures", n.ID)
	}
	if n.Run != "" || n.Command != nil {
		proves.add("the command of %s exited 0", n.ID+only)
	}
	if !n.Mutates && slices.ContainsFunc(n.Tasks(), func(t *engine.Task) bool {
		return t.Passed() && t.Accepted.Tip != run.Tip
	}) {
		doesNot.add("that the result and checks of %s hold on the final tip: a later commit was made", n.ID)
	}
	if len(n.Checks) == 0 && n.Run == "" && (n.Command == nil || n.Generic != nil) {
		doesNot.add("that %s did what it says: no check graded it", n.ID)
	}
	if node.ReusedFrom != "" {
		doesNot.add("that %s would pass again: the result is that of "+node.ReusedFrom, n.ID)
	}
	if n.Traits.Governed && slices.ContainsFunc(n.Tasks(), func(t *engine.Task) bool {
		return t.Passed() && !guard.Shows(t.Accepted.Result, "applied:true")
	}) {
		doesNot.add("that %s changed anything: it was a dry run", n.ID)
	}
	if n.Traits.Research {
		doesNot.add("that what %s found or advised is right: it is design input", n.ID)
	}
	for _, item := range node.Evidence {
		if item.State == engine.Verified {
			proves.add("the runner copied and hashed the files of %s", n.ID)
		} else {
			doesNot.add("the evidence that %s only claimed, with no file", n.ID)
		}
	}
	if n.Queue != "" {
		doesNot.add("how %s ran: its plugin and sandbox are its worker's word", n.ID)
	} else if node.Confined {
		proves.add("the commands of %s ran in the sandbox", n.ID)
	} else if (run.Target != nil || n.Traits.Model) && !n.Traits.RunsNothing && !n.Traits.Governed {
		doesNot.add("that %s kept to its worktree, or away from the signing key and held-out tests: it ran unconfined", n.ID)
	}
	for _, change := range node.Changes {
		if change.Commit != "" && len(change.Restored) > 0 {
			proves.add("pinned files were put back before grading: %s", guard.Some(change.Restored))
		}
	}
	scopeOfChecks(n, node, only, proves, doesNot)
}

func scopeOfChecks(n *engine.Node, node *Node, only string, proves, doesNot *groups) {
	for _, ran := range node.Checks {
		if ran.PinsNothing {
			doesNot.add("that the tests of %s were protected: pinned matches no file", n.ID+"/"+ran.Name)
		}
		if len(ran.Altered) > 0 {
			doesNot.add("that the original tests pass: an earlier node changed the pinned %s", guard.Some(ran.Altered))
		}
	}
	if decision := node.Decision; decision != nil && decision.Approved {
		proves.add(
			"a decision to approve what its checks left open was recorded for %s",
			fmt.Sprintf("%s (by %s)", n.ID, cmp.Or(decision.By, "nobody named")),
		)
	}
	for _, ran := range node.Checks {
		if ran.Tests != nil && ran.Tests.NoBaseResults {
			doesNot.add("that the check %s still runs every old test: the base gave no results", n.ID+"/"+ran.Name)
		}
		switch name := n.ID + "/" + ran.Name; {
		case ran.Tests == nil:
		case ran.Tests.ExitCodeOnly:
			doesNot.add("which tests the check %s ran: exit code only", name)
		case n.Mutates:
			doesNot.add("that the code of %s does not special-case the tests that it could see, or forge the test runner's report", n.ID)
		}
	}
	for _, check := range n.Checks {
		name := n.ID + "/" + check.Name + only
		if check.HeldOut != "" {
			name += " (held out)"
		}
		hasProof := !slices.ContainsFunc(n.Result.Questions, func(q engine.Question) bool {
			return q.Code != engine.ExpectationsChanged
		})
		if check.FailsBefore && hasProof {
			proves.add("the check %s failed without the change and passed with it", name)
		} else {
			proves.add("the check %s passed", name)
		}
	}
}
