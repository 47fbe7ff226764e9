package guard

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tau-run/tau-run/internal/base/said"
	"github.com/tau-run/tau-run/pkg/contract"
	"github.com/tau-run/tau-run/pkg/executor"
	"github.com/tau-run/tau-run/pkg/runner/engine"
)

const verdictKind = "reviewer_verdict"

// ownVerdicts leaves out the verdicts that a node only passed on. A reviewer's
// own may read the same as one that it was given, so it keeps its last.
func ownVerdicts(c *Claim) []executor.Evidence {
	all := slices.DeleteFunc(slices.Clone(c.Said.Evidence), func(e executor.Evidence) bool {
		return e.Kind != verdictKind || e.Fields == nil
	})
	own := slices.DeleteFunc(slices.Clone(all), func(e executor.Evidence) bool { return e.Relayed })
	if len(own) == 0 && len(all) > 0 && c.Node.Oversees() {
		return all[len(all)-1:]
	}
	return own
}

// reviewerVerdict lets a verdict other than PASS override the status, and holds a reviewer to its subject.
func reviewerVerdict(c *Claim) error {
	verdicts := ownVerdicts(c)
	var words []any
	for _, item := range verdicts {
		words = append(words, item.Fields["verdict"])
	}
	if word := c.Said.Output["verdict"]; word != nil && (c.Node.Reviewer != nil || c.Node.Spec != nil && c.Node.Oversees()) {
		words = append(words, word)
	}
	for _, word := range words {
		c.override(word)
	}
	if len(words) > 0 && words[0] != nil && c.Said.Output["verdict"] == nil {
		output := map[string]any{}
		maps.Copy(output, c.Said.Output)
		output["verdict"], c.Result.Output = words[0], output
		if c.Result.Status != engine.Pass && isPass(words[0]) {
			output["verdict"] = string(c.Result.Status)
		}
	}
	if c.Node.Reviewer == nil {
		return nil
	}
	for _, item := range verdicts {
		if item.Fields["goal_hash"] != c.Contract.Goal.Hash {
			return Refuse("reviewer_goal_hash_mismatch", "its verdict is for the goal %.90v", item.Fields["goal_hash"])
		}
	}
	subject := c.Node.Reviewer.ReviewsNode
	switch {
	case len(verdicts) == 0 && c.Result.Status == engine.Pass:
		return Refuse("missing_reviewer_verdict", "a reviewer must give evidence of kind %s", verdictKind)
	case len(verdicts) > 0 && subject != "" && !slices.ContainsFunc(verdicts, func(e executor.Evidence) bool {
		return e.Fields["reviewed_node_id"] == subject
	}):
		return Refuse("reviewer_target_mismatch", "its verdict is on %.80v, not on %s", verdicts[0].Fields["reviewed_node_id"], subject)
	case c.Result.Status == engine.Pass && !slices.ContainsFunc(words, isPass):
		return Refuse("missing_reviewer_verdict", "its %s has no verdict", verdictKind)
	}
	return nil
}

func isPass(word any) bool { return strings.EqualFold(fmt.Sprint(word), executor.Pass) }

func (c *Claim) override(word any) {
	if word == nil || isPass(word) || c.Result.Status == engine.Waiting {
		return
	}
	status := engine.Status(strings.ToUpper(fmt.Sprint(word)))
	if status != engine.Revise && status != engine.Blocked {
		status = engine.Fail
	}
	if c.Result.Status == engine.Pass {
		c.Result.Summary = strings.TrimSuffix(fmt.Sprintf("the verdict is %.40v: %s", word, c.Result.Summary), ": ")
	}
	c.Result.Status = status
}

// statedObjection lets an objection in a model's answer count, whatever its node is called. A question that was asked by hand is about no work.
func statedObjection(c *Claim) error {
	if !c.Node.Traits.Model || c.Said.NoVerdict || c.Contract.Extensions[contract.AskedByHand] == true {
		return nil
	}
	if said.ReadValue(c.Said.Output["answer"]) == said.Objects || said.Read(ReplyOf(c.Result)) == said.Objects {
		c.Result.Status = engine.Revise
	}
	return nil
}

// reviewedBeside refuses the PASS of a model's reviewer that waits for no node, and that no node waits for. It was shown no work.
func reviewedBeside(c *Claim) error {
	mutates := func(n *contract.Node) bool { return n.Mutates }
	if !c.Node.Traits.Model || c.Node.Mutates || len(ownVerdicts(c)) == 0 || !slices.ContainsFunc(c.Contract.Nodes, mutates) {
		return nil
	}
	if v := c.Contract.Graph().ByID[c.Node.ID]; v == nil || len(v.In) > 0 || len(v.Out) > 0 {
		return nil
	}
	return RefuseFinally("change_not_shown", "it ran before there was a change to pass: name the node that makes one in its depends_on")
}
