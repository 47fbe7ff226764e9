package rows

import (
	"bytes"
	"cmp"
	"strings"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/text"

	"github.com/tau-run/tau-run/internal/base/lazy"
	"github.com/tau-run/tau-run/pkg/contract"
)

var (
	frontMatter = lazy.Regexp(`\A---\n\w[\w-]*:(?s:.*?)\n---\n`)
	// itemStart is a list's marker, and perhaps a box to tick.
	itemStart  = lazy.Regexp(`^\s*(?:[-*+]|\d+[.)])(?:[ \t]+|$)(?:\[([ xX]?)\](?:[ \t]+|$))?`)
	columnLine = lazy.Regexp(`(?i)^[ \t]{0,4}(?:[-*+][ \t]+)?(id|after):(.*)$`)
)

// fromMarkdown takes each item of a top-level list for a task, as it was written.
func fromMarkdown(path string, source []byte) (all []Row, err error) {
	// Front matter may hold a list of its own. Blank lines keep the numbering.
	source = frontMatter.ReplaceAllFunc(source, func(matter []byte) []byte {
		return bytes.Repeat([]byte("\n"), bytes.Count(matter, []byte("\n")))
	})
	position := lines{text: source}
	root := goldmark.DefaultParser().Parse(text.NewReader(source))
	for block := root.FirstChild(); block != nil; block = block.NextSibling() {
		if block.Kind() != ast.KindList {
			continue
		}
		for item := block.FirstChild(); item != nil; item = item.NextSibling() {
			start := lineStart(source, item)
			end := len(source)
			if next := cmp.Or(item.NextSibling(), block.NextSibling()); next != nil {
				end = lineStart(source, next)
			}
			row, err := rowOfItem(lineOf(path, position.at(start)), source[:end], start, item.(*ast.ListItem))
			if err != nil {
				return nil, err
			}
			// An empty bullet is what an editor leaves after the last item.
			if len(row.Cells) > 1 || row.Cells[Task] != contract.Typed("") {
				all = append(all, row)
			}
		}
	}
	return all, nil
}

func lineStart(source []byte, node ast.Node) int {
	return bytes.LastIndexByte(source[:min(max(node.Pos(), 0), len(source))], '\n') + 1
}

// rowOfItem reads the item that goes from start to the end of source.
func rowOfItem(where string, source []byte, start int, item *ast.ListItem) (Row, error) {
	first, _, _ := strings.Cut(string(source[start:]), "\n")
	marker := itemStart.FindStringSubmatch(first)
	if marker == nil {
		return Row{}, refuse("put each task in a list item of its own", "%s is no list item that can be read", where)
	}
	row := Row{Where: where, Cells: map[string]any{}, Done: strings.EqualFold(marker[1], "x")}
	task := []string{first[len(marker[0]):]}
	isCode := codeLines(source, item)
	offset := min(start+len(first)+1, len(source))
	for line := range strings.Lines(string(source[offset:])) {
		unindented := unindent(strings.TrimSuffix(line, "\n"), item.Offset)
		column := columnLine.FindStringSubmatch(unindented)
		if column == nil || isCode[offset] {
			task = append(task, unindented)
		} else if name := strings.ToLower(column[1]); row.Cells[name] != nil {
			return row, refuse("keep one of them", "the item at %s has two %s: lines", where, name)
		} else {
			row.Cells[name] = contract.Typed(strings.TrimSpace(column[2]))
		}
		offset += len(line)
	}
	row.Cells[Task] = contract.Typed(strings.TrimSpace(strings.Join(task, "\n")))
	return row, nil
}

func unindent(line string, columns int) string {
	if rest, hasTab := strings.CutPrefix(line, "\t"); hasTab {
		return rest
	}
	return line[min(columns, len(line)-len(strings.TrimLeft(line, " "))):]
}

// codeLines has the offset of each line in an item's code blocks.
func codeLines(source []byte, item ast.Node) map[int]bool {
	starts := map[int]bool{}
	_ = ast.Walk(item, func(node ast.Node, _ bool) (ast.WalkStatus, error) {
		if node.Kind() == ast.KindFencedCodeBlock || node.Kind() == ast.KindCodeBlock {
			for _, line := range node.Lines().Sliced(0, node.Lines().Len()) {
				starts[bytes.LastIndexByte(source[:line.Start], '\n')+1] = true
			}
		}
		return ast.WalkContinue, nil
	})
	return starts
}
