package contract

import "slices"

// Rule is how a node's result chooses among its edges.
type Rule int

// The routing rules.
const (
	// All takes every edge, on PASS.
	All Rule = iota
	// Conditions takes the edges whose conditions hold.
	Conditions
	// Choice takes the edge that the result names.
	Choice
)

// Graph is a contract's nodes joined by its edges and dependencies.
type Graph struct {
	// Vertices is in file order, and Sorted has each after its forward sources.
	Vertices, Sorted []*Vertex
	Links            []*Link
	ByID             map[string]*Vertex
	// Entry is the first node of a sequential contract.
	Entry *Vertex
}

// Vertex is a node with its links.
type Vertex struct {
	*Node
	Index int
	// In has only forward links. Out has back links too.
	In, Out []*Link
	Rule    Rule
	// Loop is the same for nodes that can reach each other.
	Loop int

	rank   int
	backIn []*Link
	// followsChange is nil until it has been asked for.
	followsChange *bool
}

// Link is an edge, a dependency, or both.
type Link struct {
	Index    int
	From, To *Vertex
	// Edge is nil for a link that only depends_on makes.
	Edge    *Edge
	Depends bool
	// Back is set when taking the link starts a new visit.
	Back bool
}

// Graph builds the contract's graph, leaving out references to nodes that do not exist.
func (c *Contract) Graph() *Graph {
	g := &Graph{ByID: make(map[string]*Vertex, len(c.Nodes))}
	for i, n := range c.Nodes {
		v := &Vertex{Node: n, Index: i}
		g.Vertices = append(g.Vertices, v)
		g.ByID[n.ID] = v
	}
	g.link(c)
	g.findBackLinks(g.ByID[c.EntryNode])
	g.findLoops()
	g.setRules(c.Bound.Sequential)
	return g
}

func (g *Graph) link(c *Contract) {
	byEnds := map[[2]*Vertex]*Link{}
	between := func(from, to string) *Link {
		ends := [2]*Vertex{g.ByID[from], g.ByID[to]}
		if ends[0] == nil || ends[1] == nil {
			return &Link{}
		}
		if byEnds[ends] == nil {
			link := &Link{Index: len(g.Links), From: ends[0], To: ends[1]}
			byEnds[ends] = link
			g.Links = append(g.Links, link)
			link.From.Out = append(link.From.Out, link)
		}
		return byEnds[ends]
	}
	for _, e := range c.Edges {
		between(e.From, e.To).Edge = e
	}
	for _, n := range c.Nodes {
		for _, id := range n.DependsOn {
			between(id, n.ID).Depends = true
		}
		if n.Join != nil {
			for _, id := range n.Join.RequiresCompleted {
				between(id, n.ID).Depends = true
			}
		}
	}
}

func (g *Graph) findBackLinks(entry *Vertex) {
	const unseen, open, closed = 0, 1, 2
	state := make([]int, len(g.Vertices))
	var walk func(*Vertex)
	walk = func(v *Vertex) {
		if state[v.Index] != unseen {
			return
		}
		state[v.Index] = open
		for _, link := range v.Out {
			link.Back = state[link.To.Index] == open
			walk(link.To)
		}
		state[v.Index] = closed
		g.Sorted = append(g.Sorted, v)
	}
	if entry != nil {
		walk(entry)
	}
	for _, v := range g.Vertices {
		walk(v)
	}
	slices.Reverse(g.Sorted)
	for rank, v := range g.Sorted {
		v.rank = rank
	}
	for _, link := range g.Links {
		if link.Back {
			link.To.backIn = append(link.To.backIn, link)
		} else {
			link.To.In = append(link.To.In, link)
		}
	}
	if roots := g.roots(); entry == nil && len(roots) > 0 {
		entry = roots[0]
	}
	g.Entry = entry
}

func (g *Graph) roots() []*Vertex {
	return slices.DeleteFunc(slices.Clone(g.Vertices), func(v *Vertex) bool { return len(v.In) > 0 })
}

// findLoops is the second pass of Kosaraju's algorithm; findBackLinks was the first.
func (g *Graph) findLoops() {
	var mark func(v *Vertex, loop int)
	mark = func(v *Vertex, loop int) {
		if v.Loop != 0 {
			return
		}
		v.Loop = loop
		for _, link := range slices.Concat(v.In, v.backIn) {
			mark(link.From, loop)
		}
	}
	for i, v := range g.Sorted {
		mark(v, i+1)
	}
}

func (g *Graph) setRules(sequential bool) {
	for _, link := range g.Links {
		switch v := link.From; {
		case link.Edge.Conditional():
			v.Rule = Conditions
		case v.Rule == All && link.Edge != nil && (link.Edge.Label() != "" || sequential && v.CommandSpec != ""):
			v.Rule = Choice
		}
	}
}

// distances counts the fewest links from start to each node that it reaches by
// forward links that follow allows, looking no further than the rank of last.
func distances(start, last *Vertex, follow func(*Link) bool) map[*Vertex]int {
	reached := map[*Vertex]int{start: 0}
	for queue := []*Vertex{start}; len(queue) > 0; queue = queue[1:] {
		for _, link := range queue[0].Out {
			if _, seen := reached[link.To]; !seen && !link.Back && link.To.rank <= last.rank && follow(link) {
				reached[link.To] = reached[queue[0]] + 1
				queue = append(queue, link.To)
			}
		}
	}
	return reached
}

// FollowsChange reports whether a node that mutates comes before this one.
func (v *Vertex) FollowsChange() bool {
	if v.followsChange == nil {
		v.followsChange = new(slices.ContainsFunc(v.In, func(l *Link) bool { return l.From.Mutates || l.From.FollowsChange() }))
	}
	return *v.followsChange
}
