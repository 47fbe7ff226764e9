package document

import (
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"
)

const (
	// ExpressionSteps is the usual budget. It is spent within a second, and on at most 64 MB of text.
	ExpressionSteps = 2_000_000
	bytesPerStep    = 32
	// A round of a loop makes a scope, which takes as long as several operations do.
	stepsPerRound = 5
	// Printing a number takes the square of its length, so none may pass this power of two, or its inverse.
	mostExponent = 4096
)

// Budget bounds the time and the memory that expressions take. It counts steps, so that a replay spends the same.
// A step is one operation, one value that is looked at, or 32 bytes of text.
type Budget struct{ steps int }

// NewBudget returns a budget of so many steps.
func NewBudget(steps int) *Budget { return &Budget{steps} }

// overBudget is the panic that ends an evaluation. After an error, HCL would go on with its loops.
type overBudget struct{}

// Evaluate is expr.Value within the budget. A nil budget has no limit.
func (b *Budget) Evaluate(expr hclsyntax.Expression, scope *hcl.EvalContext) (value cty.Value, diags hcl.Diagnostics) {
	if b == nil {
		return expr.Value(scope)
	}
	defer func() {
		if fault := recover(); fault != nil && fault != (overBudget{}) {
			panic(fault)
		}
		// A call of try or can may have caught the panic.
		if b.steps < 0 {
			value = cty.DynamicVal
			diags = hcl.Diagnostics{
				{
					Severity: hcl.DiagError,
					Summary:  "the expression needs too much time or memory",
					Detail:   "It takes over 2 million steps or 64 MB of text, or makes a number of over 1,000 digits. Compute the value in a node instead.",
					Subject:  expr.Range().Ptr(),
				},
			}
		}
	}()
	return b.whole(expr).Value(scope)
}

// IsSpent reports whether an evaluation has gone over the budget.
func (b *Budget) IsSpent() bool { return b.steps < 0 }

func (b *Budget) spend(steps int) {
	b.steps = max(b.steps-steps, -1)
	if b.steps < 0 {
		panic(overBudget{})
	}
}

func (b *Budget) spendAll() { b.spend(b.steps + 1) }

// spendOnTop pays for a value, but not for those in it.
func (b *Budget) spendOnTop(v cty.Value) {
	b.spend(1)
	switch {
	case !v.IsKnown() || v.IsNull():
	case v.Type() == cty.String:
		b.spend(len(v.AsString()) / bytesPerStep)
	case v.Type() == cty.Number:
		number := v.AsBigFloat()
		if exponent := number.MantExp(nil); number.IsInf() || max(exponent, -exponent) > mostExponent {
			b.spendAll()
		}
	}
}

// spendOnWhole pays for a value that something is about to walk through. Its parts may be shared, and so far larger than the memory that they take.
func (b *Budget) spendOnWhole(v cty.Value) {
	b.spendOnTop(v)
	if !v.IsKnown() || v.IsNull() || !v.CanIterateElements() {
		return
	}
	for key, item := range v.Elements() {
		if key.Type() == cty.String {
			b.spend(len(key.AsString()) / bytesPerStep)
		}
		b.spendOnWhole(item)
	}
}

// spendAsNumber pays for text that is about to be taken for a number.
func (b *Budget) spendAsNumber(v cty.Value) {
	if v.Type() != cty.String || !v.IsKnown() || v.IsNull() {
		return
	}
	if len(v.AsString()) > mostExponent {
		b.spendAll()
	}
	if number, err := convert.Convert(v, cty.Number); err == nil {
		b.spendOnTop(number)
	}
}

// asList spares cty its search for a common type, which takes the square of a tuple's length. Where it cannot, it pays for that.
func (b *Budget) asList(v cty.Value) cty.Value {
	const short = 64
	if !v.Type().IsTupleType() || !v.IsWhollyKnown() || v.IsNull() || v.LengthInt() <= short {
		return v
	}
	types := v.Type().TupleElementTypes()
	if slices.ContainsFunc(types, func(t cty.Type) bool { return !t.Equals(types[0]) }) {
		b.spend(len(types) * len(types) / bytesPerStep)
		return v
	}
	return cty.ListVal(v.AsValueSlice())
}
