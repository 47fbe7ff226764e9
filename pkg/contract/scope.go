package contract

import (
	"encoding/json"
	"errors"
	"maps"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/ext/tryfunc"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"
	"github.com/zclconf/go-cty/cty/function/stdlib"

	"github.com/tau-run/tau-run/internal/base/document"
)

// pureFunctions give the same value whenever a journal is replayed.
var pureFunctions = map[string]function.Function{
	"can":        tryfunc.CanFunc,
	"try":        tryfunc.TryFunc,
	"coalesce":   stdlib.CoalesceFunc,
	"concat":     stdlib.ConcatFunc,
	"contains":   stdlib.ContainsFunc,
	"distinct":   document.DistinctFunc,
	"flatten":    stdlib.FlattenFunc,
	"keys":       stdlib.KeysFunc,
	"values":     stdlib.ValuesFunc,
	"length":     stdlib.LengthFunc,
	"lookup":     stdlib.LookupFunc,
	"merge":      stdlib.MergeFunc,
	"range":      stdlib.RangeFunc,
	"slice":      stdlib.SliceFunc,
	"sort":       stdlib.SortFunc,
	"min":        stdlib.MinFunc,
	"max":        stdlib.MaxFunc,
	"format":     stdlib.FormatFunc,
	"join":       stdlib.JoinFunc,
	"split":      stdlib.SplitFunc,
	"lower":      stdlib.LowerFunc,
	"upper":      stdlib.UpperFunc,
	"replace":    stdlib.ReplaceFunc,
	"trimspace":  stdlib.TrimSpaceFunc,
	"jsonencode": stdlib.JSONEncodeFunc,
	"jsondecode": stdlib.JSONDecodeFunc,
	"tostring":   stdlib.MakeToFunc(cty.String),
	"tonumber":   stdlib.MakeToFunc(cty.Number),
}

// ofText makes a function of one string.
func ofText(impl func(string) (cty.Value, error)) function.Function {
	return function.New(&function.Spec{
		Params: []function.Parameter{{Name: "name", Type: cty.String}},
		Type:   function.StaticReturnType(cty.DynamicPseudoType),
		Impl:   func(args []cty.Value, _ cty.Type) (cty.Value, error) { return impl(args[0].AsString()) },
	})
}

// Scope evaluates expressions during a run.
type Scope struct {
	context   *hcl.EvalContext
	spellings document.Spellings
	// steps is the budget of each evaluation, or 0 for none.
	steps int
}

func (c *Contract) newScope(name string, value any) *Scope {
	if c.scope == nil {
		written := document.Spellings{}
		functions := maps.Clone(pureFunctions)
		functions["file"] = ofText(func(path string) (cty.Value, error) {
			return document.ToCty(c.Bound.Files[path], written), nil
		})
		functions["glob"] = ofText(func(pattern string) (cty.Value, error) {
			return document.ToCty(c.Bound.Globs[pattern], written), nil
		})
		c.scope = &Scope{&hcl.EvalContext{
			Functions: functions,
			Variables: map[string]cty.Value{"var": document.ToCty(c.Bound.Vars, written)},
		}, written, c.Bound.ExpressionBudget}
	}
	return c.scope.with(name, value, nil)
}

func (s *Scope) with(name string, value any, getenv func(string) string) *Scope {
	context := s.context.NewChild()
	context.Variables = map[string]cty.Value{name: document.ToCty(value, s.spellings)}
	if getenv != nil {
		context.Functions = map[string]function.Function{
			"env": ofText(func(name string) (cty.Value, error) { return document.ToCty(getenv(name), s.spellings), nil }),
		}
	}
	return &Scope{context, s.spellings, s.steps}
}

func (s *Scope) evaluate(e *Expr) (any, error) {
	switch {
	case e == nil:
		return nil, nil
	case e.parsed == nil:
		return e.Literal, nil
	}
	var budget *document.Budget
	if s.steps > 0 {
		budget = document.NewBudget(s.steps)
	}
	value, diags := budget.Evaluate(e.parsed, s.context)
	if diags.HasErrors() {
		return nil, document.ExpressionError(diags)
	}
	plain := document.FromCty(value, s.spellings)
	if _, err := json.Marshal(plain); err != nil {
		return nil, errors.New("it gives a number that is not finite")
	}
	return plain, nil
}
