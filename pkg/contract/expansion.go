package contract

import (
	"maps"
	"slices"

	"github.com/tau-run/tau-run/internal/base/document"
)

// Expansion adds nodes and edges to a contract as it was written.
type Expansion struct {
	ProposalID string      `json:"proposal_id" is:"required"`
	ParentRun  string      `json:"parent_run" doc:"The folder of the run whose untouched work is reused."`
	Nodes      []AddedNode `json:"nodes"`
	Edges      []AddedEdge `json:"edges"`
}

// AddedNode does what a node of the contract does, with a context of its own.
type AddedNode struct {
	ID      string         `json:"id" is:"required"`
	Like    string         `json:"like" is:"required" doc:"The node whose command, config and checks it has."`
	Context map[string]any `json:"context,omitempty"`
}

// AddedEdge has no condition.
type AddedEdge struct {
	From string `json:"from" is:"required"`
	To   string `json:"to" is:"required"`
}

// ParentRun is the run that this contract has grown from, or "".
func (c *Contract) ParentRun() string {
	if len(c.Expansions) == 0 {
		return ""
	}
	return c.Expansions[len(c.Expansions)-1].ParentRun
}

// expand adds to the parsed file, so that what is added is checked like the rest.
func (l *loader) expand() {
	written := l.Root.Get("expansions")
	nodes := l.Root.Get("nodes")
	if written == nil || nodes == nil {
		return
	}
	var expansions []Expansion
	l.Decode(written, &expansions)
	if l.Root.Get("edges") == nil {
		l.Root.Fields = append(l.Root.Fields, document.Field{Key: "edges", Value: &document.Value{Kind: document.List}})
	}
	edges := l.Root.Get("edges")
	l.Evaluate(nodes)
	l.Evaluate(edges)
	parsed := func(value any) *document.Value { return document.Parse("added.json", []byte(jsonText(value))).Root }
	for _, e := range expansions {
		for _, added := range e.Nodes {
			i := slices.IndexFunc(nodes.Items, func(v *document.Value) bool {
				return v.Get("id") != nil && l.Plain(v.Get("id")) == added.Like
			})
			if i < 0 {
				l.Error(written.Pos, "unknown_node", "an expansion copies "+added.Like+", which is no node", "Name one in like.")
				continue
			}
			context := map[string]any{}
			if own := nodes.Items[i].Get("context"); own != nil {
				inherited, _ := l.Plain(own).(map[string]any)
				maps.Copy(context, inherited)
			}
			maps.Copy(context, added.Context)
			node := parsed(map[string]any{"id": added.ID, "context": context})
			node.Pos = written.Pos
			node.Fields = append(node.Fields, slices.DeleteFunc(slices.Clone(nodes.Items[i].Fields), func(f document.Field) bool {
				return slices.Contains([]string{"id", "context", "depends_on", "join", "route"}, f.Key)
			})...)
			nodes.Items = append(nodes.Items, node)
		}
		for _, edge := range e.Edges {
			edges.Items = append(edges.Items, parsed(edge))
		}
	}
}
