package engine

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tau-run/tau-run/pkg/contract"
)

// route returns the edges that a result takes, and the result, refused if it cannot be routed.
func (r *Run) route(n *Node, result *Result) ([]*contract.Link, *Result) {
	edges := slices.DeleteFunc(slices.Clone(n.Out), func(link *contract.Link) bool { return link.Edge == nil })
	switch {
	case result.Refused:
		return nil, result
	case n.Rule == contract.Choice:
		return r.choose(result, edges)
	case n.Rule == contract.Conditions:
		return r.match(n, result, edges)
	case result.Status == Pass:
		return edges, result
	}
	return nil, result
}

func (r *Run) choose(result *Result, edges []*contract.Link) ([]*contract.Link, *Result) {
	if result.Next == "" && result.Status != Pass {
		return nil, result
	}
	if result.Next == "" && len(edges) == 1 {
		return edges, result
	}
	for _, name := range []func(*contract.Link) string{
		func(link *contract.Link) string { return link.To.ID },
		func(link *contract.Link) string { return link.Edge.Label() },
		func(link *contract.Link) string { return link.To.Agent },
	} {
		named := slices.DeleteFunc(slices.Clone(edges), func(link *contract.Link) bool { return name(link) != result.Next })
		if len(named) == 1 && result.Next != "" {
			return named, result
		}
	}
	code := Code("unexpected_edge")
	if result.Next != "" && !slices.ContainsFunc(r.Nodes, func(n *Node) bool {
		return n.ID == result.Next || n.Agent == result.Next
	}) {
		code = "unexpected_node"
	}
	refused := result.Refuse(code, fmt.Sprintf("it named %.80q as next, and the contract allows only %s", result.Next, targets(edges)))
	refused.Drift = true
	return nil, refused
}

func targets(links []*contract.Link) string {
	ids := make([]string, len(links))
	for i, link := range links {
		ids[i] = link.To.ID
	}
	return strings.Join(ids, ", ")
}

func (r *Run) match(n *Node, result *Result, edges []*contract.Link) ([]*contract.Link, *Result) {
	mode := "exclusive"
	if n.Route != nil && n.Route.Mode != "" {
		mode = n.Route.Mode
	}
	var matched []*contract.Link
	holds := r.Contract.Matcher(*result.outcome())
	passing := result.Status == Pass
	for _, link := range edges {
		if !passing && !link.Edge.TestsStatus() {
			continue
		}
		held, err := holds(link.Edge)
		if cause, undecided := errors.AsType[*contract.RouteError](err); undecided && passing {
			return nil, result.Refuse(Code(cause.Code), cause.Message)
		}
		if held {
			matched = append(matched, link)
			if mode == "first_match" {
				break
			}
		}
	}
	switch {
	case len(matched) == 0 && !passing:
	case len(matched) == 0 && !slices.ContainsFunc(edges, func(link *contract.Link) bool { return link.To.Loop != n.Loop }):
	case len(matched) == 0:
		return nil, result.Refuse("route_no_match", "no condition holds on its edges to "+targets(edges))
	case mode == "exclusive" && len(matched) > 1:
		return nil, result.Refuse("route_ambiguous_exclusive", "more than one condition holds: those to "+targets(matched))
	case mode == "all_matching" && len(matched) < len(edges):
		return nil, result.Refuse("route_all_matching_incomplete", "the conditions hold only on its edges to "+targets(matched))
	}
	return matched, result
}
