package engine

// Approved reports whether a gate that a person has approved leads straight to the node, with nothing new since they were asked.
// The approval carries on through nodes that only route, and through other governed ones.
func (r *Run) Approved(n *Node) bool {
	var gate *Node
	var work []*Node
	seen := map[*Node]bool{}
	for todo := []*Node{n}; len(todo) > 0; todo = todo[1:] {
		for _, link := range todo[0].In {
			source := r.from(link)
			if seen[source] || r.links[link.Index] != takenLink && r.links[link.Index] != detourLink && !link.Depends {
				continue
			}
			seen[source] = true
			switch {
			case source.IsGate() && (source.Decision == nil || !source.Decision.Approved):
				return false
			case source.IsGate():
				if gate == nil || source.Since.After(gate.Since) {
					gate = source
				}
			case source.Works() && !source.Traits.Governed:
				work = append(work, source)
			default:
				todo = append(todo, source)
			}
		}
	}
	if gate == nil || gate.Decision.Tip != r.Tip {
		return false
	}
	before := gate.Ancestors()
	for _, source := range work {
		if !before[source.Vertex] {
			return false
		}
	}
	return true
}
