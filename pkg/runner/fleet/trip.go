package fleet

import (
	"archive/zip"
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/tau-run/tau-run/internal/base/digest"
	"github.com/tau-run/tau-run/internal/base/durable"
	"github.com/tau-run/tau-run/internal/base/problem"
	"github.com/tau-run/tau-run/pkg/contract"
	"github.com/tau-run/tau-run/pkg/executor"
	"github.com/tau-run/tau-run/pkg/runner/attempt"
	"github.com/tau-run/tau-run/pkg/runner/engine"
	"github.com/tau-run/tau-run/pkg/runner/guard"
)

// Trip is one attempt's way to a worker and back. It implements attempt.Away.
type Trip struct {
	Courier
	Remote executor.Remote
}

// Execute implements attempt.Away.
func (t Trip) Execute(ctx context.Context, h attempt.Handover, result *engine.Result) (said executor.Result, err error) {
	remote := t.Remote
	remote.Parcel = filepath.Join(h.Temp, "parcel.zip")
	remote.Reply = filepath.Join(t.dir(remote.ID), "reply.zip")
	if err := os.MkdirAll(t.dir(remote.ID), 0o700); err != nil {
		return said, err
	}
	if err := durable.Sync(t.dir("")); err != nil {
		return said, err
	}
	if err := t.packAssignment(h, remote.Parcel); err != nil {
		return said, err
	}
	call := h.Call
	call.Order = executor.Order{RunID: h.Order.RunID, NodeID: h.Name, Attempt: h.Order.Attempt}
	said, err = t.carry(ctx, remote, call)
	result.Worker, _ = said.Output["worker"].(string)
	switch {
	case ctx.Err() != nil:
		_ = t.recall(remote.ID) // It is tried again as the run stops.
		return executor.Result{}, context.Cause(ctx)
	case err != nil:
		result.Pending = true
		//nolint:nilerr // Nothing is known of the attempt yet.
		return executor.Result{
			Status:  executor.Waiting,
			Code:    "carrier_failed",
			Summary: err.Error(),
		}, nil
	case said.Status == executor.Waiting:
		return said, nil
	case said.Status != executor.Pass:
		result.Lost = said.Code == executor.WorkerLost
		result.Confined = said.Output["confined"] == true
		return executor.Result{}, &executor.Error{Code: said.Code, Message: said.Summary}
	}
	said, err = unpackReply(remote.Reply, h, result)
	_, refused := errors.AsType[*guard.Refusal](err)
	if err != nil && !refused && !problem.IsFull(err) && ctx.Err() == nil {
		err = guard.Refuse("invalid_result", "the reply of the worker %s cannot be used: %v", result.Worker, err)
	}
	return said, err
}

const unfinishedName = "unfinished.patch"

func (t Trip) packAssignment(h attempt.Handover, to string) error {
	if h.Mask.Finds(string(contract.JSON(h.Order.Inputs))) {
		return guard.RefuseFinally(
			"invalid_inputs",
			"an input holds a secret, which stays on this machine: put env() in the node's env, where the worker reads it",
		)
	}
	note := assignment{Format: parcelFormat, Order: h.Order, Contract: partFor(t.Site.Contract, h.Node)}
	if t.Site.Repo != nil {
		note.Prefix = t.Site.Repo.Prefix
	}
	files := map[string]string{}
	if failure := h.Order.LastFailure; failure != nil && failure.Patch != "" {
		files["last/"+attempt.PatchName] = failure.Patch
	}
	if earlier := h.Order.Unfinished; earlier != nil && earlier.Patch != "" {
		files["last/"+unfinishedName] = earlier.Patch
	}
	err := fs.WalkDir(os.DirFS(h.Order.Paths.Deps), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			files["deps/"+name] = filepath.Join(h.Order.Paths.Deps, name)
		}
		return err
	})
	if err != nil {
		return err
	}
	return pack(to, note, files)
}

// partFor is as much of a contract as a worker needs for one node.
func partFor(whole *contract.Contract, n *contract.Node) *contract.Contract {
	node := *n
	node.Checks = nil
	node.Inputs = nil
	node.ForEach = nil
	node.Route = nil
	node.Sandbox = new(n.Confined(whole.ConfinesAll()))
	variables := slices.DeleteFunc(slices.Clone(whole.Bound.EnvNames), func(name string) bool { return !node.Reads(name) })
	return &contract.Contract{
		ID:      whole.ID,
		Secrets: whole.Secrets,
		Nodes:   []*contract.Node{&node},
		Target:  contract.Target{Setup: whole.Target.Setup, SetupInputs: whole.Target.SetupInputs},
		Limits:  contract.Limits{MaxEvidenceMB: whole.Limits.MaxEvidenceMB},
		Bound:   contract.Bound{Loose: true, EnvNames: variables},
	}
}

func unpackReply(file string, h attempt.Handover, result *engine.Result) (said executor.Result, err error) {
	parcel, err := zip.OpenReader(file)
	if err != nil {
		return said, err
	}
	defer parcel.Close()
	r, err := readReply(parcel)
	if err != nil {
		return said, err
	}
	said = r.Claim
	result.Plugin = r.Plugin
	result.Confined = r.Confined
	if err := unpackEvidence(parcel, said.Evidence, h.Order.Paths); err != nil {
		return said, err
	}
	// What was shown live may have gaps.
	for _, name := range append([]string{attempt.WorkOrderName}, attempt.LogNames...) {
		if err := unpackLog(parcel, name, h); err != nil {
			return said, err
		}
	}
	result.WorkOrderSHA256, _ = digest.OfFile(h.Order.Paths.WorkOrder) // There is none if the worker refused the attempt.
	if patch, err := fs.ReadFile(parcel, attempt.PatchName); err == nil {
		if err := h.TakePatch(string(patch)); err != nil {
			return said, err
		}
	}
	if r.Refusal != nil {
		return said, &guard.Refusal{
			Code:    r.Refusal.Code,
			Message: r.Refusal.Message,
			Detail:  r.Refusal.Detail,
			Final:   r.Refusal.Final,
		}
	}
	return said, nil
}

// unpackEvidence copies the files out, and points the items at the copies.
func unpackEvidence(parcel fs.FS, items []executor.Evidence, paths executor.Paths) error {
	for folder, to := range map[string]string{attempt.ArtifactsDir: paths.Artifacts, "evidence": paths.Scratch} {
		if err := unpack(parcel, folder, to); err != nil {
			return err
		}
		for i, item := range items {
			if name, err := filepath.Rel(folder, path.Clean(item.Path)); err == nil && filepath.IsLocal(name) {
				items[i].Path = filepath.Join(to, name)
			}
		}
	}
	return nil
}

func unpackLog(parcel fs.FS, name string, h attempt.Handover) error {
	f, err := parcel.Open(name)
	if err != nil {
		return unlessAbsent(err)
	}
	defer f.Close()
	return h.ReplaceLog(name, f)
}
