package runner

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"regexp"

	"github.com/tau-run/tau-run/internal/base/digest"
	"github.com/tau-run/tau-run/internal/base/lazy"
	"github.com/tau-run/tau-run/internal/base/secret"
	"github.com/tau-run/tau-run/pkg/contract"
	"github.com/tau-run/tau-run/pkg/executor"
	"github.com/tau-run/tau-run/pkg/runner/attempt"
	"github.com/tau-run/tau-run/pkg/runner/engine"
	"github.com/tau-run/tau-run/pkg/runner/fleet"
	"github.com/tau-run/tau-run/pkg/runner/guard"
	"github.com/tau-run/tau-run/pkg/runner/receipt"
	"github.com/tau-run/tau-run/pkg/runner/store"
)

// maskedValue is a one-word JSON string with a mask in it: data that has been spoilt, not prose about it.
var maskedValue = lazy.Regexp(`[:,\[]"[^"\s]*` + regexp.QuoteMeta(secret.Mask) + `[^"\s]*"`)

// specs reads from the engine all that an attempt will need, so that the attempt never has to.
type specs struct {
	site    *attempt.Site
	folder  *store.Folder
	courier fleet.Courier
	// goal and target are the contract's, as orders give them.
	goal, target map[string]any
	// shared and sharedInputs have what the items of a for_each have in common.
	shared       map[visit]*attempt.Dependencies
	sharedInputs map[visit][]*engine.Input
	// parent is the run whose accepted work may be reused.
	parent *engine.Run
}

type visit struct {
	node   *engine.Node
	number int
}

func newSpecs(site *attempt.Site, f *store.Folder, carrier string) *specs {
	return &specs{
		site:         site,
		folder:       f,
		courier:      fleet.Courier{Site: site, Carrier: carrier},
		goal:         contract.Fields(site.Contract.Goal),
		target:       contract.Fields(site.Contract.Target),
		shared:       map[visit]*attempt.Dependencies{},
		sharedInputs: map[visit][]*engine.Input{},
	}
}

func (s *specs) of(a *engine.Attempt) attempt.Spec {
	run := s.folder.Run
	n := a.Task.Node
	spec := attempt.Spec{
		Node:         n.OnSeat(a.Fallback),
		Name:         a.Task.Name(),
		Dir:          a.Dir(),
		Order:        s.order(a),
		Dependencies: s.dependencies(a.Task),
		Tip:          a.Tip,
		Base:         n.Base,
		Confined:     run.Confines(n),
		FirstChange:  a.Task.Accepted == nil,
		OnFallback:   a.Fallback != "",
		NoAlerts:     guard.AsksForNoAlerts(n.Node) && len(run.Alerts()) == 0,
	}
	spec.Order.Inputs, spec.Refusal = s.inputs(a)
	if a.Sent != nil {
		spec.Away = s.trip(a)
	}
	return spec
}

func (s *specs) order(a *engine.Attempt) executor.Order {
	run := s.folder.Run
	t := a.Task
	n := a.Task.Node
	order := executor.Order{
		RunID:            run.ID,
		DagID:            s.site.Contract.ID,
		NodeID:           n.ID,
		Agent:            n.Agent,
		Role:             string(n.Role),
		Attempt:          a.Number,
		IdempotencyKey:   digest.Of(fmt.Appendln(nil, run.ID, run.Started, t.Name(), n.Visits)).Short(32),
		Goal:             s.goal,
		Target:           s.target,
		Context:          s.context(t),
		Mutates:          n.Mutates,
		Offline:          n.Network != nil && !*n.Network,
		BudgetUSD:        max(engine.RoundCost(s.site.Contract.Limits.MaxCostUSD-run.KnownCost()), 0),
		InBatch:          run.InBatch(),
		GoAhead:          goAhead(run, n),
		RequiredEvidence: n.RequiredEvidence,
		Checks:           describeChecks(n.Checks),
		Checkpoint:       t.Checkpoint,
		Deadline:         run.Deadline,
		LastFailure:      s.lastFailure(t),
		Unfinished:       unfinished(s.folder.Dir, a),
		FollowsChange:    n.Traits.Model && n.FollowsChange(),
		Comment:          n.Comment,
	}
	if run.Revision != nil {
		order.Earlier = run.Revision.Earlier
	}
	if t.Item != nil {
		order.Item = &executor.Item{Index: *t.Item, Value: a.Value}
	}
	if t.Correction != nil {
		order.Correction = new(executor.Correction(*t.Correction))
	} else if run.NeedsReport(t) {
		order.Correction = &executor.Correction{BlockerReport: blockerReport(run, t, "Take another approach than these attempts did.")}
	}
	return order
}

func goAhead(run *engine.Run, n *engine.Node) string {
	switch {
	case !n.Traits.Governed:
		return ""
	case run.Approved(n):
		return executor.ByGate
	case run.Applying:
		return executor.ByFlag
	}
	return ""
}

func (s *specs) context(t *engine.Task) map[string]any {
	n := t.Node
	context := map[string]any{}
	maps.Copy(context, s.site.Contract.Context)
	maps.Copy(context, n.Context)
	if n.Generic != nil && !n.Generic.WorkOrderSHA256.IsZero() {
		context["work_order_sha256"] = n.Generic.WorkOrderSHA256.String()
	}
	for _, in := range s.inputsOf(n) {
		if in.Result.Churn {
			context["course_correction_required"] = receipt.CourseCorrection(s.folder.Run, s.folder.Dir, in.Attempts[0].Task)
		}
	}
	return context
}

func (s *specs) inputs(a *engine.Attempt) (map[string]any, error) {
	const invalid = "invalid_inputs"
	n := a.Task.Node
	if n.Inputs == nil {
		return nil, nil
	}
	inputs, err := a.Scope.Inputs(n.Node, *cmp.Or(a.Task.Item, new(0)), a.Value, s.site.Machine.Getenv)
	if err != nil {
		return nil, guard.RefuseFinally(invalid, "inputs: %v", err)
	}
	if maskedValue.Match(contract.JSON(inputs)) {
		return inputs, guard.RefuseFinally(
			invalid,
			"an input holds a value that was masked as a secret: read it with env() here too, or make it a variable if it is no secret",
		)
	}
	return inputs, nil
}

func (s *specs) lastFailure(t *engine.Task) *executor.Failure {
	result := t.LastFailure
	if result == nil {
		return nil
	}
	failure := &executor.Failure{Code: string(result.Reason()), Summary: result.Summary, Output: result.Detail}
	if result.Change != nil && result.Change.Patch != nil {
		failure.Patch = filepath.Join(s.folder.Dir, result.Change.Patch.Path)
	}
	return failure
}

// describeChecks tells an executor how its work will be graded.
func describeChecks(checks []*contract.Check) (described []executor.Check) {
	for _, check := range checks {
		if check.HeldOut != "" {
			described = append(described, executor.Check{Name: check.Name, HeldOut: true})
			continue
		}
		described = append(described, executor.Check{
			Name:        check.Name,
			Run:         string(check.Run),
			FailsBefore: check.FailsBefore,
			Pinned:      check.Pinned,
			NewTests:    check.NewTests,
		})
	}
	return described
}

func (s *specs) trip(a *engine.Attempt) fleet.Trip {
	n := a.Task.Node
	remote := executor.Remote{
		Queue:          n.Queue,
		ID:             fleet.ID(s.folder.Run, a.Sent),
		Attach:         a.Sent != a,
		TimeoutSeconds: n.TimeoutSeconds,
	}
	if s.site.Repo != nil {
		remote.Commit = a.Tip
		remote.Repository = s.site.Repo.Dir
	}
	return fleet.Trip{Courier: s.courier, Remote: remote}
}

// inputsOf ends with the feedback, if there is any.
func (s *specs) inputsOf(n *engine.Node) []*engine.Input {
	if inputs, known := s.sharedInputs[visit{n, n.Visits}]; known {
		return inputs
	}
	inputs := s.folder.Run.Inputs(n)
	if n.Feedback != nil {
		inputs = append(inputs, n.Feedback)
	}
	if n.ForEach != nil {
		s.sharedInputs[visit{n, n.Visits}] = inputs
	}
	return inputs
}

func (s *specs) dependencies(t *engine.Task) *attempt.Dependencies {
	n := t.Node
	if d := s.shared[visit{n, n.Visits}]; d != nil {
		return d
	}
	d := &attempt.Dependencies{HasFeedback: n.Feedback != nil, Shared: t.Item != nil}
	for _, in := range s.inputsOf(n) {
		p := predecessor(in)
		p.IsListed = n.ForEach.Reads(in.Node.ID)
		d.Predecessors = append(d.Predecessors, p)
	}
	if d.Shared {
		s.shared[visit{n, n.Visits}] = d
	}
	return d
}

func predecessor(in *engine.Input) (p attempt.Predecessor) {
	result := in.Result
	p.Accepted = executor.Accepted{
		NodeID:  in.Node.ID,
		Status:  string(result.Status),
		Code:    string(result.Code),
		Summary: result.Summary,
		Output:  result.Output,
		Reply:   result.Reply,
	}
	if tests := receipt.TestsOf(result.Checks); tests != nil && result.Status == engine.Pass {
		p.Proof = append([]string{receipt.Summarise(tests)}, receipt.Survivors(tests)...)
	}
	for _, a := range in.Attempts {
		for _, item := range a.Result.Evidence {
			p.Files = append(p.Files, attempt.File{Evidence: item, Item: a.Task.Item})
		}
	}
	return p
}
