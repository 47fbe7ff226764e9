package view

import (
	"cmp"
	"context"
	"slices"

	"github.com/tau-run/tau-run/internal/landing/review"
	"github.com/tau-run/tau-run/pkg/runner/engine"
	"github.com/tau-run/tau-run/pkg/runner/receipt"
)

const (
	// Superseded is the status of work that a loop or a repair has made count for nothing.
	Superseded engine.Status = "SUPERSEDED"
	// FailsAtTip is that of a node that passed, and whose check fails on the run's last commit.
	FailsAtTip engine.Status = "FAILS_AT_TIP"
)

// Graph is a run's nodes and edges.
type Graph struct {
	// Receipt lacks its nodes.
	Receipt receipt.Receipt `json:"receipt"`
	Nodes   []GraphNode     `json:"nodes"`
	Edges   []GraphEdge     `json:"edges"`
	Length  int             `json:"length"`
	Caption string          `json:"caption"`
	// Review is nil unless the run has passed with a branch.
	Review *review.Standing `json:"review,omitempty"`

	// Values has the run's variables as text, which keeps every digit.
	Values    []string  `json:"values"`
	Changes   []Choice  `json:"changes"`
	Pending   []Pending `json:"pending"`
	Decisions []Decided `json:"decisions"`
	Settling  []Command `json:"settling"`
}

// GraphNode is how one node stands.
type GraphNode struct {
	ID       string        `json:"id"`
	Kind     string        `json:"kind"`
	Status   engine.Status `json:"status"`
	Code     engine.Code   `json:"code,omitempty"`
	Attempts int           `json:"attempts"`
	// Items counts the items of a for_each by their status.
	Items map[engine.Status]int `json:"items,omitempty"`
}

// GraphEdge is an allowed move.
type GraphEdge struct {
	From  string `json:"from"`
	To    string `json:"to"`
	Label string `json:"label,omitempty"`
	Back  bool   `json:"back,omitempty"`
}

// Graph returns the run's graph.
func (r *Run) Graph(ctx context.Context) Graph {
	g := Graph{Receipt: *r.Receipt, Nodes: []GraphNode{}, Edges: []GraphEdge{}, Length: r.Length, Caption: r.Caption}
	g.Review = review.Of(ctx, r.Receipt)
	g.Values = valuesOf(r.Receipt.Vars)
	g.Changes = r.Choices()
	g.Pending = r.Pending()
	g.Decisions = r.Decisions()
	g.Settling = r.Settling(g.Review)
	g.Receipt.Nodes = nil
	g.Receipt.NodeAttempts = nil
	for _, n := range r.State.Nodes {
		g.Nodes = append(g.Nodes, r.graphNode(n))
	}
	for _, link := range r.State.Graph.Links {
		g.Edges = append(g.Edges, GraphEdge{link.From.ID, link.To.ID, receipt.Condition(link.Edge), link.Back})
	}
	return g
}

func (r *Run) graphNode(n *engine.Node) GraphNode {
	stands := r.Receipt.Nodes[n.Index]
	node := GraphNode{
		ID:       n.ID,
		Kind:     cmp.Or(n.Seat, n.Executor),
		Status:   stands.Status,
		Code:     stands.Code,
		Attempts: stands.AttemptCount,
	}
	if n.Superseded() {
		node.Status = Superseded
		return node
	}
	if node.Status == engine.Pass && r.failsAtTip(n) {
		node.Status = FailsAtTip
	}
	if n.ForEach != nil {
		node.Items = map[engine.Status]int{}
		for _, t := range n.Tasks() {
			node.Items[r.unlessDead(t.Status())]++
		}
	}
	return node
}

// failsAtTip goes by the tests: only a run of a check that was accepted has them.
func (r *Run) failsAtTip(n *engine.Node) bool {
	return !r.Receipt.OK && slices.ContainsFunc(r.State.FinalChecks, func(check engine.CheckRun) bool {
		return check.Node == n.ID && check.Tests == nil && (check.ExitCode == nil || *check.ExitCode != 0 || check.Results != nil)
	})
}

func (r *Run) unlessDead(status engine.Status) engine.Status {
	if status == engine.Running && r.Receipt.Status == engine.Interrupted {
		return engine.Interrupted
	}
	return status
}
