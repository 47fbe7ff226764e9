// Package guard turns an executor's claim into a result that the engine may act on.
package guard

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tau-run/tau-run/internal/base/lazy"
	"github.com/tau-run/tau-run/internal/base/logs"
	"github.com/tau-run/tau-run/pkg/contract"
	"github.com/tau-run/tau-run/pkg/executor"
	"github.com/tau-run/tau-run/pkg/runner/engine"
)

// guards is every check on a claim, in order. The first refusal ends the attempt.
var guards = []func(*Claim) error{
	knownStatus,
	sameGoal,
	sameTarget,
	evidenceOfThisGoal,
	evidenceFiles,
	reviewerVerdict,
	onPass(statedObjection),
	onPass(reviewedBeside),
	onPass(requiredEvidence),
	onPass(passingReceipts),
	onPass(emittedSchemas),
	onPass(boundAnswer),
	func(c *Claim) error { return c.Change() },
	onPass(func(c *Claim) error { return c.Checks() }),
}

// Claim is what an executor said, and what it is checked against.
type Claim struct {
	Contract *contract.Contract
	Node     *contract.Node
	Said     executor.Result
	Files    *Files
	// Change computes what the attempt changed, and tests it against the contract. Checks grades that.
	Change, Checks func() error
	// NoAlerts is set when the run had no open alert as the attempt started.
	NoAlerts bool

	// Result is what the claim has become so far.
	Result *engine.Result
}

// Refusal is a guard's reason to turn a claim down. Any other error means that the runner could not check.
type Refusal struct {
	Code            engine.Code
	Message, Detail string
	// Drift stops the run, and Final only the retries.
	Drift, Final bool
	// Unspent is set if the executor was never called, so that no attempt is spent.
	Unspent bool
}

func (r *Refusal) Error() string { return r.Message }

// Refuse makes a Refusal.
func Refuse(code engine.Code, format string, args ...any) *Refusal {
	return &Refusal{Code: code, Message: fmt.Sprintf(format, args...)}
}

// RefuseFinally makes a Refusal that no other attempt could mend.
func RefuseFinally(code engine.Code, format string, args ...any) *Refusal {
	refusal := Refuse(code, format, args...)
	refusal.Final = true
	return refusal
}

func (r *Refusal) drift() *Refusal {
	r.Drift = true
	return r
}

// Apply makes a result of what err says about it. An error that is no refusal is returned.
func Apply(result *engine.Result, err error) error {
	refusal, refused := errors.AsType[*Refusal](err)
	if failure, failed := errors.AsType[*executor.Error](err); failed {
		refusal = &Refusal{Code: engine.Code(failure.Code)}
		refused = true
		refusal.Message, refusal.Detail, _ = strings.Cut(failure.Message, "\n")
		if refusal.Detail != "" {
			refusal.Message += " " + LastLine(refusal.Detail)
		}
		if !validCode.MatchString(failure.Code) {
			refusal.Code = "executor_failed"
		}
	}
	if !refused {
		return err
	}
	*result = *result.Refuse(refusal.Code, refusal.Message)
	result.Detail = refusal.Detail
	result.Drift = refusal.Drift
	result.Final = refusal.Final
	result.Unspent = refusal.Unspent
	result.Questions = nil
	return nil
}

// LastLine is the last line of output, cut to fit a summary.
func LastLine(output string) string {
	output = strings.TrimSpace(output)
	last := logs.Plain(output[strings.LastIndexByte(output, '\n')+1:])
	return fmt.Sprintf("%.200s", strings.TrimSpace(last))
}

// Accept fills in Result. It is PASS only if the claim was, and no guard refused it.
func (c *Claim) Accept() error {
	said := c.Said
	result := c.Result
	result.Status = engine.Status(said.Status)
	result.Code = engine.Code(said.Code)
	result.Summary = said.Summary
	result.Next = said.Next
	result.Reply = said.Reply
	result.RetryAfterSeconds = said.RetryAfterSeconds
	result.ProposedGoal = said.ProposedGoal
	result.Mocked = said.Mocked
	result.ProviderLive = said.ProviderLive && !said.Mocked
	if said.Output != nil {
		result.Output = said.Output
	}
	for _, guard := range guards {
		if err := guard(c); err != nil {
			return Apply(result, err)
		}
	}
	return nil
}

func onPass(guard func(*Claim) error) func(*Claim) error {
	return func(c *Claim) error {
		if c.Result.Status != engine.Pass {
			return nil
		}
		return guard(c)
	}
}

var validCode = lazy.Regexp(`^[a-z][a-z0-9_]{0,79}$`)

func knownStatus(c *Claim) error {
	if !slices.Contains([]string{executor.Pass, executor.Revise, executor.Fail, executor.Blocked, executor.Waiting}, c.Said.Status) {
		return Refuse("invalid_result", "the executor gave the status %.60q", c.Said.Status)
	}
	if c.Said.Code != "" && !validCode.MatchString(c.Said.Code) {
		return Refuse("invalid_result", "the executor gave the code %.90q, which is not a lower-case word", c.Said.Code)
	}
	return nil
}

func sameGoal(c *Claim) error {
	return same("goal_hash_mismatch", c.Said.Goal, contract.Fields(c.Contract.Goal))
}

func sameTarget(c *Claim) error {
	t := c.Contract.Target
	return same("target_changed", c.Said.Target, map[string]any{"repo": t.Repo, "target": t.Target, "branch": t.Branch})
}

func same(code engine.Code, said, want map[string]any) error {
	for _, key := range slices.Sorted(maps.Keys(said)) {
		if !contract.SameJSON(said[key], want[key]) {
			return Refuse(code, "it answered with %s %#.90v, and the contract has %#v", key, said[key], want[key]).drift()
		}
	}
	return nil
}

// evidenceOfThisGoal is Tau's rule for handoffs: an item that is an object names the goal.
func evidenceOfThisGoal(c *Claim) error {
	for _, item := range c.Said.Evidence {
		switch hash := item.Fields["goal_hash"]; {
		case item.Kind == "dag_contract" || item.Kind == verdictKind:
		case hash == nil && item.Fields != nil && c.Node.Spec != nil:
			return Refuse("evidence_goal_hash_missing", "its evidence of kind %.80q has no goal_hash", item.Kind)
		case hash != nil && hash != c.Contract.Goal.Hash:
			return Refuse("evidence_goal_hash_mismatch", "its evidence of kind %.80q is for another goal", item.Kind)
		}
	}
	return nil
}

func evidenceFiles(c *Claim) (err error) {
	c.Result.Evidence, err = c.Files.Collect(c.Said.Evidence)
	return err
}
