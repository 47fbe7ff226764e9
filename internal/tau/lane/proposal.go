package lane

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tau-run/tau-run/pkg/contract"
)

const mostNodes, mostEdges, mostExpansions = 2, 4, 3

var (
	proposers  = []string{"reviewer", "validator", "goal-guardian"}
	addedRoles = append([]string{"research-auditor"}, proposers...)
)

// proposal is a tau.dag_expansion_proposal.v1. It has no place for a command, a provider or a mutation.
type proposal struct {
	Schema   string `json:"schema" is:"required,oneof=tau.dag_expansion_proposal.v1"`
	ID       string `json:"proposal_id" is:"required"`
	DagID    string `json:"parent_dag_id" is:"required"`
	GoalHash string `json:"goal_hash" is:"required"`
	By       string `json:"proposed_by" is:"required"`
	Phase    string `json:"phase"`
	Reason   string `json:"reason"`
	Nodes    []struct {
		ID       string         `json:"id" is:"required"`
		Agent    string         `json:"agent" is:"required"`
		Executor string         `json:"executor"`
		Attempts int            `json:"max_attempts"`
		Evidence []string       `json:"required_evidence"`
		Context  map[string]any `json:"context"`
	} `json:"new_nodes" is:"required"`
	Edges []contract.AddedEdge `json:"new_edges" is:"required"`
}

func (p proposal) check(r *Receipt, s source, author string) contract.Expansion {
	c := s.Contract
	more := contract.Expansion{ProposalID: p.ID, ParentRun: s.dir, Edges: p.Edges}
	r.refuse(c.Generic(), "a generic spec grows by being edited")
	r.refuse(p.DagID != c.ID || p.GoalHash != c.Goal.Hash, "it is not for %s with the goal_hash %s", c.ID, c.Goal.Hash)
	r.refuse(cmp.Or(author, p.By) != p.By, "it says that it comes from %s, and comes from %s", p.By, author)
	r.refuse(
		!slices.Contains(proposers, p.By) && (p.By != "planner" || p.Phase != "pre_run"),
		"only %s, or a planner in the phase pre_run, may propose",
		strings.Join(proposers, ", "),
	)
	r.refuse(len(p.Nodes) > mostNodes || len(p.Edges) > mostEdges, "it may add at most %d nodes and %d edges", mostNodes, mostEdges)
	for _, added := range p.Nodes {
		i := slices.IndexFunc(c.Nodes, func(n *contract.Node) bool {
			return n.Agent == added.Agent && n.Works() && !n.RunsAlone() && !n.Traits.Governed
		})
		r.refuse(!slices.Contains(addedRoles, added.Agent), "a new node's agent must be one of %s", strings.Join(addedRoles, ", "))
		r.refuse(s.Node(added.ID) != nil, "there is a node %s already", added.ID)
		r.refuse(i < 0, "the contract has no %s that only reads, whose command %s could have", added.Agent, added.ID)
		if i < 0 {
			continue
		}
		like := c.Nodes[i]
		r.refuse(cmp.Or(added.Executor, like.Executor) != like.Executor || added.Attempts > like.MaxAttempts ||
			slices.ContainsFunc(added.Evidence, func(kind string) bool { return !slices.Contains(like.RequiredEvidence, kind) }),
			"%s would be like %s, which has another executor, fewer attempts or other evidence", added.ID, like.ID)
		more.Nodes = append(more.Nodes, contract.AddedNode{ID: added.ID, Like: like.ID, Context: added.Context})
	}
	return more
}

func depth(g *contract.Graph) int {
	levels := make([]int, len(g.Vertices))
	for _, v := range g.Sorted {
		for _, link := range v.In {
			levels[v.Index] = max(levels[v.Index], levels[link.From.Index]+1)
		}
	}
	return slices.Max(levels)
}

// checkGrowth lets an expansion add work, and never a way round any.
func checkGrowth(r *Receipt, before, after *contract.Contract) {
	old := before.Graph()
	g := after.Graph()
	isNew := func(v *contract.Vertex) bool { return old.ByID[v.ID] == nil }
	r.refuse(depth(g) > depth(old)+1, "it may add at most one level")
	r.refuse(before.Bound.Sequential != after.Bound.Sequential, "it would change the order of work")
	for _, v := range g.Vertices {
		r.refuse(isNew(v) && len(v.In) == 0, "no edge leads to %s", v.ID)
	}
	for _, link := range g.Links {
		if !isNew(link.From) && !isNew(link.To) {
			r.refuse(!slices.ContainsFunc(old.ByID[link.From.ID].Out, func(was *contract.Link) bool {
				return was.To.ID == link.To.ID && was.Back == link.Back && (was.Edge == nil) == (link.Edge == nil)
			}), "it adds or turns an edge between the old nodes %s and %s", link.From.ID, link.To.ID)
			continue
		}
		r.refuse(link.Back, "the edge from %s to %s closes a loop", link.From.ID, link.To.ID)
		if !isNew(link.To) {
			r.refuse(
				!leadsNowhereNew(link.From, old.ByID[link.To.ID], old),
				"the edge from %s would be another way to reach %s",
				link.From.ID,
				link.To.ID,
			)
		}
	}
}

// leadsNowhereNew reports whether an added node reaches target only when the old contract would have.
func leadsNowhereNew(added, target *contract.Vertex, old *contract.Graph) bool {
	alwaysReached := target.JoinPolicy() == ""
	for v := range target.Ancestors() {
		alwaysReached = alwaysReached && v.Rule == contract.All && v.JoinPolicy() == ""
	}
	return alwaysReached || target.JoinPolicy() == "" && !slices.ContainsFunc(added.In, func(link *contract.Link) bool {
		source := old.ByID[link.From.ID]
		return source == nil || source.Rule == contract.Conditions || !source.Feeds(target)
	})
}
