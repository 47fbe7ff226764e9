package document

import (
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
)

// HCL has no hook for a budget, so an expression is evaluated through a copy of its tree in which every node pays for its value.

// metered is a node of such a copy.
type metered struct {
	// Expression is the node as it was written, which answers for all but its value.
	hclsyntax.Expression
	copied hclsyntax.Expression
	pay    func(cty.Value) cty.Value
}

func (m metered) Value(scope *hcl.EvalContext) (cty.Value, hcl.Diagnostics) {
	value, diags := m.copied.Value(scope)
	return m.pay(value), diags
}

// meter returns nil for nil, as the parts of some nodes are optional.
func (b *Budget) meter(expr hclsyntax.Expression, pay func(cty.Value) cty.Value) hclsyntax.Expression {
	if expr == nil {
		return nil
	}
	return metered{expr, b.copyOf(expr), pay}
}

// top is for a node whose value is only passed on or indexed.
func (b *Budget) top(expr hclsyntax.Expression) hclsyntax.Expression {
	return b.meter(expr, func(v cty.Value) cty.Value {
		b.spendOnTop(v)
		return v
	})
}

// whole is for a node whose value is walked through.
func (b *Budget) whole(expr hclsyntax.Expression) hclsyntax.Expression {
	return b.meter(expr, func(v cty.Value) cty.Value {
		b.spendOnWhole(v)
		return v
	})
}

// list is whole for a node whose value becomes a list.
func (b *Budget) list(expr hclsyntax.Expression) hclsyntax.Expression {
	return b.meter(expr, func(v cty.Value) cty.Value {
		b.spendOnWhole(v)
		return b.asList(v)
	})
}

// looped is for a node whose value a loop goes through. It pays for the rounds at once.
func (b *Budget) looped(expr hclsyntax.Expression) hclsyntax.Expression {
	return b.meter(expr, func(v cty.Value) cty.Value {
		b.spendOnTop(v)
		if v.IsKnown() && !v.IsNull() && v.CanIterateElements() {
			b.spend(v.LengthInt() * stepsPerRound)
		}
		return v
	})
}

// number is for a node whose value is computed with.
func (b *Budget) number(expr hclsyntax.Expression) hclsyntax.Expression {
	return b.meter(expr, func(v cty.Value) cty.Value {
		b.spendOnTop(v)
		b.spendAsNumber(v)
		return v
	})
}

func each(exprs []hclsyntax.Expression, meter func(hclsyntax.Expression) hclsyntax.Expression) []hclsyntax.Expression {
	copies := make([]hclsyntax.Expression, len(exprs))
	for i, expr := range exprs {
		copies[i] = meter(expr)
	}
	return copies
}

// copyOf returns a node whose parts are metered.
func (b *Budget) copyOf(expr hclsyntax.Expression) hclsyntax.Expression {
	switch e := expr.(type) {
	case *hclsyntax.ParenthesesExpr:
		return b.copyOf(e.Expression)
	case *hclsyntax.FunctionCallExpr:
		return b.copyOfCall(e)
	case *hclsyntax.BinaryOpExpr:
		operand := b.number
		if e.Op == hclsyntax.OpEqual || e.Op == hclsyntax.OpNotEqual {
			operand = b.whole
		}
		return &hclsyntax.BinaryOpExpr{LHS: operand(e.LHS), Op: e.Op, RHS: operand(e.RHS), SrcRange: e.SrcRange}
	case *hclsyntax.UnaryOpExpr:
		c := *e
		c.Val = b.number(e.Val)
		return &c
	case *hclsyntax.ConditionalExpr:
		c := *e
		c.Condition = b.top(e.Condition)
		c.TrueResult = b.list(e.TrueResult)
		c.FalseResult = b.list(e.FalseResult)
		return &c
	case *hclsyntax.ForExpr:
		c := *e
		c.CollExpr = b.looped(e.CollExpr)
		c.KeyExpr = b.top(e.KeyExpr)
		c.ValExpr = b.top(e.ValExpr)
		c.CondExpr = b.top(e.CondExpr)
		return &c
	case *hclsyntax.SplatExpr:
		c := *e
		c.Source = b.whole(e.Source)
		c.Each = b.top(e.Each)
		return &c
	case *hclsyntax.IndexExpr:
		c := *e
		c.Collection = b.top(e.Collection)
		c.Key = b.top(e.Key)
		return &c
	case *hclsyntax.RelativeTraversalExpr:
		c := *e
		c.Source = b.top(e.Source)
		return &c
	case *hclsyntax.TupleConsExpr:
		c := *e
		c.Exprs = each(e.Exprs, b.top)
		return &c
	case *hclsyntax.ObjectConsExpr:
		c := *e
		c.Items = nil
		for _, item := range e.Items {
			c.Items = append(c.Items, hclsyntax.ObjectConsItem{KeyExpr: b.top(item.KeyExpr), ValueExpr: b.top(item.ValueExpr)})
		}
		return &c
	case *hclsyntax.ObjectConsKeyExpr:
		// A bare name stands for itself, which HCL tells from the node's type.
		if _, isName := hcl.AbsTraversalForExpr(e.Wrapped); isName == nil && !e.ForceNonLiteral {
			return e
		}
		return b.copyOf(e.Wrapped)
	case *hclsyntax.TemplateExpr:
		return &hclsyntax.TemplateExpr{Parts: each(e.Parts, b.top), SrcRange: e.SrcRange}
	case *hclsyntax.TemplateWrapExpr:
		return b.copyOf(e.Wrapped)
	case *hclsyntax.TemplateJoinExpr:
		return &hclsyntax.TemplateJoinExpr{Tuple: b.top(e.Tuple)}
	}
	return expr // It is a literal or a variable.
}

// takesLists names the functions that turn a tuple into a list.
var takesLists = []string{"distinct", "sort", "join", "coalesce"}

func (b *Budget) copyOfCall(e *hclsyntax.FunctionCallExpr) hclsyntax.Expression {
	call := *e
	switch {
	case slices.Contains(takesLists, e.Name):
		call.Args = each(e.Args, b.list)
	case e.Name == "range" || e.Name == "tonumber":
		call.Args = each(e.Args, b.number)
	default:
		call.Args = each(e.Args, b.whole)
	}
	estimate := amplifiers[e.Name]
	if estimate == nil {
		return &call
	}
	return prepaid{&call, b, estimate}
}
