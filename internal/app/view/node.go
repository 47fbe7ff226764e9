package view

import (
	"os"
	"path"
	"path/filepath"
	"time"

	"github.com/tau-run/tau-run/internal/base/problem"
	"github.com/tau-run/tau-run/pkg/runner/attempt"
	"github.com/tau-run/tau-run/pkg/runner/engine"
)

// Node is all about one node, or about one item of its for_each.
type Node struct {
	Attempts    []Attempt         `json:"attempts"`
	Summary     string            `json:"summary"`
	Usage       *engine.Usage     `json:"usage"`
	Decision    *engine.Decision  `json:"decision"`
	FinalChecks []engine.CheckRun `json:"final_checks"`
}

// Attempt is one start of a node.
type Attempt struct {
	Number int `json:"number"`
	// Status is what it counts for now, which may be less than what it gave.
	Status  engine.Status  `json:"status"`
	Started time.Time      `json:"started"`
	Ended   time.Time      `json:"ended,omitzero"`
	Usage   engine.Usage   `json:"usage"`
	Result  *engine.Result `json:"result"`
	// Logs has paths from the run's folder.
	Logs []string `json:"logs"`
}

// Node describes a node. item counts only for one with a for_each.
func (r *Run) Node(id string, item int) (*Node, error) {
	n := r.State.Node(id)
	if n == nil {
		return nil, problem.New(problem.Invalid, "unknown_node", r.command("status"), "the run has no node %q", id)
	}
	stands := r.Receipt.Nodes[n.Index]
	node := &Node{
		Attempts:    []Attempt{},
		Summary:     stands.Summary,
		Usage:       stands.Usage,
		Decision:    stands.Decision,
		FinalChecks: []engine.CheckRun{},
	}
	for _, a := range r.State.History {
		if a.Task.Node == n && (a.Task.Item == nil || *a.Task.Item == item) {
			node.Attempts = append(node.Attempts, Attempt{a.Number, r.standing(a), a.Started, a.Ended, a.Usage, a.Result, r.logsOf(a)})
		}
	}
	for _, check := range r.State.FinalChecks {
		if check.Node == id {
			node.FinalChecks = append(node.FinalChecks, check)
		}
	}
	return node, nil
}

func (r *Run) standing(a *engine.Attempt) engine.Status {
	t := a.Task
	switch {
	case a.Void:
		return engine.Cancelled
	case a.Result == nil && a.Ended.IsZero():
		return r.unlessDead(engine.Running)
	case a.Result == nil:
		return engine.Interrupted
	case a.Result.Status == engine.Pass && (t.Accepted != a || !t.Passed() || t.Node.Superseded()):
		return Superseded
	}
	return a.Result.Status
}

func (r *Run) logsOf(a *engine.Attempt) []string {
	paths := []string{}
	for _, name := range attempt.LogNames {
		if _, err := os.Lstat(filepath.Join(r.Dir, a.Dir(), name)); err == nil {
			paths = append(paths, path.Join(a.Dir(), name))
		}
	}
	return paths
}
