package attempt

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/tau-run/tau-run/internal/base/logs"
	"github.com/tau-run/tau-run/internal/base/secret"
	"github.com/tau-run/tau-run/pkg/contract"
	"github.com/tau-run/tau-run/pkg/executor"
	"github.com/tau-run/tau-run/pkg/runner/engine"
	"github.com/tau-run/tau-run/pkg/runner/guard"
	"github.com/tau-run/tau-run/pkg/runner/host"
	"github.com/tau-run/tau-run/pkg/runner/workspace"
)

// Away has an attempt's executor run on another machine, and lays out what comes back as if it had run here.
type Away interface {
	Execute(ctx context.Context, h Handover, result *engine.Result) (executor.Result, error)
}

// Handover is what Away needs of the attempt.
type Handover struct {
	Node *contract.Node
	Name string
	// Order is what the worker is to be given, and Call where its reports go.
	Order executor.Order
	Call  host.Call
	Mask  secret.Masker
	// Temp is a private folder.
	Temp string
	// ReplaceLog puts the whole of a log, or the work order, in the place of what has been written so far.
	ReplaceLog func(name string, whole io.Reader) error
	// TakePatch applies the worker's change to the attempt's workspace.
	TakePatch func(patch string) error
}

func (e *execution) sendAway(ctx context.Context, w *workspace.Workspace, result *engine.Result, call host.Call) (executor.Result, error) {
	result.Confined = false
	if err := e.loop.awaitRecord(ctx); err != nil {
		return executor.Result{}, err
	}
	// No path that a worker names may reach this machine's files.
	e.files.Confined = true
	flush := sync.OnceValue(e.maskLogs(&call))
	said, err := e.Away.Execute(ctx, Handover{
		Node:  e.Node,
		Name:  e.Name,
		Order: e.Order,
		Call:  call,
		Mask:  e.files.Mask,
		Temp:  e.root,
		ReplaceLog: func(name string, whole io.Reader) error {
			if err := flush(); err != nil {
				return err
			}
			return e.replaceLog(name, whole)
		},
		TakePatch: func(patch string) error {
			if w == nil {
				return nil
			}
			return w.Take(ctx, patch)
		},
	}, result)
	return said, cmp.Or(flush(), err)
}

func (e *execution) replaceLog(name string, whole io.Reader) error {
	log := &logs.File{Path: e.path(name)}
	if live := map[string]*logs.File{StdoutName: &e.stdout, StderrName: &e.stderr}[name]; live != nil {
		if err := live.Close(); err != nil {
			return err
		}
		*live = logs.File{Path: live.Path}
		log = live
	}
	masked := e.files.Mask.Writer(log)
	_, err := io.Copy(masked, whole)
	return errors.Join(err, masked.Close(), log.Close())
}

// Delivery is what a worker sends back.
type Delivery struct {
	// Claim's evidence has paths that start at the attempt's folder.
	Claim   executor.Result
	Refusal *guard.Refusal
	Plugin  *engine.Plugin
	// Files maps names, from the attempt's folder, to their paths on the worker. Some may not exist.
	Files map[string]string
}

// Deliver runs the executor for another machine, which does the checking. The order's folder of dependencies is given.
func (a *Attempt) Deliver(ctx context.Context, deps string) Delivery {
	a.Order.Paths.Run = ""
	a.Order.Paths.Deps = deps
	a.Order.Paths.Contract = a.Order.Paths.Work
	d := Delivery{Files: map[string]string{}}
	result := &engine.Result{}
	if err := guard.Apply(result, a.deliver(ctx, result, &d)); err != nil {
		result = result.Refuse("worker_failed", "on the worker: "+err.Error())
	}
	d.Plugin = result.Plugin
	if result.Refused {
		d.Claim = executor.Result{Usage: d.Claim.Usage}
		d.Refusal = &guard.Refusal{
			Code:    result.Code,
			Message: a.mask(result.Summary),
			Detail:  a.mask(result.Detail),
			Final:   result.Final,
		}
	}
	for _, name := range append([]string{WorkOrderName}, LogNames...) {
		d.Files[name] = a.path(name)
	}
	return d
}

func (a *Attempt) deliver(ctx context.Context, result *engine.Result, d *Delivery) (err error) {
	if err := a.enter(); err != nil {
		return err
	}
	if err := a.layOut(); err != nil {
		return err
	}
	if err := a.change.openWorkspace(ctx); err != nil {
		return err
	}
	d.Claim, err = a.executor.run(ctx, a.change.workspace, result)
	d.Claim.Checkpoint = result.Checkpoint
	if err != nil {
		d.Claim.Evidence = nil
	}
	a.files.Paths = a.Order.Paths
	// Files and change are kept whatever has gone wrong before them.
	unkept := d.addEvidence(a.files)
	return cmp.Or(err, unkept, d.addChange(ctx, a.change))
}

func (d *Delivery) addEvidence(files *guard.Files) error {
	listed := d.Claim.Evidence
	kept, err := files.Collect(listed)
	for i, item := range kept {
		name := strings.TrimPrefix(item.Path, files.Dir+"/")
		isFile := item.State == engine.Verified
		if isFile {
			d.Files[name] = filepath.Join(files.RunDir, item.Path)
		}
		switch {
		case i >= len(listed) || err != nil:
		case isFile:
			listed[i].Path = name
			listed[i].SHA256 = item.SHA256.String()
		case !strings.Contains(listed[i].Path, "://"):
			listed[i].Path = ""
		}
	}
	return err
}

// addChange sends back only a change that holds none of this machine's secrets, which the runner does not know.
func (d *Delivery) addChange(ctx context.Context, c *change) error {
	if c.workspace == nil || c.site.Repo == nil {
		return nil
	}
	err := c.measure(ctx, &engine.Result{})
	if err == nil {
		err = c.workspace.Intact(ctx)
	}
	if err == nil {
		err = c.refuseSecrets(ctx, c.files.Mask) // A patch cannot be masked and still apply.
	}
	_, refused := errors.AsType[*guard.Refusal](err)
	if refused && (!c.Node.Mutates || d.Claim.Status != executor.Pass) {
		return nil
	}
	if err != nil || c.found == nil {
		return err
	}
	patch, err := os.Create(c.site.Temp.Path(PatchName))
	if err != nil {
		return fmt.Errorf("cannot keep the change: %w", err)
	}
	d.Files[PatchName] = patch.Name()
	err = c.site.Repo.Patch(ctx, c.Tip, c.found.Tree, patch)
	return errors.Join(err, patch.Close())
}
