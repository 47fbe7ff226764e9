package grading

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"

	"github.com/tau-run/tau-run/internal/base/document"
	"github.com/tau-run/tau-run/pkg/contract"
	"github.com/tau-run/tau-run/pkg/runner"
	"github.com/tau-run/tau-run/pkg/runner/engine"
	"github.com/tau-run/tau-run/pkg/runner/receipt"
	"github.com/tau-run/tau-run/pkg/runner/store"
)

// Job is a contract of one node, whose change is held to some terms.
type Job struct {
	DagID, Goal  string
	Base         string
	AllowedPaths contract.Patterns
	// Node says how the change is made, in a contract's keys.
	Node map[string]any
	// Incidental is set if the command that asks for the run reports its result itself.
	Incidental bool
}

// OfCommit is the job of grading a commit that is there already.
func OfCommit(dagID, goal, base, commit string) Job {
	return Job{DagID: dagID, Goal: goal, Base: base, Node: map[string]any{"id": "commit", "commit": commit}, Incidental: true}
}

// Compile makes the job's contract.
func (t Terms) Compile(r *runner.Runner, job Job) (*contract.Contract, error) {
	node := keysOf(contract.Fields(t.Setting), "sandbox", "network", "readable", "writable", "pass_env")
	node["mutates"] = true
	maps.Copy(node, job.Node)
	if len(t.Checks) > 0 {
		node["checks"] = t.Checks
	}
	text, err := json.MarshalIndent(map[string]any{
		"dag_id": job.DagID,
		"goal":   map[string]any{"summary": job.Goal},
		"target": contract.Target{
			Path:         t.Path,
			Ref:          job.Base,
			Setup:        t.Setup,
			SetupInputs:  t.SetupInputs,
			Include:      t.Include,
			AllowedPaths: job.AllowedPaths,
		},
		"nodes":      []any{node},
		"extensions": map[string]any{contract.AskedByHand: true, contract.Incidental: job.Incidental},
	}, "", "  ")
	if err != nil {
		return nil, err
	}
	options := r.ContractOptions()
	options.Source = new("")
	options.Dir = t.Bound.Dir
	options.Loose = t.Bound.Dir == ""
	c, found := contract.FromDocument(document.Parse(r.Home.Path(job.DagID+".json"), text), options)
	if c == nil {
		return nil, found
	}
	// These hold references to the environment and expressions, which were checked when their own contract was read.
	c.Nodes[0].Env = t.Env
	c.Nodes[0].Inputs = t.Inputs
	c.Secrets = t.Secrets
	c.Bound.EnvNames = t.Bound.EnvNames
	c.Bound.Vars = t.Bound.Vars
	c.Bound.Files = t.Bound.Files
	c.Bound.Globs = t.Bound.Globs
	return c, nil
}

func keysOf(fields map[string]any, keys ...string) map[string]any {
	maps.DeleteFunc(fields, func(key string, _ any) bool { return !slices.Contains(keys, key) })
	return fields
}

// Grade runs a job under each of the terms, up to the first that it does not pass. It returns the receipts.
func Grade(ctx context.Context, r *runner.Runner, all []Terms, job Job) (receipts []*receipt.Receipt, err error) {
	for _, terms := range all {
		c, err := terms.Compile(r, job)
		if err != nil {
			return nil, err
		}
		graded, err := r.Run(ctx, c, runner.Start{})
		if err != nil {
			return nil, err
		}
		receipts = append(receipts, graded)
		if !graded.OK && graded.Status != engine.Blocked {
			// Nobody will come back to it.
			cancel := store.Request{Action: store.Cancel, By: "tau-run " + job.DagID, Reason: "its command has ended"}
			_, err = r.Steer(context.WithoutCancel(ctx), graded.RunDir, cancel)
		}
		if !graded.OK {
			return receipts, cmp.Or(ctx.Err(), err)
		}
	}
	return receipts, nil
}
