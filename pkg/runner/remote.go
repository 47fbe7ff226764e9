package runner

import (
	"archive/zip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"time"

	"github.com/tau-run/tau-run/internal/base/digest"
	"github.com/tau-run/tau-run/internal/base/durable"
	"github.com/tau-run/tau-run/internal/base/logs"
	"github.com/tau-run/tau-run/internal/base/problem"
	"github.com/tau-run/tau-run/pkg/contract"
	"github.com/tau-run/tau-run/pkg/executor"
	"github.com/tau-run/tau-run/pkg/runner/engine"
	"github.com/tau-run/tau-run/pkg/runner/guard"
	"github.com/tau-run/tau-run/pkg/runner/host"
)

// awayDir has a folder for each attempt that may be on a worker. It keeps the reply until the result is in the journal.
const awayDir = "away"

const recallPatience = 30 * time.Second

func (s *session) remoteID(a *engine.Attempt) string {
	return digest.Of(fmt.Appendln(nil, s.run.ID, s.run.Started.UnixNano(), a.Dir()))[:32]
}

// carry gives the carrier an order, with its settings and the runner's environment.
func (s *session) carry(ctx context.Context, remote executor.Remote, call host.Call) (executor.Result, error) {
	call.Order.Remote, call.Order.Config, call.Order.HostEnv = &remote, s.Settings.Resolve(executor.Carrier, "").Config, s.environ
	call.Order.Paths.Scratch = filepath.Join(s.dir, awayDir, remote.ID)
	return s.plugins.Execute(ctx, executor.Carrier, call)
}

// callWorker has the attempt made on a worker, and lays out what comes back as if it had been made here.
func (j *job) callWorker(ctx context.Context, result *engine.Result, call host.Call) (said executor.Result, err error) {
	remote, dir := *j.remote, filepath.Join(j.dir, awayDir, j.remote.ID)
	remote.Parcel, remote.Reply, result.Confined = filepath.Join(j.root, "parcel.zip"), filepath.Join(dir, "reply.zip"), false
	if err := j.awaitRecord(); err != nil {
		return said, err
	}
	if err := errors.Join(os.MkdirAll(dir, 0o700), durable.Sync(filepath.Dir(dir))); err != nil {
		return said, err
	}
	if err := j.packAssignment(remote.Parcel); err != nil {
		return said, err
	}
	stdout, stderr := j.mask.Writer(call.Stdout), j.mask.Writer(call.Stderr)
	call.Order, call.Stdout, call.Stderr = executor.Order{RunID: j.order.RunID, NodeID: j.name, Attempt: j.order.Attempt}, stdout, stderr
	said, err = j.carry(ctx, remote, call)
	if flushErr := errors.Join(stdout.Close(), stderr.Close()); flushErr != nil {
		return said, flushErr
	}
	result.Worker, _ = said.Output["worker"].(string)
	switch {
	case ctx.Err() != nil:
		_ = j.recall(remote.ID) // the session tries again as it ends
		return executor.Result{}, context.Cause(ctx)
	case err != nil:
		result.Pending = true
		return executor.Result{Status: executor.Waiting, Code: "carrier_failed", Summary: err.Error()}, nil //nolint:nilerr // Nothing is known of the attempt yet.
	case said.Status == executor.Waiting:
		return said, nil
	case said.Status != executor.Pass:
		result.Lost, result.Confined = said.Code == executor.WorkerLost, said.Output["confined"] == true
		return executor.Result{}, &executor.Error{Code: said.Code, Message: said.Summary}
	}
	j.files.Confined = true // no path that a worker names may reach this machine's files
	said, err = j.unpackReply(remote.Reply, result)
	if _, refused := errors.AsType[*guard.Refusal](err); err != nil && !refused && !problem.IsFull(err) && ctx.Err() == nil {
		err = guard.Refuse("invalid_result", "the reply of the worker %s cannot be used: %v", result.Worker, err)
	}
	return said, err
}

func (j *job) packAssignment(to string) error {
	if inputs, _ := json.Marshal(j.order.Inputs); j.mask.Finds(string(inputs)) {
		return &guard.Refusal{Code: "invalid_inputs", Final: true, Message: "an input holds a secret, which stays on this machine: put env() in the node's env, where the worker reads it"}
	}
	whole, node := j.contract, *j.node
	node.Checks, node.Inputs, node.ForEach, node.Route, node.Sandbox = nil, nil, nil, nil, new(node.Confined(whole.ConfinesAll()))
	a := assignment{Format: parcelFormat, Order: j.order, Contract: &contract.Contract{
		ID: whole.ID, Secrets: whole.Secrets, Nodes: []*contract.Node{&node}, Target: contract.Target{Setup: whole.Target.Setup, SetupInputs: whole.Target.SetupInputs},
		Bound: contract.Bound{Loose: true, EnvNames: slices.DeleteFunc(slices.Clone(whole.Bound.EnvNames), func(name string) bool { return !node.Reads(name) })},
	}}
	if j.repo != nil {
		a.Prefix = j.repo.Prefix
	}
	files := map[string]string{}
	if failure := j.order.LastFailure; failure != nil && failure.Patch != "" {
		files["last/"+PatchName] = failure.Patch
	}
	err := fs.WalkDir(os.DirFS(j.order.Paths.Deps), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			files["deps/"+name] = filepath.Join(j.order.Paths.Deps, name)
		}
		return err
	})
	return errors.Join(err, pack(to, a, files))
}

func (j *job) unpackReply(file string, result *engine.Result) (said executor.Result, err error) {
	parcel, err := zip.OpenReader(file)
	if err != nil {
		return said, err
	}
	defer parcel.Close()
	r, err := readReply(parcel)
	if err != nil {
		return said, err
	}
	paths, dir := j.order.Paths, filepath.Join(j.dir, j.attempt.Dir())
	said, result.Plugin, result.Confined = r.Claim, r.Plugin, r.Confined
	for i, item := range said.Evidence {
		if name, kept := cutFolder(item.Path, "artifacts"); kept {
			said.Evidence[i].Path = filepath.Join(paths.Artifacts, name)
		} else if name, kept := cutFolder(item.Path, "evidence"); kept {
			said.Evidence[i].Path = filepath.Join(paths.Scratch, name)
		}
	}
	// What was shown live may have gaps.
	err = errors.Join(j.stdout.Close(), j.stderr.Close(), unpack(parcel, "artifacts", paths.Artifacts), unpack(parcel, "evidence", paths.Scratch))
	j.stdout, j.stderr = logs.File{Path: j.stdout.Path}, logs.File{Path: j.stderr.Path}
	setup, order := &logs.File{Path: filepath.Join(dir, SetupName)}, &logs.File{Path: paths.WorkOrder}
	for _, to := range []*logs.File{&j.stdout, &j.stderr, setup, order} {
		if f, absent := parcel.Open(filepath.Base(to.Path)); absent == nil {
			masked := j.mask.Writer(to)
			_, copyErr := io.Copy(masked, f)
			err = errors.Join(err, copyErr, masked.Close(), f.Close())
		}
	}
	if err = errors.Join(err, setup.Close(), order.Close()); err != nil {
		return said, err
	}
	result.WorkOrderSHA256, _ = digest.OfFile(paths.WorkOrder) // there is none if the worker refused the attempt
	if patch, absent := fs.ReadFile(parcel, PatchName); absent == nil && j.workspace != nil {
		err = j.workspace.Take(j.ctx, string(patch))
	}
	if err == nil && r.Refusal != nil {
		err = &guard.Refusal{Code: r.Refusal.Code, Message: r.Refusal.Message, Detail: r.Refusal.Detail, Final: r.Refusal.Final}
	}
	return said, err
}

func cutFolder(name, folder string) (rest string, inside bool) {
	rest, err := filepath.Rel(folder, path.Clean(name))
	return rest, err == nil && filepath.IsLocal(rest)
}

// recall ends an attempt on its worker, and removes what was sent.
func (s *session) recall(id string) error {
	ctx, cancel := context.WithTimeout(context.Background(), recallPatience)
	defer cancel()
	if _, err := s.carry(ctx, executor.Remote{ID: id, Recall: true}, host.Call{Stdout: io.Discard, Stderr: io.Discard}); err != nil {
		return err
	}
	return durable.RemoveAll(filepath.Join(s.dir, awayDir, id))
}

// recallAll leaves on workers only what a resume will attach to, and reports whether it could.
func (s *session) recallAll() (done bool) {
	entries, _ := os.ReadDir(filepath.Join(s.dir, awayDir))
	awaited := map[string]bool{}
	for _, a := range s.run.Awaited() {
		awaited[s.remoteID(a)] = true
	}
	failures := make(chan error, len(entries))
	for _, entry := range entries {
		go func() {
			if awaited[entry.Name()] {
				failures <- nil
			} else {
				failures <- s.recall(entry.Name())
			}
		}()
	}
	done = true
	for range entries {
		if err := <-failures; err != nil && done {
			done = false
			s.observe(Update{RunID: s.run.ID, Status: engine.Running, Summary: "a worker may go on until its timeout: " + s.mask.String(err.Error())})
		}
	}
	return done
}
