package fleet

import (
	"archive/zip"
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"os"
	"path"
	"strconv"

	"github.com/tau-run/tau-run/internal/base/document"
	"github.com/tau-run/tau-run/internal/base/git"
	"github.com/tau-run/tau-run/internal/base/problem"
	"github.com/tau-run/tau-run/pkg/contract"
	"github.com/tau-run/tau-run/pkg/executor"
	"github.com/tau-run/tau-run/pkg/runner/attempt"
	"github.com/tau-run/tau-run/pkg/runner/engine"
	"github.com/tau-run/tau-run/pkg/runner/guard"
	"github.com/tau-run/tau-run/pkg/runner/host"
	"github.com/tau-run/tau-run/pkg/runner/scratch"
	"github.com/tau-run/tau-run/pkg/runner/store"
)

// Job is what a worker's carrier gives it for one attempt.
type Job struct {
	// Live gets the attempt's reports, masked.
	Live host.Call
	// Fetch puts the parcel in a temporary folder, and names a Repository that has the Commit.
	Fetch func(dir string) (executor.Remote, error)
	// Send takes the reply, a file that is gone once it returns.
	Send func(reply string) error
}

// Work makes another machine's attempt with this machine's settings, secrets and sandbox.
func Work(ctx context.Context, m *attempt.Machine, job Job) error {
	temp := scratch.New(m.Home, rand.Text())
	dir := temp.Path("attempt")
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	// The lock tells the watchdog and prune that the folder is in use.
	held, err := store.Store{Home: m.Home}.Claim(dir, store.Patience)
	if err != nil {
		return err
	}
	defer held.Close()
	defer temp.Remove() //nolint:errcheck // Prune removes what is left.
	if err := temp.Make(dir); err != nil {
		return err
	}
	remote, err := job.Fetch(dir)
	if err != nil {
		return err
	}
	remote.Reply = temp.Path("reply.zip")
	w := worker{machine: m, temp: temp, dir: dir, remote: remote}
	if err := w.answer(ctx, job.Live); err != nil {
		return err
	}
	return job.Send(remote.Reply)
}

type worker struct {
	machine *attempt.Machine
	temp    *scratch.Space
	// dir stands for the run's folder.
	dir    string
	remote executor.Remote
}

func (w worker) answer(ctx context.Context, live host.Call) error {
	site, spec, err := w.receive(ctx)
	if err != nil {
		refusal := guard.RefuseFinally(engine.Code(problem.Of(err).Code), "on the worker: %v", err)
		return pack(w.remote.Reply, reply{Refusal: refusal}, nil)
	}
	defer site.Plugins.Close()
	var usage *executor.Usage
	a := attempt.New(site, spec, attempt.Loop{
		Stdout:     live.Stdout,
		Stderr:     live.Stderr,
		Progress:   live.Progress,
		Checkpoint: func(_ context.Context, state []byte) error { return live.Checkpoint(state) },
		Usage: func(total executor.Usage, _ bool) error {
			usage = &total
			live.Usage(total)
			return nil
		},
	})
	defer a.Close()
	d := a.Deliver(ctx, w.temp.Path("deps"))
	if err := ctx.Err(); err != nil {
		return err
	}
	d.Claim.Usage = usage
	return pack(w.remote.Reply, reply{
		Claim:    d.Claim,
		Refusal:  d.Refusal,
		Plugin:   d.Plugin,
		Confined: spec.Confined,
	}, d.Files)
}

// receive makes a spec of the parcel.
func (w worker) receive(ctx context.Context) (site *attempt.Site, spec attempt.Spec, err error) {
	note, err := w.unpackAssignment()
	if err != nil {
		return nil, spec, err
	}
	n := note.Contract.Nodes[0]
	n.Queue = ""
	if err := w.machine.CanRun(note.Contract); err != nil {
		return nil, spec, err
	}
	site = attempt.NewSite(w.machine, note.Contract, w.dir, w.temp)
	if err := site.MakeFolders(); err != nil {
		return nil, spec, err
	}
	if w.remote.Commit != "" {
		if err := w.openRepo(ctx, site, note); err != nil {
			return nil, spec, err
		}
	}
	return site, attempt.Spec{
		Node:     n,
		Name:     n.ID,
		Dir:      path.Join("nodes", n.ID, strconv.Itoa(note.Order.Attempt)),
		Order:    note.Order,
		Tip:      w.remote.Commit,
		Confined: *n.Sandbox && !w.machine.SandboxIsOff(),
	}, nil
}

func (w worker) openRepo(ctx context.Context, site *attempt.Site, note assignment) (err error) {
	site.Repo, err = git.Open(ctx, w.remote.Repository)
	if err != nil {
		return err
	}
	site.Repo.Prefix = note.Prefix
	site.Origin = note.Order.Worktree.Base
	site.Branch = note.Order.Worktree.Branch
	return site.PrepareWorkspaces(ctx)
}

// unpackAssignment copies the parcel's files out, and returns its note with every path moved to this machine.
func (w worker) unpackAssignment() (note assignment, err error) {
	parcel, err := zip.OpenReader(w.remote.Parcel)
	if err != nil {
		return note, err
	}
	defer parcel.Close()
	text, err := readNote(parcel)
	if err == nil {
		err = document.UnmarshalJSON(text, &note)
	}
	if err != nil || note.Format != parcelFormat || note.Contract == nil || len(note.Contract.Nodes) != 1 {
		return note, errors.New("it cannot read the assignment: run the same version of tau-run on both machines")
	}
	inJSON := func(path string) []byte { return bytes.Trim(contract.JSON(path), `"`) }
	deps := w.temp.Path("deps")
	if err := document.UnmarshalJSON(bytes.ReplaceAll(text, inJSON(note.Order.Paths.Deps), inJSON(deps)), &note); err != nil {
		return note, err
	}
	if failure := note.Order.LastFailure; failure != nil && failure.Patch != "" {
		failure.Patch = w.temp.Path("last", attempt.PatchName)
	}
	if earlier := note.Order.Unfinished; earlier != nil {
		earlier.Artifacts = ""
		if earlier.Patch != "" {
			earlier.Patch = w.temp.Path("last", unfinishedName)
		}
	}
	if err := os.Mkdir(deps, 0o700); err != nil {
		return note, err
	}
	if err := unpack(parcel, "deps", deps); err != nil {
		return note, err
	}
	return note, unpack(parcel, "last", w.temp.Path("last"))
}
