package results

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/tau-run/tau-run/internal/base/lazy"
)

var (
	tapPoint     = lazy.Regexp(`^(not )?ok(?:\s+(\d+))?(?:\s+-)?(?:\s+(.*))?$`)
	tapPlan      = lazy.Regexp(`^1\.\.(\d+)`)
	tapDirective = lazy.Regexp(`(?i)(?:^|\s)#\s*(skip|todo|time=).*$`)
	tapEscapes   = strings.NewReplacer(`\#`, "#", `\\`, `\`)
)

// tapNode is a test point with its subtests, which TAP writes before it and further in.
type tapNode struct {
	Test
	indent   int
	children []*tapNode
}

type tapReader struct {
	// open holds the points whose parent has not come yet.
	open []*tapNode
	// planned adds up the plans at the left edge, as the output of several programs may be in one file.
	planned, points int
	hasPlan         bool
	// details is the YAML block that is being read, or nil.
	details       *strings.Builder
	detailsIndent int
}

// ReadTAP adds a report in the Test Anything Protocol, of any version up to 14.
func (r *Report) ReadTAP(text []byte) error {
	r.group++
	var reader tapReader
	for line := range strings.Lines(string(text)) {
		if err := reader.read(strings.TrimRight(line, " \r\n")); err != nil {
			return err
		}
	}
	r.addPoints(reader.open, "")
	switch {
	case !reader.hasPlan:
		return errors.New("it is neither JUnit XML nor whole TAP, which has a plan such as 1..4")
	case reader.points != reader.planned:
		return fmt.Errorf("its TAP plans %d tests, and has %d", reader.planned, reader.points)
	}
	return nil
}

func (r *tapReader) read(line string) error {
	text := strings.TrimLeft(line, " \t")
	indent := len(line) - len(text)
	switch {
	case r.details != nil && text == "..." && indent == r.detailsIndent:
		r.open[len(r.open)-1].describe(r.details.String())
		r.details = nil
	case r.details != nil:
		r.details.WriteString(line[min(indent, r.detailsIndent):] + "\n")
	case text == "---" && indent > 0 && len(r.open) > 0:
		r.details = &strings.Builder{}
		r.detailsIndent = indent
	case strings.HasPrefix(text, "Bail out!"):
		return fmt.Errorf("its TAP says %.200q", text)
	case indent == 0 && tapPlan.MatchString(text):
		count, _ := strconv.Atoi(tapPlan.FindStringSubmatch(text)[1])
		r.planned += count
		r.hasPlan = true
	case tapPoint.MatchString(text):
		r.addPoint(tapPoint.FindStringSubmatch(text), indent)
	case len(r.open) > 0:
		// Older producers explain a failure in the lines after it.
		if last := r.open[len(r.open)-1]; last.Status == Failed && len(last.Message) < maxMessageBytes {
			last.Message += text + "\n"
		}
	}
	return nil
}

func (r *tapReader) addPoint(match []string, indent int) {
	failed := match[1] != ""
	number := match[2]
	description := match[3]
	node := &tapNode{Test: Test{Status: Passed}, indent: indent}
	if failed {
		node.Status = Failed
	}
	if directive := tapDirective.FindStringSubmatch(description); directive != nil {
		description = strings.TrimSuffix(description, directive[0])
		switch word := strings.ToLower(directive[1]); {
		case word == "todo":
			node.Status = ExpectedFailure
		case word == "skip" && !failed:
			node.Status = Skipped
		}
	}
	node.Name = cmp.Or(tapEscapes.Replace(strings.TrimSpace(description)), strings.TrimSpace("test "+number))
	first := len(r.open)
	for first > 0 && r.open[first-1].indent > indent {
		first--
	}
	node.children = append(node.children, r.open[first:]...)
	r.open = append(r.open[:first], node)
	if indent == 0 {
		r.points++
	}
}

func (n *tapNode) describe(block string) {
	if n.Status != Failed {
		return
	}
	var details struct{ Name, Error, Message string }
	_ = yaml.Unmarshal([]byte(block), &details) // The block is free in form, and what fits is enough.
	n.Error = strings.TrimPrefix(details.Name+": "+firstLine(cmp.Or(details.Error, details.Message)), ": ")
	n.Message = block
}

func (r *Report) addPoints(nodes []*tapNode, parent string) {
	for _, node := range nodes {
		if parent != "" {
			node.Parent = parent
			node.Name = parent + " > " + node.Name
		}
		r.addPoints(node.children, node.Name)
		r.Add(node.Test)
	}
}
