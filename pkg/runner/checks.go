package runner

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/tau-run/tau-run/internal/digest"
	"github.com/tau-run/tau-run/internal/logs"
	"github.com/tau-run/tau-run/pkg/contract"
	"github.com/tau-run/tau-run/pkg/executor"
	"github.com/tau-run/tau-run/pkg/runner/engine"
	"github.com/tau-run/tau-run/pkg/runner/grade"
	"github.com/tau-run/tau-run/pkg/runner/guard"
	"github.com/tau-run/tau-run/pkg/runner/host"
	"github.com/tau-run/tau-run/pkg/runner/workspace"
	"github.com/tau-run/tau-run/plugins/local"
)

// shell implements workspace.Shell. It goes through the local plugin, so that the runner's own commands cannot outlive it either.
func (j *job) shell(ctx context.Context, c workspace.Command) (exit *int, err error) {
	order := j.order
	order.Config = contract.Fields(local.Config{Command: local.Shell(c.Script), ExitOnly: true})
	order.Paths.Work, order.Paths.Scratch, order.Predecessors = c.In.Work, c.In.Scratch, nil
	if c.WithoutInputs {
		order.Inputs = nil
	}
	p := j.placeOf(c.In)
	p.setup = c.IsSetup
	if order.Env, order.Sandbox, err = j.furnish(p); err != nil {
		return nil, err
	}
	if c.Adjust != nil {
		if order.Env, err = c.Adjust(order.Env); err != nil {
			return nil, err
		}
	}
	said, err := j.call(ctx, contract.Local, c.Timeout.Seconds(), host.Call{Order: order, Stdout: c.Log, Stderr: c.Log})
	if errors.Is(err, errTimedOut) {
		return nil, nil
	}
	return said.ExitCode, err
}

func (j *job) placeOf(w *workspace.Workspace) place {
	p := place{
		work: w.Work, scratch: w.Scratch, worktree: w.Worktree, cache: "checks", network: true,
		heldOut: w.Purpose == workspace.HeldOutCheck, confined: j.confines(w.Purpose),
	}
	if w.Purpose == workspace.Work {
		p.cache = "agents"
	}
	return p
}

func (j *job) confines(purpose workspace.Purpose) bool {
	return j.confined || purpose == workspace.HeldOutCheck && j.Settings.Sandbox != "off"
}

func (j *job) newWorkspaces() *workspace.Source {
	return &workspace.Source{
		Repo: j.repo, InPlace: j.order.Paths.Work, Dir: j.root, Shell: j.shell,
		Setup: string(j.contract.Target.Setup), SetupTimeout: contract.Seconds(j.node.TimeoutSeconds),
	}
}

// openWorkspace gives the node its own workspace, if there is a target. A worker does the set-up for an attempt that it makes.
func (j *job) openWorkspace() (err error) {
	if j.repo == nil {
		return nil
	}
	if j.remote != nil {
		j.workspace, err = j.workspaces.Checkout(j.ctx, j.attempt.Tip, workspace.Work)
	} else {
		log := &logs.File{Path: filepath.Join(j.dir, j.attempt.Dir(), SetupName)}
		j.workspace, err = j.workspaces.Open(j.ctx, j.attempt.Tip, workspace.Work, log)
		err = errors.Join(err, log.Close())
	}
	if err != nil {
		return err
	}
	j.order.Paths.Work = j.workspace.Work
	j.order.Worktree = &executor.Worktree{Base: j.origin, Tip: j.attempt.Tip, Branch: j.branch}
	return nil
}

// grader grades for the job. The checks can read what result holds as its output when they run.
func (j *job) grader(result *engine.Result) *grade.Grader {
	if j.grades != nil {
		return j.grades
	}
	n := j.node
	j.grades = &grade.Grader{
		Node: n.ID, Workspaces: j.workspaces, Confined: j.confines, Bases: &j.bases,
		Owner:       j.order.RunID + " " + j.name,
		Terms:       fmt.Sprint(j.confined, string(contract.JSON(n.Network)), n.Writable, j.contract.HeldOut()),
		Environment: func(purpose workspace.Purpose) []string { return j.inherited(j.confines(purpose)) },
		Mask:        func(text string) string { return j.mask.String(text) },
		Progress:    func(message string) { j.observe(j.update(engine.Running, message)) },
		Prepare:     func(w *workspace.Workspace) error { return offerOutput(w.Scratch, result.Output) },
		Keep: func(name string, content []byte) (engine.Evidence, error) {
			return j.files.Keep(name, func(w io.Writer) error {
				_, err := w.Write(content)
				return err
			})
		},
	}
	if len(j.order.Inputs) > 0 {
		j.grades.Inputs = digest.Of(contract.JSON(j.order.Inputs))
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
