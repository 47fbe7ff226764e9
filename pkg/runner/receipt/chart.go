package receipt

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/tau-run/tau-run/internal/base/logs"
	"github.com/tau-run/tau-run/pkg/contract"
)

// The charts' files in a run's folder.
const (
	InitialChartName = "dag-chart.initial.txt"
	FinalChartName   = "dag-chart.final.txt"
)

// Chart draws a contract stage by stage, each node above its edges. With a receipt it shows how each node stands.
func Chart(c *contract.Contract, r *Receipt) string {
	g := c.Graph()
	stage := make([]int, len(g.Vertices))
	for _, v := range g.Sorted {
		for _, link := range v.In {
			stage[v.Index] = max(stage[v.Index], stage[link.From.Index]+1)
		}
	}
	var chart strings.Builder
	fmt.Fprintf(&chart, "%s: %s\n", c.ID, cmp.Or(c.Goal.Summary, c.Goal.ID))
	if r != nil {
		fmt.Fprintf(&chart, "%s (%s)\n", r.Status, r.RunID)
	}
	chart.WriteString("\n")
	for _, v := range slices.SortedStableFunc(slices.Values(g.Vertices), func(a, b *contract.Vertex) int {
		return stage[a.Index] - stage[b.Index]
	}) {
		fmt.Fprintf(&chart, "%3d  [%s]  %s", stage[v.Index]+1, v.ID, describe(v))
		if r != nil {
			node := r.Nodes[v.Index]
			fmt.Fprintf(&chart, "  => %s", strings.TrimSpace(fmt.Sprint(node.Status, " ", node.Code)))
			if node.AttemptCount > 1 {
				fmt.Fprintf(&chart, " after %d attempts", node.AttemptCount)
			}
		}
		chart.WriteString("\n")
		for i, link := range v.Out {
			branch := "├"
			if i == len(v.Out)-1 {
				branch = "└"
			}
			fmt.Fprintf(&chart, "       %s─> %s%s\n", branch, link.To.ID, describeLink(link))
		}
	}
	return logs.Printable(chart.String())
}

func describe(v *contract.Vertex) string {
	var parts []string
	add := func(when bool, part string) {
		if when {
			parts = append(parts, part)
		}
	}
	add(v.Works(), cmp.Or(v.Seat, v.Executor))
	add(v.IsGate(), "waits for a person")
	add(v.JoinPolicy() != "", "join "+v.JoinPolicy())
	add(v.Terminal, "terminal")
	add(v.ForEach != nil, "for each item")
	add(v.Mutates, "mutates")
	add(v.Works() && v.MaxAttempts > 1, fmt.Sprintf("up to %d attempts", v.MaxAttempts))
	for _, check := range v.Checks {
		add(true, "check "+check.Name)
	}
	return cmp.Or(strings.Join(parts, ", "), "routes")
}

func describeLink(link *contract.Link) (text string) {
	if link.Back {
		text = " (back)"
	}
	return strings.TrimRight(text+"  "+Condition(link.Edge), " ")
}

// Condition says when an edge is taken, or is "" for one that always is.
func Condition(e *contract.Edge) string {
	switch {
	case e.Label() != "":
		return "on " + e.Label()
	case !e.Conditional():
		return ""
	case e.When != nil:
		return "when " + strings.Join(strings.Fields(cmp.Or(e.When.Source, fmt.Sprint(e.When.Literal))), " ")
	case e.Condition.Field != "":
		return strings.TrimSuffix(fmt.Sprintf("when %s %s %v", e.Condition.Field, e.Condition.Op, e.Condition.Value), " <nil>")
	}
	return "when " + e.Condition.Op + "(...)"
}
