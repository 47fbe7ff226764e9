package runner

import (
	"encoding/json"
	"errors"
	"io"
	"os"

	"github.com/tau-run/tau-run/pkg/contract"
	"github.com/tau-run/tau-run/pkg/executor"
	"github.com/tau-run/tau-run/pkg/runner/engine"
	"github.com/tau-run/tau-run/pkg/runner/grade"
	"github.com/tau-run/tau-run/pkg/runner/guard"
	"github.com/tau-run/tau-run/pkg/runner/workspace"
	"github.com/tau-run/tau-run/plugins/local"
)

// grader grades for the job. The checks can read what result holds as its output when they run.
func (j *job) grader(result *engine.Result) *grade.Grader {
	if j.grades != nil {
		return j.grades
	}
	j.grades = &grade.Grader{
		Node: j.node.ID, Workspaces: j.workspaces, Bases: &j.bases,
		Mask:     func(text string) string { return j.mask.String(text) },
		Progress: func(message string) { j.observe(j.update(engine.Running, message)) },
		Prepare:  func(w *workspace.Workspace) error { return offerOutput(w.Scratch, result.Output) },
		Keep: func(name string, content []byte) (engine.Evidence, error) {
			return j.files.Keep(name, func(w io.Writer) error {
				_, err := w.Write(content)
				return err
			})
		},
	}
	return j.grades
}

func (j *job) makesChange() bool { return j.repo != nil && j.node.Mutates }

// baseline runs the checks on the base, before any agent is paid.
func (j *job) baseline(result *engine.Result) error {
	for i := 0; i < len(j.node.Checks) && j.makesChange(); i++ {
		if err := j.grader(result).Baseline(j.ctx, j.node.Checks[i], j.base, result); err != nil {
			return err
		}
	}
	return nil
}

// Checks implements guard.Work.
func (j *job) Checks(result *engine.Result) error {
	// A check can use the node's slot, once the node's change has been measured.
	if j.workspace != nil && j.makesChange() {
		j.closeWorkspace()
	}
	for _, check := range j.node.Checks {
		if err := j.check(check, result); err != nil {
			return sayRestored(err, result.Change)
		}
	}
	return nil
}

func (j *job) check(check *contract.Check, result *engine.Result) (err error) {
	grader := j.grader(result)
	if !j.makesChange() {
		j.workspaces.InPlace = j.order.Paths.Work // A command spec may have moved it.
		return grader.Commit(j.ctx, check, j.graded, result)
	}
	if err := grader.Change(j.ctx, check, grade.Change{Base: j.base, Commit: j.graded}, result); err != nil {
		return err
	}
	after := &result.Checks[len(result.Checks)-1]
	after.Altered, err = grader.AlteredPins(j.ctx, check, grade.Change{Base: j.origin, Commit: j.base})
	return err
}

// sayRestored tells whoever reads a refusal that not all of the change was graded.
func sayRestored(err error, change *engine.Change) error {
	if refusal, refused := errors.AsType[*guard.Refusal](err); refused && change != nil && len(change.Restored) > 0 {
		said := *refusal
		said.Message += " (pinned files were put back first: " + guard.Some(change.Restored) + ")"
		return &said
	}
	return err
}

// offerOutput lets a check read the node's output where the node wrote it, at TAU_OUTPUT.
func offerOutput(scratch string, output any) error {
	if output == nil {
		return nil
	}
	text, err := json.Marshal(output)
	if err != nil {
		return err
	}
	root, err := os.OpenRoot(scratch)
	if err != nil {
		return err
	}
	defer root.Close()
	if err := root.RemoveAll(local.OutputName); err != nil {
		return err
	}
	return root.WriteFile(local.OutputName, text, 0o600)
}

// describeChecks tells an executor how its work will be graded.
func describeChecks(checks []*contract.Check) (described []executor.Check) {
	for _, check := range checks {
		told := executor.Check{Name: check.Name, HeldOut: check.HeldOut != ""}
		if !told.HeldOut {
			told.Run, told.FailsBefore, told.Pinned, told.NewTests = string(check.Run), check.FailsBefore, check.Pinned, check.NewTests
		}
		described = append(described, told)
	}
	return described
}
