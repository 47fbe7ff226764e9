package document

import (
	"encoding/json"
	"strconv"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"
	"github.com/zclconf/go-cty/cty/function"
	"github.com/zclconf/go-cty/cty/function/stdlib"

	"github.com/tau-run/tau-run/internal/base/lazy"
)

// amplifiers has the functions whose result can be far larger than their arguments. Each pays for it before it is made.
var amplifiers = map[string]func(b *Budget, args []cty.Value){
	"format":  spendOnFormat,
	"replace": spendOnReplace,
	"join":    spendOnJoin,
	"split": func(b *Budget, args []cty.Value) {
		b.spend(strings.Count(textAt(args, 1), textAt(args, 0)))
	},
	"jsondecode": func(b *Budget, args []cty.Value) {
		text := textAt(args, 0)
		depth := Depth([]byte(text))
		if depth > MaxDepth {
			b.spendAll()
		}
		// Cty reads the text again at each level.
		b.spend(strings.Count(text, ",") + depth*len(text)/bytesPerStep)
	},
}

// prepaid is a call of an amplifier.
type prepaid struct {
	*hclsyntax.FunctionCallExpr
	budget *Budget
	pay    func(*Budget, []cty.Value)
}

func (p prepaid) Value(scope *hcl.EvalContext) (cty.Value, hcl.Diagnostics) {
	call := *p.FunctionCallExpr
	call.Args = nil
	var values []cty.Value
	for i, arg := range p.Args {
		value, diags := arg.Value(scope)
		if diags.HasErrors() {
			return cty.DynamicVal, diags
		}
		call.Args = append(call.Args, &hclsyntax.LiteralValueExpr{Val: value, SrcRange: arg.Range()})
		if p.ExpandFinal && i == len(p.Args)-1 {
			values = append(values, itemsOf(value)...)
		} else {
			values = append(values, value)
		}
	}
	p.pay(p.budget, values)
	return call.Value(scope)
}

func itemsOf(v cty.Value) []cty.Value {
	if !v.IsKnown() || v.IsNull() || !v.CanIterateElements() {
		return nil
	}
	return v.AsValueSlice()
}

// textAt is an argument as text, or "" if it is none. The call itself says what is wrong.
func textAt(args []cty.Value, i int) string {
	if i >= len(args) {
		return ""
	}
	text, err := convert.Convert(args[i], cty.String)
	if err != nil || !text.IsKnown() || text.IsNull() {
		return ""
	}
	return text.AsString()
}

// formatVerb matches the width, the precision, the argument's number and the letter of a verb.
var formatVerb = lazy.Regexp(`%[-+# 0]*(\d*)(?:\.(\d*))?(?:\[(\d+)\])?(.)`)

func spendOnFormat(b *Budget, args []cty.Value) {
	next := 1
	for _, verb := range formatVerb.FindAllStringSubmatch(textAt(args, 0), -1) {
		if verb[4] == "%" {
			continue
		}
		for _, digits := range verb[1:3] {
			width, _ := strconv.ParseInt(digits, 10, 32) // One that is too large gives the largest.
			b.spend(int(width) / bytesPerStep)
		}
		if verb[3] != "" {
			next, _ = strconv.Atoi(verb[3])
		}
		if next > 0 && next < len(args) {
			b.spendOnWhole(args[next])
			if !strings.Contains("svq", verb[4]) {
				b.spendAsNumber(args[next])
			}
		}
		next++
	}
}

func spendOnReplace(b *Budget, args []cty.Value) {
	b.spend(strings.Count(textAt(args, 0), textAt(args, 1)) * len(textAt(args, 2)) / bytesPerStep)
}

func spendOnJoin(b *Budget, args []cty.Value) {
	for _, list := range args {
		b.spend(len(itemsOf(list)) * len(textAt(args, 0)) / bytesPerStep)
	}
}

// DistinctFunc is stdlib.DistinctFunc, in linear time.
var DistinctFunc = function.New(&function.Spec{
	Params: stdlib.DistinctFunc.Params(),
	Type:   func(args []cty.Value) (cty.Type, error) { return args[0].Type(), nil },
	Impl: func(args []cty.Value, list cty.Type) (cty.Value, error) {
		if !args[0].IsWhollyKnown() {
			return cty.UnknownVal(list), nil
		}
		var kept []cty.Value
		seen := map[string]bool{}
		for _, item := range args[0].Elements() {
			key, err := json.Marshal(FromCty(item, nil))
			if err != nil {
				return cty.NilVal, err
			}
			if !seen[string(key)] {
				seen[string(key)] = true
				kept = append(kept, item)
			}
		}
		if len(kept) == 0 {
			return args[0], nil
		}
		return cty.ListVal(kept), nil
	},
})
