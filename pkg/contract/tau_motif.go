package contract

import (
	"cmp"
	"fmt"
	"slices"
)

type motif struct {
	Schema    string   `json:"schema" is:"required,oneof=tau.dag_motif.v1"`
	ID        string   `json:"motif_id" is:"required"`
	Kind      string   `json:"kind" is:"required,oneof=independent_dissent_reviewer_v1"`
	DagID     string   `json:"dag_id" is:"required"`
	GoalHash  string   `json:"goal_hash" is:"required"`
	Producer  string   `json:"producer_node" is:"required"`
	Reviewers []string `json:"reviewer_nodes" is:"required"`
	Join      string   `json:"join_node" is:"required"`
}

// Ancestors returns the nodes from which forward links lead to v.
func (v *Vertex) Ancestors() map[*Vertex]bool {
	found := map[*Vertex]bool{}
	for todo := []*Vertex{v}; len(todo) > 0; todo = todo[1:] {
		for _, link := range todo[0].In {
			if !found[link.From] {
				found[link.From] = true
				todo = append(todo, link.From)
			}
		}
	}
	return found
}

// Feeds reports whether a forward link goes straight from v to next.
func (v *Vertex) Feeds(next *Vertex) bool {
	return slices.ContainsFunc(next.In, func(link *Link) bool { return link.From == v })
}

func (l *loader) checkMotif(g *Graph) {
	path := cmp.Or(l.Motif, l.c.Motif)
	at := l.c.At("motif")
	var m motif
	if path == "" || l.readInto(at, l.resolve(path), &m).IsZero() || l.others.HasErrors() {
		return
	}
	for _, fault := range m.faults(l.c, g) {
		l.Error(
			at,
			"motif_violated",
			fmt.Sprintf("%s: %s", m.ID, fault),
			"Have the producer feed each reviewer alone, and all of them feed the join.",
		)
	}
}

func (m motif) faults(c *Contract, g *Graph) (faults []string) {
	add := func(when bool, format string, args ...any) {
		if when {
			faults = append(faults, fmt.Sprintf(format, args...))
		}
	}
	add(m.DagID != c.ID || m.GoalHash != c.Goal.Hash, "it is not for %s with the goal_hash %s", c.ID, c.Goal.Hash)
	ids := append([]string{m.Producer, m.Join}, m.Reviewers...)
	for _, id := range ids {
		add(g.ByID[id] == nil || !g.ByID[id].Works(), "%s is no node that works", id)
	}
	add(
		len(m.Reviewers) < 2 || len(slices.Compact(slices.Sorted(slices.Values(ids)))) < len(ids),
		"it needs a producer, two or more reviewers and a join, all different",
	)
	if faults != nil {
		return faults
	}
	producer := g.ByID[m.Producer]
	join := g.ByID[m.Join]
	add(producer.Rule != All, "%s chooses among its edges, so not every reviewer need run", producer.ID)
	add(!join.Judges(), "%s is no reviewer, validator or guardian", join.ID)
	add(!slices.Contains([]string{"", "all_success", "all_terminal", "fail_fast"}, join.JoinPolicy()), "%s need not wait for every reviewer", join.ID)
	for _, id := range m.Reviewers {
		reviewer := g.ByID[id]
		before := reviewer.Ancestors()
		add(!reviewer.Judges() || reviewer.Mutates, "%s is no reviewer, or changes the work", id)
		add(!producer.Feeds(reviewer) || !reviewer.Feeds(join), "%s does not stand between %s and %s", id, producer.ID, join.ID)
		for _, other := range m.Reviewers {
			add(before[g.ByID[other]], "%s comes after %s, and so sees its review", id, other)
		}
	}
	return faults
}
