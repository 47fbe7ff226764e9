package runner

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/tau-run/tau-run/internal/base/digest"
	"github.com/tau-run/tau-run/internal/base/document"
	"github.com/tau-run/tau-run/internal/base/secret"
	"github.com/tau-run/tau-run/pkg/contract"
	"github.com/tau-run/tau-run/pkg/executor"
	"github.com/tau-run/tau-run/pkg/runner/engine"
	"github.com/tau-run/tau-run/pkg/runner/guard"
	"github.com/tau-run/tau-run/pkg/runner/receipt"
	"github.com/tau-run/tau-run/plugins/local"
)

const workOrderName, registryDir = "work-order.json", "registry"

// maskedValue is a one-word JSON string with a mask in it: data that has been spoilt, not prose about it.
var maskedValue = regexp.MustCompile(`[:,\[]"[^"\s]*` + regexp.QuoteMeta(secret.Mask) + `[^"\s]*"`)

// newJob reads from the engine all that an attempt will need.
func (s *session) newJob(a *engine.Attempt) *job {
	t, n, c := a.Task, a.Task.Node, s.contract
	dir := filepath.Join(s.dir, a.Dir())
	j := &job{
		session: s, attempt: a, node: n.Node, name: t.Name(), base: n.Base, confined: s.run.Confines(n), started: time.Now(),
		seat: s.Settings.Resolve(n.Executor, n.Seat), deps: s.dependenciesOf(t), mask: s.mask, onto: a.Tip, firstChange: t.Accepted == nil,
		noAlerts: slices.ContainsFunc(n.RequiredEvidence, func(r string) bool { return strings.Contains(r, "unresolved_") }) && len(s.run.Alerts()) == 0,
		order: executor.Order{
			RunID: s.run.ID, DagID: c.ID, NodeID: n.ID, Agent: n.Agent, Attempt: a.Number,
			IdempotencyKey: digest.Of(fmt.Appendln(nil, s.run.ID, s.run.Started, t.Name(), n.Visits))[:32],
			Goal:           s.goal, Target: s.targetFields, Context: map[string]any{},
			Mutates: n.Mutates, Offline: n.Network != nil && !*n.Network, BudgetUSD: max(engine.RoundCost(c.Limits.MaxCostUSD-s.run.KnownCost()), 0),
			RequiredEvidence: n.RequiredEvidence, Checks: describeChecks(n.Checks), Checkpoint: t.Checkpoint, Deadline: s.run.Deadline,
			Paths: executor.Paths{
				Run: s.dir, Work: s.workDir(), Contract: cmp.Or(s.contractDir, c.Bound.Dir), Artifacts: filepath.Join(dir, "artifacts"), WorkOrder: filepath.Join(dir, workOrderName),
			},
		},
	}
	if n.Traits.Governed && s.run.Approved(n) {
		j.order.GoAhead = executor.ByGate
	} else if n.Traits.Governed && s.run.Applying {
		j.order.GoAhead = executor.ByFlag
	}
	if a.Sent != nil {
		j.remote, j.usedBefore = &executor.Remote{Queue: n.Queue, ID: s.remoteID(a.Sent), Attach: a.Sent != a, TimeoutSeconds: n.TimeoutSeconds}, s.run.UsedBefore(a)
		if s.repo != nil {
			j.remote.Commit, j.remote.Repository = a.Tip, s.repo.Dir
		}
	}
	maps.Copy(j.order.Context, c.Context)
	maps.Copy(j.order.Context, n.Context)
	if g := n.Generic; g != nil && g.WorkOrderSHA256 != "" {
		j.order.Context["work_order_sha256"] = g.WorkOrderSHA256
	}
	for _, in := range j.deps.inputs {
		if in.Result.Churn {
			j.order.Context["course_correction_required"] = receipt.CourseCorrection(s.run, s.dir, in.Attempts[0].Task)
		}
	}
	index := 0
	if t.Item != nil {
		index, j.order.Item = *t.Item, &executor.Item{Index: *t.Item, Value: a.Value}
	}
	if n.Inputs != nil {
		var err error
		if j.order.Inputs, err = a.Scope.Inputs(n.Node, index, a.Value, os.Getenv); err != nil {
			j.refusal = &guard.Refusal{Code: "invalid_inputs", Message: "inputs: " + err.Error(), Final: true}
		}
		if encoded, _ := json.Marshal(j.order.Inputs); maskedValue.Match(encoded) {
			j.refusal = &guard.Refusal{Code: "invalid_inputs", Final: true,
				Message: "an input holds a value that was masked as a secret: read it with env() here too, or make it a variable if it is no secret"}
		}
	}
	if failure := t.LastFailure; failure != nil {
		j.order.LastFailure = &executor.Failure{Code: failure.Reason(), Summary: failure.Summary, Output: failure.Detail}
		if failure.Change != nil && failure.Change.Patch != nil {
			j.order.LastFailure.Patch = filepath.Join(s.dir, failure.Change.Patch.Path)
		}
	}
	if t.Correction != nil {
		j.order.Correction = new(executor.Correction(*t.Correction))
	} else if s.run.NeedsReport(t) {
		j.order.Correction = &executor.Correction{BlockerReport: blockerReport(s.run, t, "Take another approach than these attempts did.")}
	}
	return j
}

// completeOrder adds what depends on the attempt's folders and on the clock, and stores the work order.
func (j *job) completeOrder() (sha256 string, err error) {
	if spec := j.node.Spec; spec != nil && filepath.IsAbs(spec.Cwd) {
		j.order.Paths.Work = spec.Cwd
	} else if spec != nil {
		j.order.Paths.Work = filepath.Join(j.order.Paths.Work, spec.Cwd)
	}
	if timeout := time.Now().Add(contract.Seconds(j.node.TimeoutSeconds)).UTC(); j.order.Deadline.IsZero() || timeout.Before(j.order.Deadline) {
		j.order.Deadline = timeout
	}
	if j.node.Executor != contract.Local {
		if err := j.configure(); err != nil {
			return "", err
		}
	}
	text, err := json.Marshal(j.order)
	if err != nil {
		return "", err
	}
	text = append(j.mask.JSON(text), '\n')
	if j.node.Executor == contract.Local {
		j.order.Config = contract.Fields(j.localConfig())
	}
	if j.workspace != nil && j.repo == nil {
		j.workspace.Work = j.order.Paths.Work
	}
	j.own, err = j.furnish(j.workspace, ownCommand)
	j.order.Env, j.order.Sandbox = j.own.env, j.own.sandbox
	if j.order.Sandbox != nil && err == nil {
		j.order.Sandbox, err = j.order.Sandbox.WithPrefix()
	}
	return digest.Of(text), errors.Join(err, os.WriteFile(j.order.Paths.WorkOrder, text, 0o600))
}

// configure lays the node's config over the settings, and masks the values that are secret.
func (j *job) configure() error {
	description, err := j.plugins.Describe(j.node.Executor)
	if err != nil {
		return err
	}
	var schema struct {
		Properties map[string]struct{ WriteOnly bool }
	}
	_ = json.Unmarshal(description.ConfigSchema, &schema) // without one, the names have to tell
	if description.ReadsEnvironment {
		j.order.HostEnv = j.environ
	}
	j.order.Config = j.seat.Config
	maps.Copy(j.order.Config, expand(j.node.Config).(map[string]any))
	for key, value := range j.order.Config {
		if text, isText := value.(string); isText && (schema.Properties[key].WriteOnly || secret.LooksSecret(key)) {
			j.mask = j.mask.With(text)
		} else if isText {
			j.mask = j.mask.WithPasswordOf(text)
		}
	}
	j.files.Mask = j.mask
	return nil
}

// expand returns a copy of v with its env() references bound.
func expand(v any) any {
	switch v := v.(type) {
	case string:
		return document.ExpandEnv(v, os.Getenv)
	case []any:
		items := make([]any, len(v))
		for i, item := range v {
			items[i] = expand(item)
		}
		return items
	case map[string]any:
		fields := make(map[string]any, len(v))
		for key, item := range v {
			fields[key] = expand(item)
		}
		return fields
	}
	return v
}

func (j *job) localConfig() local.Config {
	n, c := j.node, j.contract
	switch {
	case n.Run != "":
		return local.Config{Command: local.Shell(string(n.Run))}
	case n.Generic != nil:
		g := n.Generic
		return local.Config{Command: n.Command, Generic: &local.Generic{
			ReceiptPath: g.ReceiptPath, WorkOrderSHA256: g.WorkOrderSHA256, GoalHash: g.GoalHash, ContextFrom: g.ContextFrom,
		}}
	case n.Spec != nil:
		carried := map[string]any{"provider": n.Provider, "model_policy": n.ModelPolicy, "prompt_contract": n.PromptContract, "persistent_subagent": n.PersistentSubagent}
		maps.DeleteFunc(carried, func(_ string, value any) bool { return value.(map[string]any) == nil })
		return local.Config{Command: j.command(), Handoff: &local.Handoff{
			Sequential: c.Bound.Sequential, RunDir: j.dir, Registry: j.temp(registryDir), Node: carried,
			ContractPath: j.contractCopy(), ContractSHA256: c.Bound.SHA256, RequiredEvidence: c.RequiredEvidence,
		}}
	}
	return local.Config{Command: j.command()}
}

// command is the node's program and its arguments, with the paths that its sandbox has them at.
func (j *job) command() []string {
	argv := slices.Clone(j.node.Command)
	for i := range argv {
		argv[i] = document.ExpandEnv(argv[i], os.Getenv)
	}
	if j.node.Spec == nil {
		return argv
	}
	argv = slices.Clone(j.node.Spec.Command)
	for i, word := range argv {
		if rest, beside := strings.CutPrefix(word, j.contract.Bound.Dir+"/"); beside && j.contractDir != "" {
			argv[i] = filepath.Join(j.contractDir, rest)
		}
	}
	return argv
}

// contractCopy is the contract that a handoff points at. Tau's programs look for their files beside it.
func (j *job) contractCopy() string {
	if hash, _ := digest.OfFile(j.contract.Bound.Path); hash == j.contract.Bound.SHA256 && !j.contract.Bound.Loose && j.contractDir == "" {
		return j.contract.Bound.Path
	}
	return filepath.Join(j.dir, receipt.AdmittedName(j.contract))
}

// writeRegistry makes the folder of roles that Tau's handoff programs are pointed at.
func (s *session) writeRegistry() error {
	for _, n := range s.contract.Nodes {
		if n.Spec == nil {
			continue
		}
		dir := s.temp(registryDir, n.ID)
		text := fmt.Sprintf("# %s\n\nThe %s of %s.\n", n.ID, cmp.Or(n.Agent, "node"), s.contract.ID)
		if err := errors.Join(os.MkdirAll(dir, 0o700), os.WriteFile(filepath.Join(dir, "AGENTS.md"), []byte(text), 0o600)); err != nil {
			return err
		}
	}
	return nil
}
