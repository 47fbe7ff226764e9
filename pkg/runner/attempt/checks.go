package attempt

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/tau-run/tau-run/pkg/contract"
	"github.com/tau-run/tau-run/pkg/executor/command"
	"github.com/tau-run/tau-run/pkg/runner/engine"
	"github.com/tau-run/tau-run/pkg/runner/grade"
	"github.com/tau-run/tau-run/pkg/runner/guard"
	"github.com/tau-run/tau-run/pkg/runner/workspace"
)

// checks grades an attempt's work with its node's checks.
type checks struct {
	*frame
	change *change
	grader *grade.Grader
}

// graderFor returns the attempt's grader. The checks can read what result holds as its output when they run.
func (c *checks) graderFor(result *engine.Result) *grade.Grader {
	if c.grader != nil {
		return c.grader
	}
	c.grader = &grade.Grader{
		Node:       c.Node.ID,
		Workspaces: c.workspaces,
		Bases:      &c.site.Machine.bases,
		Mask:       c.mask,
		Progress:   c.progress,
		Prepare:    func(w *workspace.Workspace) error { return offerOutput(w.Scratch, result.Output) },
		Keep: func(name string, content []byte) (engine.Evidence, error) {
			return c.files.Keep(name, func(w io.Writer) error {
				_, err := w.Write(content)
				return err
			})
		},
	}
	return c.grader
}

// baseline runs the checks on the base, before any agent is paid.
func (c *checks) baseline(ctx context.Context, result *engine.Result) error {
	if !c.makesChange() {
		return nil
	}
	for _, check := range c.Node.Checks {
		if err := c.graderFor(result).Baseline(ctx, check, c.Base, result); err != nil {
			return err
		}
	}
	return nil
}

func (c *checks) run(ctx context.Context, result *engine.Result) error {
	// A check can use the node's slot, once the node's change has been measured.
	if c.makesChange() {
		c.change.closeWorkspace()
	}
	for _, check := range c.Node.Checks {
		if err := c.runOne(ctx, check, result); err != nil {
			return sayRestored(err, result.Change)
		}
	}
	c.askAboutTaskFile(result)
	return nil
}

// askAboutTaskFile leaves a change to how the project's later changes are proved to a person.
func (c *checks) askAboutTaskFile(result *engine.Result) {
	isTaskFile := func(name string) bool {
		return strings.HasSuffix("/"+name, "/"+contract.TaskFile) || path.Base(name) == path.Dir(contract.TaskFile)
	}
	if !c.makesChange() || c.site.Contract.Extensions[contract.Incidental] == true || !slices.ContainsFunc(c.change.paths, isTaskFile) {
		return
	}
	result.Questions = append(result.Questions, engine.Question{
		Code:    engine.TaskFileChanged,
		Message: "the change is also to " + contract.TaskFile + ", which says how this project's changes are proved",
	})
}

func (c *checks) runOne(ctx context.Context, check *contract.Check, result *engine.Result) (err error) {
	grader := c.graderFor(result)
	if !c.makesChange() {
		c.workspaces.InPlace = c.Order.Paths.Work // A command spec may have moved it.
		return grader.Commit(ctx, check, c.change.graded, result)
	}
	if err := grader.Change(ctx, check, grade.Change{Base: c.Base, Commit: c.change.graded}, result); err != nil {
		return err
	}
	after := &result.Checks[len(result.Checks)-1]
	after.Altered, err = grader.AlteredPins(ctx, check, grade.Change{Base: c.site.Origin, Commit: c.Base})
	return err
}

// sayRestored tells whoever reads a refusal that not all of the change was graded.
func sayRestored(err error, change *engine.Change) error {
	refusal, refused := errors.AsType[*guard.Refusal](err)
	if !refused || change == nil || len(change.Restored) == 0 {
		return err
	}
	said := *refusal
	said.Message += " (pinned files were put back first: " + guard.Some(change.Restored) + ")"
	return &said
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
	if err := root.RemoveAll(command.OutputName); err != nil {
		return err
	}
	return root.WriteFile(command.OutputName, text, 0o600)
}
