package runner

import (
	"archive/zip"
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/tau-run/tau-run/internal/base/document"
	"github.com/tau-run/tau-run/internal/base/git"
	"github.com/tau-run/tau-run/internal/base/problem"
	"github.com/tau-run/tau-run/pkg/contract"
	"github.com/tau-run/tau-run/pkg/executor"
	"github.com/tau-run/tau-run/pkg/runner/engine"
	"github.com/tau-run/tau-run/pkg/runner/guard"
	"github.com/tau-run/tau-run/pkg/runner/host"
)

// Work makes another machine's attempt with this machine's settings, secrets and sandbox. fetch puts the parcel in a
// temporary folder, and names a Repository that has the Commit. All that goes to live and to send is masked.
func (r *Runner) Work(ctx context.Context, live host.Call, fetch func(dir string) (executor.Remote, error), send func(reply string) error) error {
	f := &folder{home: r.Home, key: rand.Text()}
	f.dir = f.temp("attempt")
	if _, err := r.Home.Make("tmp", f.key, "attempt"); err != nil {
		return err
	}
	// The lock tells the watchdog and prune that the folder is in use.
	held, err := r.claim(f.dir, lockPatience)
	if err != nil {
		return err
	}
	defer held.close()
	defer f.removeTemp() //nolint:errcheck // prune removes what is left.
	if err := f.ownTemp(); err != nil {
		return err
	}
	remote, err := fetch(f.dir)
	if remote.Reply = f.temp("reply.zip"); err == nil {
		err = r.answer(ctx, f, remote, live)
	}
	if err != nil {
		return err
	}
	return send(remote.Reply)
}

func (r *Runner) answer(ctx context.Context, f *folder, remote executor.Remote, live host.Call) error {
	j, err := r.receive(ctx, f, remote)
	if err != nil {
		return pack(remote.Reply, reply{Refusal: &guard.Refusal{Code: cmp.Or(problem.Of(err).Code, "worker_failed"), Message: "on the worker: " + err.Error(), Final: true}}, nil)
	}
	defer j.plugins.Close()
	defer j.closeWorkspace()
	files, result := map[string]string{}, &engine.Result{}
	said, err := j.workForRunner(ctx, result, live, files)
	if ctx.Err() != nil {
		return ctx.Err()
	} else if err = guard.Apply(result, err); err != nil {
		result = result.Refuse("worker_failed", "on the worker: "+err.Error())
	}
	back := reply{Claim: said, Plugin: result.Plugin, Confined: j.confined}
	if result.Refused {
		back.Claim = executor.Result{Usage: said.Usage}
		back.Refusal = &guard.Refusal{Code: result.Code, Message: j.mask.String(result.Summary), Detail: j.mask.String(result.Detail), Final: result.Final}
	}
	for _, name := range []string{StdoutName, StderrName, SetupName, workOrderName} {
		files[name] = filepath.Join(j.dir, j.attempt.Dir(), name)
	}
	return pack(remote.Reply, back, files)
}

// receive makes a job of a parcel, with every path moved to this machine.
func (r *Runner) receive(ctx context.Context, f *folder, remote executor.Remote) (*job, error) {
	parcel, err := zip.OpenReader(remote.Parcel)
	if err != nil {
		return nil, err
	}
	defer parcel.Close()
	var a assignment
	text, err := readNote(parcel)
	if err != nil || document.UnmarshalJSON(text, &a) != nil || a.Format != parcelFormat || a.Contract == nil || len(a.Contract.Nodes) != 1 {
		return nil, errors.New("it cannot read the assignment: run the same version of tau-run on both machines")
	}
	quoted := func(path string) []byte { return bytes.Trim(contract.JSON(path), "\"\n") }
	deps, work := f.temp("deps"), f.temp("work")
	if err := document.UnmarshalJSON(bytes.ReplaceAll(text, quoted(a.Order.Paths.Deps), quoted(deps)), &a); err != nil {
		return nil, err
	}
	c, n := a.Contract, a.Contract.Nodes[0]
	n.Queue = ""
	if err := errors.Join(r.canRun(c), os.Mkdir(deps, 0o700), os.Mkdir(work, 0o700), unpack(parcel, "deps", deps), unpack(parcel, "last", f.temp("last"))); err != nil {
		return nil, err
	}
	s := r.newSession(f, c)
	if remote.Commit != "" {
		if s.repo, err = git.Open(ctx, remote.Repository); err != nil {
			return nil, err
		}
		s.repo.Prefix, s.origin, s.branch = a.Prefix, a.Order.Worktree.Base, a.Order.Worktree.Branch
		if err := s.openWorkspaces(ctx); err != nil {
			return nil, err
		}
	}
	j := &job{
		session: s, node: n, name: n.ID, order: a.Order, mask: s.mask, seat: r.Settings.Resolve(n.Executor, n.Seat), confined: *n.Sandbox && r.Settings.Sandbox != "off",
		attempt: &engine.Attempt{Task: &engine.Task{Node: &engine.Node{Vertex: &contract.Vertex{Node: n}}}, Number: a.Order.Attempt, Tip: remote.Commit},
	}
	dir := filepath.Join(f.dir, j.attempt.Dir())
	j.order.Paths = executor.Paths{Work: work, Contract: work, Deps: deps, Artifacts: filepath.Join(dir, "artifacts"), WorkOrder: filepath.Join(dir, workOrderName)}
	if failure := j.order.LastFailure; failure != nil && failure.Patch != "" {
		failure.Patch = f.temp("last", PatchName)
	}
	return j, os.MkdirAll(j.order.Paths.Artifacts, 0o700)
}

// workForRunner runs the executor, and notes in files what is to go back.
func (j *job) workForRunner(ctx context.Context, result *engine.Result, live host.Call, files map[string]string) (said executor.Result, err error) {
	if err = j.enter(ctx, j.attempt.Dir()); err == nil {
		err = j.openWorkspace()
	}
	if err != nil {
		return said, err
	}
	var usage *executor.Usage
	said, err = j.execute(result, host.Call{
		Stdout: io.MultiWriter(&j.stdout, live.Stdout), Stderr: io.MultiWriter(&j.stderr, live.Stderr),
		Progress:   func(message string) { live.Progress(j.mask.String(message)) },
		Checkpoint: func(state []byte) error { return live.Checkpoint(j.mask.Bytes(state)) },
		Usage:      func(total executor.Usage) { usage = &total; live.Usage(total) },
	})
	said.Usage, said.Checkpoint, j.files.Paths = cmp.Or(said.Usage, usage), result.Checkpoint, j.order.Paths
	if err != nil {
		said.Evidence = nil
	}
	kept, unkept := j.files.Collect(said.Evidence)
	for i, item := range kept {
		name, _ := filepath.Rel(j.attempt.Dir(), item.Path)
		listed := i < len(said.Evidence) && unkept == nil
		if item.State == engine.Verified {
			files[name] = filepath.Join(j.dir, item.Path)
		}
		if listed && item.State == engine.Verified {
			said.Evidence[i].Path, said.Evidence[i].SHA256 = name, item.SHA256
		} else if listed && !strings.Contains(said.Evidence[i].Path, "://") {
			said.Evidence[i].Path = ""
		}
	}
	return said, cmp.Or(err, unkept, j.packChange(said, files))
}

// packChange sends back only a change that holds none of this machine's secrets, which the runner does not know.
func (j *job) packChange(said executor.Result, files map[string]string) error {
	if j.workspace == nil || j.repo == nil {
		return nil
	}
	j.certain = j.mask // a patch cannot be masked and still apply
	err := j.measure(&engine.Result{})
	if err == nil {
		err = cmp.Or(j.workspace.Intact(j.ctx), j.refuseSecrets())
	}
	if _, refused := errors.AsType[*guard.Refusal](err); refused && (!j.node.Mutates || said.Status != executor.Pass) {
		return nil
	} else if err != nil || j.change == nil {
		return err
	}
	patch, err := os.Create(j.temp(PatchName))
	if err != nil {
		return fmt.Errorf("cannot keep the change: %w", err)
	}
	files[PatchName] = patch.Name()
	return errors.Join(j.repo.Patch(j.ctx, j.attempt.Tip, j.change.Tree, patch), patch.Close())
}
