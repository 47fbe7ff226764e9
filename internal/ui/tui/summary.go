package tui

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tau-run/tau-run/internal/app/view"
)

// summary is a run's graph, what it asks of a person, and its proof.
func (s *runScreen) summary() (lines []string) {
	graph := s.shown.graph
	change := s.shown.change
	r := s.shown.run.Receipt
	section := func(title string, texts ...string) {
		if len(texts) > 0 {
			lines = append(lines, "", strong.Render(title))
		}
		for _, text := range texts {
			lines = append(lines, s.wrap(clean(text))...)
		}
	}
	if standing := graph.Review; standing != nil && standing.Note != "" {
		section(strings.ToUpper(string(standing.State)), standing.Note)
	}
	for _, pending := range graph.Pending {
		section(oneLine(pending.Node)+" waits for your decision", describePending(pending)...)
	}
	for _, alert := range r.Alerts {
		if !slices.ContainsFunc(graph.Pending, func(p view.Pending) bool { return p.Node == alert.Node }) {
			section(oneLine(alert.Node+" "+string(alert.Code)), alert.Message)
		}
	}
	lines = append(lines, "", strong.Render("Steps"))
	lines = append(lines, graphLines(graph)...)
	section("Proof", change.Proof...)
	for _, opinion := range change.Opinions {
		section(oneLine(fmt.Sprintf("%s gave %s", opinion.Node, opinion.Status)), opinion.Text)
	}
	for _, decision := range graph.Decisions {
		verb := map[bool]string{true: "approved", false: "rejected"}[decision.Approved]
		section(oneLine(fmt.Sprintf("%s %s %s", decision.By, verb, decision.Node)), decision.Reason)
	}
	section("What this does not prove", r.ProofScope.DoesNotProve...)
	return lines
}

func describePending(pending view.Pending) (texts []string) {
	for _, question := range pending.Questions {
		texts = append(texts, question.Message)
	}
	if pending.Commit != "" {
		texts = append(texts, fmt.Sprintf("You would approve commit %.8s, which the Diff tab shows.", pending.Commit))
	}
	for _, input := range pending.Inputs {
		texts = append(texts, fmt.Sprintf("%s gave %s: %.300s", input.Node, input.Status, input.Text))
	}
	return append(texts, "")[:max(len(texts), 1)]
}

// graphLines has a line for each node, with those that it leads to.
func graphLines(graph view.Graph) (lines []string) {
	leadsTo := map[string][]string{}
	for _, edge := range graph.Edges {
		arrow := map[bool]string{false: "→ ", true: "↺ "}[edge.Back]
		leadsTo[edge.From] = append(leadsTo[edge.From], arrow+edge.To)
	}
	for _, node := range graph.Nodes {
		about := strings.Join(leadsTo[node.ID], " ")
		if node.Attempts > 1 {
			about = fmt.Sprintf("%d attempts %s", node.Attempts, about)
		}
		status := styleOf(node.Status).Render(fmt.Sprintf("%-12s", node.Status))
		lines = append(lines, fmt.Sprintf("%s %s  %s", status, oneLine(node.ID), dim.Render(oneLine(string(node.Code)+" "+about))))
	}
	return lines
}

func diffLines(change *view.Reviewing) []string {
	lines := []string{dim.Render(oneLine(change.Reason))}
	for _, file := range change.Files {
		name := strings.TrimPrefix(file.From+" → "+file.Path, " → ")
		lines = append(
			lines,
			"",
			strong.Render(oneLine(name))+dim.Render(fmt.Sprintf("  %s +%d -%d %s", file.Kind, file.Insertions, file.Deletions, file.Mode)),
		)
		if file.Binary || file.IsFolded {
			lines = append(lines, dim.Render("binary or very long, and not shown here"))
		}
		for _, note := range change.Notes {
			if note.Path == file.Path {
				lines = append(lines, asking.Render(oneLine(fmt.Sprintf("line %d, %s: %s", note.Line, note.Kind, note.Text))))
			}
		}
		for _, hunk := range file.Hunks {
			lines = append(lines, busy.Render(oneLine(fmt.Sprintf("@@ %d %s", hunk.NewStart, hunk.Heading))))
			for _, line := range hunk.Lines {
				lines = append(lines, colourDiffLine(clean(line)))
			}
		}
	}
	return lines
}

func colourDiffLine(line string) string {
	switch line[0] {
	case '+':
		return good.Render(line)
	case '-':
		return bad.Render(line)
	}
	return line
}
