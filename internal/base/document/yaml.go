package document

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/tau-run/tau-run/internal/base/lazy"
)

const (
	maxAliasedValues = 1_000_000
	quoteIt          = "Put the value in quotes: unquoted YAML gives *, &, !, # and \": \" meanings of their own."
)

var (
	yamlErrorLine = lazy.Regexp(`^yaml: (?:line (\d+): )?`)
	leadingBang   = lazy.Regexp(`^(&\S+\s+)?!`)
)

// yamlWalker repeats the checks that decoding to a yaml.Node skips.
type yamlWalker struct {
	*Document
	aliasDepth, aliasedValues, aliasedBytes int
	hasBang, stopped                        bool
}

func parseYAML(d *Document) *Value {
	dec := yaml.NewDecoder(bytes.NewReader(d.text))
	var first yaml.Node
	if err := dec.Decode(&first); err != nil {
		d.yamlError(err)
		return nil
	}
	for {
		var next yaml.Node
		if err := dec.Decode(&next); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			d.Error(d.yamlErrorPos(err), "trailing_text", "trailing text after the end of the YAML document", "Remove it.")
			break
		}
		if body := next.Content[0]; body.Tag != "!!null" || body.Value != "" {
			d.Error(Pos{Line: next.Line}, "multiple_documents", "a second YAML document starts here", "Put it in a file of its own.")
			break
		}
	}
	w := &yamlWalker{Document: d, hasBang: bytes.Contains(d.text, []byte("! "))}
	root := w.value(first.Content[0], 1)
	if w.stopped {
		return nil
	}
	if root.Kind == Null {
		d.empty()
		return nil
	}
	return root
}

func (d *Document) yamlErrorPos(err error) Pos {
	var at Pos
	if m := yamlErrorLine.FindStringSubmatch(err.Error()); m != nil {
		at.Line, _ = strconv.Atoi(m[1])
	}
	at.Line = min(max(at.Line, 1), len(d.lineStarts)-1)
	return at
}

func (d *Document) yamlError(err error) {
	switch {
	case errors.Is(err, io.EOF):
		d.empty()
	case strings.Contains(err.Error(), "exceeded max depth"):
		d.tooDeep(d.yamlErrorPos(err))
	default:
		d.Error(d.yamlErrorPos(err), "syntax_error", yamlErrorLine.ReplaceAllString(err.Error(), ""),
			"Indent with spaces, not tabs. "+quoteIt)
	}
}

func (w *yamlWalker) value(n *yaml.Node, depth int) *Value {
	v := &Value{Pos: Pos{n.Line, n.Column}}
	if w.overLimit(n, depth) {
		return v
	}
	if w.tagged(n) {
		w.Error(v.Pos, "yaml_tag", "YAML reads a leading ! as a tag and drops it", quoteIt)
		return v
	}
	switch n.Kind {
	case yaml.AliasNode:
		w.aliasDepth++
		defer func() { w.aliasDepth-- }()
		return w.value(n.Alias, depth)
	case yaml.MappingNode:
		return w.mapping(n, depth)
	case yaml.SequenceNode:
		v.Kind = List
		for _, item := range n.Content {
			v.Items = append(v.Items, w.value(item, depth+1))
		}
	default:
		v.Kind = scalarKind(n)
		v.Text = n.Value
		v.unquoted = n.Style == 0
		if v.unquoted {
			v.comment = n.LineComment
		}
	}
	return v
}

// overLimit also ends an alias that contains itself, which nests without end.
func (w *yamlWalker) overLimit(n *yaml.Node, depth int) bool {
	if w.aliasDepth > 0 {
		w.aliasedValues++
		w.aliasedBytes += len(n.Value)
	}
	switch at := (Pos{n.Line, n.Column}); {
	case w.stopped:
	case depth > MaxDepth && len(n.Content) > 0:
		w.tooDeep(at)
	case w.aliasedValues > maxAliasedValues || w.aliasedBytes > MaxBytes:
		w.Error(at, "alias_bomb", "YAML aliases expand to more than a million values or 16 MiB", "Write the values out, or use for_each.")
	default:
		return false
	}
	w.stopped = true
	return true
}

func (w *yamlWalker) tagged(n *yaml.Node) bool {
	if n.Style&yaml.TaggedStyle != 0 {
		return !slices.Contains([]string{"!!str", "!!int", "!!float", "!!bool", "!!null", "!!map", "!!seq"}, n.Tag)
	}
	if !w.hasBang || n.Kind != yaml.ScalarNode {
		return false
	}
	// The library leaves no trace of a bare "!", so look at the source.
	line := w.line(n.Line)
	column := 1
	for i := range string(line[:min(len(line), 4096)]) {
		if column == n.Column {
			return leadingBang.Match(line[i:])
		}
		column++
	}
	return false
}

func scalarKind(n *yaml.Node) Kind {
	switch n.ShortTag() {
	case "!!null":
		return Null
	case "!!bool":
		if strings.EqualFold(n.Value, "true") || strings.EqualFold(n.Value, "false") {
			return Bool
		}
	case "!!int", "!!float":
		if json.Unmarshal([]byte(n.Value), new(float64)) == nil { // 0755, 1_000 and .inf stay text
			return Number
		}
	}
	return String
}

func (w *yamlWalker) mapping(n *yaml.Node, depth int) *Value {
	o := w.newObject(Pos{n.Line, n.Column})
	var merged []*Value
	for pair := range slices.Chunk(n.Content, 2) {
		key := w.value(pair[0], depth+1)
		v := w.value(pair[1], depth+1)
		switch {
		case pair[0].Tag == "!!merge" && v.Kind == List:
			merged = append(merged, v.Items...)
		case pair[0].Tag == "!!merge":
			merged = append(merged, v)
		case key.Kind == List || key.Kind == Object:
			w.Error(key.Pos, "syntax_error", "a key must be text", quoteIt)
		default:
			o.add(key.Pos, key.Text, v)
		}
	}
	for _, from := range merged {
		if from.Kind != Object && !w.stopped {
			w.Error(from.Pos, "syntax_error", "<< can only merge objects", "Point it at an anchor on an object.")
		}
		for _, f := range from.Fields {
			if _, own := o.seen[f.Key]; !own {
				o.add(f.Pos, f.Key, f.Value)
			}
		}
	}
	return o.Value
}
