package document

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"

	"github.com/tau-run/tau-run/internal/base/lazy"
)

var envReference = lazy.Regexp("\x00env:([^\x00]*)\x00")

// EnvReference stands in for an environment variable's value, which is never stored.
func EnvReference(name string) string { return "\x00env:" + name + "\x00" }

// HasEnvReference reports whether text holds an EnvReference.
func HasEnvReference(text string) bool { return strings.Contains(text, "\x00env:") }

// ExpandEnv replaces each EnvReference in s.
func ExpandEnv(s string, lookup func(name string) string) string {
	return envReference.ReplaceAllStringFunc(s, func(ref string) string {
		return lookup(envReference.FindStringSubmatch(ref)[1])
	})
}

// Evaluate turns an Expression into its value, in place. The items of a list
// or object that is written out stay expressions, and so keep their positions.
func (d *Document) Evaluate(v *Value) {
	if v.Kind != Expression {
		return
	}
	switch expr := v.HCL.(type) {
	case *hclsyntax.TupleConsExpr:
		v.Kind = List
		for _, item := range expr.Exprs {
			v.Items = append(v.Items, d.expression(item))
		}
	case *hclsyntax.ObjectConsExpr:
		o := d.newObject(v.Pos)
		for _, item := range expr.Items {
			if key := d.evaluate(item.KeyExpr); key.Kind != Unknown {
				o.add(key.Pos, key.Text, d.expression(item.ValueExpr))
			}
		}
		*v = *o.Value
	default:
		if envMisused(expr) {
			d.Error(v.Pos, "env_not_allowed", "env() is read when the node starts, so nothing can be computed from it here",
				`Use it as a whole value or inside a string, or declare a variable and pass --var.`)
			v.Kind = Unknown
			return
		}
		*v = *d.evaluate(expr)
	}
}

func (d *Document) evaluate(expr hclsyntax.Expression) *Value {
	at := hclPos(expr.Range())
	// An expression that has spent the budget has been reported.
	if d.Budget().IsSpent() && d.Diagnostics.HasErrors() || !d.Lint(at, expr) {
		return &Value{Pos: at}
	}
	value, diags := d.Budget().Evaluate(expr, d.Scope)
	for _, diag := range diags {
		if d.misspeltVariable(diag) {
			continue
		}
		d.hclError("invalid_expression", at, diag)
	}
	if diags.HasErrors() || !value.IsWhollyKnown() {
		return &Value{Pos: at}
	}
	return d.fromCty(at, value)
}

// Budget is what all of the document's expressions may take together. A long document has more, as even a literal costs a step.
func (d *Document) Budget() *Budget {
	if d.budget == nil {
		d.budget = NewBudget(ExpressionSteps + len(d.Raw))
	}
	return d.budget
}

func (d *Document) misspeltVariable(diag *hcl.Diagnostic) bool {
	if diag.Summary != "Unsupported attribute" || diag.Subject == nil {
		return false
	}
	start := diag.Subject.Start.Byte
	if start < 3 || string(d.text[start-3:start]) != "var" {
		return false
	}
	d.UnknownVariable(hclPos(*diag.Subject), string(diag.Subject.SliceBytes(d.text)[1:]))
	return true
}

// UnknownVariable reports var.name, which is not declared.
func (d *Document) UnknownVariable(at Pos, name string) {
	declared := func(yield func(string) bool) {
		for name := range d.Scope.Variables["var"].Type().AttributeTypes() {
			if !yield(name) {
				return
			}
		}
	}
	d.Error(at, "unknown_variable", fmt.Sprintf("variable %q is not declared", name),
		d.Suggest(name, declared, fmt.Sprintf("Declare it: variable %q {}.", name)))
}

// Lint refuses what HCL would quietly get wrong: ${1} in shell text, and a
// repeated key in an object.
func (d *Document) Lint(at Pos, expr hclsyntax.Expression) bool {
	clean := true
	checkParts := func(parts ...hclsyntax.Expression) {
		for _, part := range parts {
			if literal, ok := part.(*hclsyntax.LiteralValueExpr); ok && literal.Val.Type() == cty.Number {
				d.Error(d.within(at, part), "numeric_interpolation", "HCL would replace ${N} with the number N", escapeIt)
				clean = false
			}
		}
	}
	_ = hclsyntax.VisitAll(expr, func(n hclsyntax.Node) hcl.Diagnostics {
		switch n := n.(type) {
		case *hclsyntax.TemplateExpr:
			checkParts(n.Parts...)
		case *hclsyntax.TemplateWrapExpr:
			checkParts(n.Wrapped)
		case *hclsyntax.ObjectConsExpr:
			o := d.newObject(at)
			for _, item := range n.Items {
				key, _ := d.Budget().Evaluate(item.KeyExpr, nil)
				if key, err := convert.Convert(key, cty.String); err == nil && key.IsKnown() && !key.IsNull() {
					o.add(d.within(at, item.KeyExpr), key.AsString(), nil)
				}
			}
		}
		return nil
	})
	return clean
}

// within is the position of part of an expression. One parsed from a JSON or
// YAML string has no place in the file but that of the string.
func (d *Document) within(at Pos, part hclsyntax.Expression) Pos {
	if part.Range().Filename == d.Path {
		return hclPos(part.Range())
	}
	return at
}

// envMisused reports an env() call that is neither the whole value nor a piece of a string.
func envMisused(expr hclsyntax.Expression) (misused bool) {
	parts := []hclsyntax.Expression{expr}
	switch template := expr.(type) {
	case *hclsyntax.TemplateExpr:
		parts = template.Parts
	case *hclsyntax.TemplateWrapExpr:
		parts = []hclsyntax.Expression{template.Wrapped}
	}
	for _, part := range parts {
		_ = hclsyntax.VisitAll(part, func(n hclsyntax.Node) hcl.Diagnostics {
			call, ok := n.(*hclsyntax.FunctionCallExpr)
			misused = misused || ok && call.Name == "env" && n != hclsyntax.Node(part)
			return nil
		})
	}
	return misused
}

func (d *Document) fromCty(at Pos, value cty.Value) *Value {
	v := &Value{Pos: at}
	switch t := value.Type(); {
	case value.IsNull():
		v.Kind = Null
	case t == cty.String:
		v.Kind = String
		v.Text = value.AsString()
	case t == cty.Bool:
		v.Kind = Bool
		v.Text = strconv.FormatBool(value.True())
	case t == cty.Number:
		number := value.AsBigFloat()
		if f, _ := number.Float64(); math.IsInf(f, 0) {
			d.Error(at, "invalid_value", "the number is out of range", "Use a finite number.")
		} else if v.Kind, v.Text = Number, strconv.FormatFloat(f, 'f', -1, 64); number.IsInt() {
			v.Text = number.Text('f', 0)
		}
	case t.IsObjectType() || t.IsMapType():
		v.Kind = Object
		for key, item := range value.Elements() {
			v.Fields = append(v.Fields, Field{at, key.AsString(), d.fromCty(at, item)})
		}
	default:
		v.Kind = List
		for _, item := range value.Elements() {
			v.Items = append(v.Items, d.fromCty(at, item))
		}
	}
	return v
}

// Script is shell text. Nothing may be spliced into it, so no value can become a command.
type Script string

// DecodeValue implements Decodable.
func (s *Script) DecodeValue(d *Document, v *Value) {
	if v.Kind == Expression && !isVerbatim(v.HCL) {
		d.Error(v.Pos, "interpolation_in_run", "shell text allows no interpolation",
			"Pass values through env or inputs, and read them as $NAME or $TAU_IN_NAME.\n"+escapeIt)
		return
	}
	if len(v.comment) > 1 && v.comment[1] != ' ' {
		d.Error(v.Pos, "yaml_comment", fmt.Sprintf("YAML cuts the command off at %q", v.comment), quoteIt)
	}
	d.Decode(v, (*string)(s))
}

// JSONSchema implements Decodable.
func (*Script) JSONSchema() Schema { return Schema{"type": "string"} }

func isVerbatim(expr hclsyntax.Expression) bool {
	switch expr := expr.(type) {
	case *hclsyntax.TemplateExpr:
		for _, part := range expr.Parts {
			if literal, ok := part.(*hclsyntax.LiteralValueExpr); !ok || literal.Val.Type() != cty.String {
				return false
			}
		}
		return true
	case *hclsyntax.FunctionCallExpr:
		return expr.Name == "file"
	case *hclsyntax.LiteralValueExpr, *hclsyntax.TupleConsExpr:
		return true // It is not text at all, which decoding reports.
	}
	return false
}
