package contract

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/tau-run/tau-run/internal/base/document"
)

// Expr is an expression that is evaluated during the run, or a literal in its place.
type Expr struct {
	Source  string `json:"source,omitempty"`
	Literal any    `json:"literal,omitempty"`

	at     document.Pos
	parsed hclsyntax.Expression
}

// DecodeValue implements document.Decodable.
func (e *Expr) DecodeValue(d *document.Document, v *document.Value) {
	e.at = v.Pos
	switch v.Kind {
	case document.Expression:
		e.Source = v.Text
		e.parsed = v.HCL
	case document.String:
		var err error
		e.Source = v.Text
		if e.parsed, err = document.ParseExpression(v.Text); err != nil {
			e.parsed = nil
			d.Error(v.Pos, "invalid_expression", fmt.Sprintf("%.60q is not an expression: %v", v.Text, err), quoteText)
		}
	default:
		e.Literal = d.Written(v)
	}
}

const quoteText = `In JSON and YAML this string holds an expression, so plain text needs its own quotes: "\"text\"".`

// JSONSchema implements document.Decodable.
func (*Expr) JSONSchema() document.Schema { return document.Schema{} }

// UnmarshalJSON reads the form that a journal stores.
func (e *Expr) UnmarshalJSON(data []byte) error {
	type stored Expr
	err := document.UnmarshalJSON(data, (*stored)(e))
	if err == nil && e.Source != "" {
		e.parsed, err = document.ParseExpression(e.Source)
	}
	return err
}

func (e *Expr) visit(see func(hclsyntax.Node)) {
	if e != nil && e.parsed != nil {
		_ = hclsyntax.VisitAll(e.parsed, func(n hclsyntax.Node) hcl.Diagnostics {
			see(n)
			return nil
		})
	}
}

func (e *Expr) references() []hcl.Traversal {
	if e == nil || e.parsed == nil {
		return nil
	}
	return e.parsed.Variables()
}

// step is the name at position i of a reference such as node.build.output, or "".
func step(reference hcl.Traversal, i int) string {
	if i < len(reference) {
		switch s := reference[i].(type) {
		case hcl.TraverseAttr:
			return s.Name
		case hcl.TraverseIndex:
			name, _ := document.FromCty(s.Key, nil).(string)
			return name
		}
	}
	return ""
}

// Inputs is a node's inputs: one expression that gives an object, or an expression for each name.
type Inputs struct {
	Whole  *Expr            `json:"whole,omitempty"`
	ByName map[string]*Expr `json:"by_name,omitempty"`
}

// DecodeValue implements document.Decodable.
func (in *Inputs) DecodeValue(d *document.Document, v *document.Value) {
	if v.Kind == document.Expression || v.Kind == document.String {
		d.Decode(v, &in.Whole)
	} else {
		d.Decode(v, &in.ByName)
	}
}

// JSONSchema implements document.Decodable.
func (*Inputs) JSONSchema() document.Schema {
	return document.Schema{"type": []string{"string", "object"}}
}

func (in *Inputs) all() []*Expr {
	switch {
	case in == nil:
		return nil
	case in.Whole != nil:
		return []*Expr{in.Whole}
	}
	var all []*Expr
	for _, name := range slices.Sorted(maps.Keys(in.ByName)) {
		all = append(all, in.ByName[name])
	}
	return all
}

// Outcome is a result as expressions see it.
type Outcome struct {
	Status, Code, Summary string
	Output                any
}

func (o *Outcome) fields() any {
	if o == nil {
		return nil
	}
	output := o.Output
	if output == nil {
		output = map[string]any{}
	}
	return map[string]any{"status": o.Status, "code": o.Code, "summary": o.Summary, "output": output}
}

// TestsStatus reports whether the edge looks at the status or the verdict, and
// so may be taken by a result other than PASS.
func (e *Edge) TestsStatus() bool {
	if e.When == nil {
		return e.Condition.testsStatus()
	}
	return slices.ContainsFunc(e.When.references(), func(r hcl.Traversal) bool {
		return r.RootName() == "result" && (step(r, 1) == "status" || step(r, 1) == "output" && step(r, 2) == "verdict")
	})
}

// Matcher returns a test of conditional edges against one result.
func (c *Contract) Matcher(result Outcome) func(*Edge) (bool, error) {
	var scope *Scope
	return func(e *Edge) (bool, error) {
		if e.When == nil {
			return e.Condition.holds(result)
		}
		if scope == nil {
			scope = c.newScope("result", result.fields())
		}
		value, err := scope.evaluate(e.When)
		if holds, isBool := value.(bool); err == nil && isBool {
			return holds, nil
		}
		if err == nil {
			err = errors.New("it is neither true nor false")
		}
		return false, &RouteError{"route_condition_failed", fmt.Sprintf("the condition on the edge to %s: %v", e.To, err)}
	}
}

// Scope returns what a node's inputs and for_each see. results gives nil for a skipped node.
func (c *Contract) Scope(n *Node, results func(id string) *Outcome) *Scope {
	nodes := map[string]any{}
	for _, e := range append(n.Inputs.all(), n.ForEach) {
		for _, reference := range e.references() {
			if reference.RootName() == "node" {
				nodes[step(reference, 1)] = results(step(reference, 1)).fields()
			}
		}
	}
	return c.newScope("node", nodes)
}

// Items evaluates a node's for_each.
func (s *Scope) Items(n *Node) ([]any, error) {
	value, err := s.evaluate(n.ForEach)
	items, isList := value.([]any)
	if err == nil && !isList {
		err = fmt.Errorf("it gives %.60s, not a list", jsonText(value))
	}
	return items, err
}

// Inputs evaluates a node's inputs, for one item if it has for_each.
func (s *Scope) Inputs(n *Node, index int, item any, getenv func(string) string) (map[string]any, error) {
	s = s.with("each", map[string]any{"index": json.Number(fmt.Sprint(index)), "value": item}, getenv)
	if n.Inputs.Whole != nil {
		value, err := s.evaluate(n.Inputs.Whole)
		inputs, isObject := value.(map[string]any)
		if err == nil && !isObject {
			err = fmt.Errorf("they are %.60s, not names and values", jsonText(value))
		}
		return inputs, err
	}
	inputs := map[string]any{}
	for name, e := range n.Inputs.ByName {
		var err error
		if inputs[name], err = s.evaluate(e); err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
	}
	return inputs, nil
}

func jsonText(v any) string {
	text, _ := json.Marshal(v)
	return string(text)
}

// Reads reports whether the expression uses the result of a node.
func (e *Expr) Reads(id string) bool {
	return slices.ContainsFunc(e.references(), func(r hcl.Traversal) bool { return r.RootName() == "node" && step(r, 1) == id })
}
