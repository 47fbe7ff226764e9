package contract

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tau-run/tau-run/internal/base/document"
)

func (l *loader) checkGraph() {
	g := l.c.Graph()
	l.bound.Sequential = l.isSequential(g)
	g.setRules(l.bound.Sequential)
	l.checkNames(g)
	l.checkEdges(g)
	for _, v := range g.Vertices {
		l.checkRouting(v)
		l.checkJoin(v)
	}
	for _, link := range g.Links {
		if link.Back {
			l.checkLoop(link)
		}
	}
	l.checkReach(g)
	l.checkExpressions(g)
	l.loadLocks(g)
	l.checkMotif(g)
}

func (l *loader) isSequential(g *Graph) bool {
	if scheduler := cmp.Or(l.Scheduler, l.c.Scheduler); scheduler != "" {
		return scheduler == "handoff-loop"
	}
	return len(g.roots()) == 1 && !l.c.Limits.Has("max_concurrency") &&
		!slices.ContainsFunc(g.Links, func(link *Link) bool { return link.Depends || link.Edge.Conditional() }) &&
		!slices.ContainsFunc(l.c.Nodes, func(n *Node) bool {
			return n.Works() && (n.CommandSpec == "" || n.ForEach != nil) || n.Join != nil || n.Executor == Scheduler && !n.Terminal
		})
}

func (l *loader) checkExists(g *Graph, at document.Pos, id string) {
	if g.ByID[id] == nil && id != "" {
		otherwise := "Declare the node, or list it in terminal_nodes."
		l.Error(at, "unknown_node", fmt.Sprintf("there is no node %.80q", id), l.Suggest(id, maps.Keys(g.ByID), otherwise))
	}
}

func (l *loader) checkNames(g *Graph) {
	seen := map[string]*Node{}
	for _, n := range l.c.Nodes {
		// Each node has a folder, and some file systems ignore case.
		if first := seen[strings.ToLower(n.ID)]; first != nil && n.ID != "" {
			l.Error(
				n.At("id"),
				"duplicate_node",
				fmt.Sprintf("node %q is already declared on line %d", first.ID, first.At("id").Line),
				"Rename one of them.",
			)
		}
		seen[strings.ToLower(n.ID)] = n
		for i, id := range n.DependsOn {
			l.checkExists(g, n.ItemAt("depends_on", i), id)
		}
		if n.Join != nil {
			for i, id := range n.Join.RequiresCompleted {
				l.checkExists(g, n.Join.ItemAt("requires_completed", i), id)
			}
		}
		if n.Reviewer != nil {
			l.checkExists(g, n.Reviewer.At("reviews_node"), n.Reviewer.ReviewsNode)
		}
	}
	l.checkExists(g, l.c.At("entry_node"), l.c.EntryNode)
}

func (l *loader) checkEdges(g *Graph) {
	seen := map[[2]string]bool{}
	for _, e := range l.c.Edges {
		l.checkExists(g, e.At("from"), e.From)
		l.checkExists(g, e.At("to"), e.To)
		if ends := [2]string{e.From, e.To}; seen[ends] && e.From != "" && e.To != "" {
			l.Error(
				e.At("from"),
				"duplicate_edge",
				fmt.Sprintf("there is already an edge from %s to %s", e.From, e.To),
				"Keep one, joining conditions with ||.",
			)
		} else {
			seen[ends] = true
		}
		switch {
		case e.When != nil && e.Condition != nil:
			l.Error(e.At("when"), "invalid_route_condition", "the edge has both when and condition", "Keep one of them.")
		case e.Condition != nil && e.Condition.Label == "":
			if problem := e.Condition.problem(1, new(int)); problem != "" {
				l.Error(e.At("condition"), "invalid_route_condition", problem, "See Routing in docs/contracts.md.")
			}
		case strings.Contains(e.Label(), "==") || strings.Contains(e.Label(), "!="):
			l.Error(
				e.At("condition"),
				"invalid_route_condition",
				"text in condition is a label, and is never evaluated",
				"Put the expression in when.",
			)
		}
	}
}

func (l *loader) checkRouting(v *Vertex) {
	if v.Route != nil && v.Rule != Conditions {
		l.Error(v.At("route"), "route_mode_without_conditional_edges", fmt.Sprintf("node %q has a route mode and no conditional edge", v.ID),
			"Add when to its edges, or remove route.")
	}
	for _, link := range v.Out {
		switch e := link.Edge; {
		case e == nil:
		case v.Rule == Conditions && !e.Conditional():
			l.Error(
				e.At("from"),
				"mixed_conditional_unconditional_routes",
				fmt.Sprintf("other edges from %s have a condition, and this one has none", v.ID),
				`Give it one, such as when = result.status == "PASS".`,
			)
		case v.Rule == Conditions && !v.Works() && !v.IsGate(), v.Rule == Choice && !v.Works() && len(v.Out) > 1:
			l.Error(
				e.At("from"),
				"conditional_route_source_requires_response",
				fmt.Sprintf("node %q gives no result that could choose this edge", v.ID),
				"Route from a node that runs something, or from a gate with when.",
			)
		}
	}
}

func (l *loader) checkJoin(v *Vertex) {
	j := v.Join
	if j == nil {
		return
	}
	counted := strings.HasSuffix(j.Policy, "_success_count")
	refuse := func(code, message, suggestion string) { l.Error(v.At("join"), code, message, suggestion) }
	switch {
	case j.Has("policy") && j.Policy == "":
	case j.Policy == "" && len(j.RequiresCompleted) == 0 && !j.ReconcilesEvidence:
		refuse("invalid_join_policy", "the join has no policy", `Add one, such as policy = "all_success".`)
	case j.Policy != "" && len(j.RequiresCompleted) > 0:
		refuse("invalid_join_policy", "the join has both a policy and requires_completed", "Keep one of them.")
	case j.Policy != "" && len(v.In) < 2:
		refuse("join_requires_multiple_inputs", fmt.Sprintf("join %q needs at least two inputs", v.ID), "Add edges to it, or remove join.")
	case counted != j.Has("required_successes"):
		refuse(
			"join_required_successes_invalid",
			"required_successes goes with minimum_success_count and exact_success_count",
			"Give both or neither.",
		)
	case j.RequiredSuccesses > len(v.In):
		refuse("join_required_successes_out_of_range", fmt.Sprintf("the join has only %d inputs", len(v.In)), "Lower required_successes.")
	case (j.Policy == "quorum") != (j.QuorumFraction != nil):
		refuse("join_quorum_fraction_invalid", "quorum_fraction goes with the quorum policy", "Give both or neither.")
	case j.QuorumFraction != nil && j.QuorumFraction.Numerator > j.QuorumFraction.Denominator:
		refuse("join_quorum_fraction_invalid", "quorum_fraction is more than 1", "Lower the numerator.")
	}
}

func (l *loader) checkLoop(back *Link) {
	first := back.To
	last := back.From
	if back.Depends {
		l.Error(first.At("depends_on"), "cycle_detected", fmt.Sprintf("node %q depends on %q, which cannot pass before it", first.ID, last.ID),
			"Remove the dependency. For a loop, use an edge with when, and name its first node in entry_node.")
		return
	}
	at := back.Edge.At("from")
	loop := fmt.Sprintf("the loop from %s back to %s", last.ID, first.ID)
	repeats := func(v *Vertex) bool { return !v.Works() || v.MaxAttempts > 1 }
	certain := func(link *Link) bool {
		return link.From.Rule == All || link.From.Rule == Choice && len(link.From.Out) == 1
	}
	length, canRepeat := distances(first, last, func(link *Link) bool {
		return link.To.Loop == last.Loop && repeats(link.To)
	})[last]
	_, endless := distances(first, last, func(link *Link) bool { return link.To.Loop == last.Loop && certain(link) })[last]
	total := l.c.Limits.MaxTotalAttempts
	switch {
	case endless && certain(back):
		l.Error(at, "cycle_detected", loop+" has no way out", `Give the edge a condition, such as when = result.status == "REVISE".`)
	case !last.Works() && !last.IsGate():
		l.Error(at, "cycle_detected", loop+" is closed by a node that runs nothing", "Start the edge at a node that gives a result.")
	case !canRepeat || !repeats(first):
		l.Warn(at, "loop_cannot_repeat", loop+" can never repeat: max_attempts counts every visit, and is 1 for a node in it",
			"Set max_attempts to 2 or more on each node in the loop.")
	case total > 0 && total <= length+1 && first.Works() && last.Works():
		l.Warn(at, "loop_cannot_repeat", fmt.Sprintf("%s can never repeat within %d attempts", loop, total), "Raise limits.max_total_attempts.")
	}
}

func (l *loader) checkReach(g *Graph) {
	if len(l.c.TerminalNodes) > 0 && len(g.Vertices) > 1 && !slices.ContainsFunc(g.Vertices, func(v *Vertex) bool {
		return v.Terminal && (len(v.In) > 0 || v.Works())
	}) {
		l.Error(
			l.c.At("terminal_nodes"),
			"missing_terminal_route",
			"no edge leads to a terminal node",
			"Add an edge to one, or remove terminal_nodes.",
		)
	}
	if !l.bound.Sequential || g.Entry == nil {
		return
	}
	reached := distances(g.Entry, g.Sorted[len(g.Sorted)-1], func(*Link) bool { return true })
	for _, v := range g.Vertices {
		if _, ok := reached[v]; !ok && v.Works() {
			l.Error(v.At("id"), "unreachable_node", fmt.Sprintf("no edge leads from %s to %s, so it would never run", g.Entry.ID, v.ID),
				"Add an edge, or change entry_node.")
		}
	}
}
