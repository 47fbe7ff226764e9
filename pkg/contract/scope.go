package contract

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"strconv"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/ext/tryfunc"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"
	"github.com/zclconf/go-cty/cty/function/stdlib"

	"github.com/tau-run/tau-run/internal/document"
)

// pureFunctions give the same value whenever a journal is replayed.
var pureFunctions = map[string]function.Function{
	"can": tryfunc.CanFunc, "try": tryfunc.TryFunc, "coalesce": stdlib.CoalesceFunc,
	"concat": stdlib.ConcatFunc, "contains": stdlib.ContainsFunc, "distinct": stdlib.DistinctFunc,
	"flatten": stdlib.FlattenFunc, "keys": stdlib.KeysFunc, "values": stdlib.ValuesFunc,
	"length": stdlib.LengthFunc, "lookup": stdlib.LookupFunc, "merge": stdlib.MergeFunc,
	"range": stdlib.RangeFunc, "slice": stdlib.SliceFunc, "sort": stdlib.SortFunc,
	"min": stdlib.MinFunc, "max": stdlib.MaxFunc,
	"format": stdlib.FormatFunc, "join": stdlib.JoinFunc, "split": stdlib.SplitFunc,
	"lower": stdlib.LowerFunc, "upper": stdlib.UpperFunc, "replace": stdlib.ReplaceFunc,
	"trimspace": stdlib.TrimSpaceFunc, "jsonencode": stdlib.JSONEncodeFunc, "jsondecode": stdlib.JSONDecodeFunc,
	"tostring": stdlib.MakeToFunc(cty.String), "tonumber": stdlib.MakeToFunc(cty.Number),
}

// ofText makes a function of one string.
func ofText(impl func(string) (cty.Value, error)) function.Function {
	return function.New(&function.Spec{
		Params: []function.Parameter{{Name: "name", Type: cty.String}},
		Type:   function.StaticReturnType(cty.DynamicPseudoType),
		Impl:   func(args []cty.Value, _ cty.Type) (cty.Value, error) { return impl(args[0].AsString()) },
	})
}

// spellings maps text back from the NFC form that cty gives it, so that a file
// name still names its file after passing through an expression.
type spellings map[string]string

// Scope evaluates expressions during a run.
type Scope struct {
	context   *hcl.EvalContext
	spellings spellings
}

func (c *Contract) newScope(name string, value any) *Scope {
	if c.scope == nil {
		written := spellings{}
		functions := maps.Clone(pureFunctions)
		functions["file"] = ofText(func(path string) (cty.Value, error) { return toCty(c.Bound.Files[path], written), nil })
		functions["glob"] = ofText(func(pattern string) (cty.Value, error) { return toCty(c.Bound.Globs[pattern], written), nil })
		c.scope = &Scope{&hcl.EvalContext{Functions: functions, Variables: map[string]cty.Value{"var": toCty(c.Bound.Vars, written)}}, written}
	}
	return c.scope.with(name, value, nil)
}

func (s *Scope) with(name string, value any, getenv func(string) string) *Scope {
	context := s.context.NewChild()
	context.Variables = map[string]cty.Value{name: toCty(value, s.spellings)}
	if getenv != nil {
		context.Functions = map[string]function.Function{
			"env": ofText(func(name string) (cty.Value, error) { return toCty(getenv(name), s.spellings), nil }),
		}
	}
	return &Scope{context, s.spellings}
}

func (s *Scope) evaluate(e *Expr) (any, error) {
	switch {
	case e == nil:
		return nil, nil
	case e.parsed == nil:
		return e.Literal, nil
	}
	value, diags := e.parsed.Value(s.context)
	if diags.HasErrors() {
		return nil, document.ExpressionError(diags)
	}
	plain := fromCty(value, s.spellings)
	if _, err := json.Marshal(plain); err != nil {
		return nil, errors.New("it gives a number that is not finite")
	}
	return plain, nil
}

func toCty(v any, written spellings) cty.Value {
	switch v := v.(type) {
	case string:
		text := cty.StringVal(v)
		if text.AsString() != v && written != nil {
			written[text.AsString()] = v
		}
		return text
	case bool:
		return cty.BoolVal(v)
	case json.Number:
		// A huge exponent would take minutes to print.
		if f, err := v.Float64(); err != nil || f == 0 {
			return cty.NumberFloatVal(f)
		}
		return cty.MustParseNumberVal(string(v))
	case []string:
		return tuple(v, written)
	case []any:
		return tuple(v, written)
	case map[string]any:
		fields := make(map[string]cty.Value, len(v))
		for key, item := range v {
			fields[key] = toCty(item, written)
		}
		return cty.ObjectVal(fields)
	case nil:
		return cty.NullVal(cty.DynamicPseudoType)
	}
	return cty.StringVal(fmt.Sprint(v))
}

func tuple[T any](items []T, written spellings) cty.Value {
	values := make([]cty.Value, len(items))
	for i, item := range items {
		values[i] = toCty(item, written)
	}
	return cty.TupleVal(values)
}

func fromCty(v cty.Value, written spellings) any {
	switch t := v.Type(); {
	case v.IsNull() || !v.IsKnown():
		return nil
	case t == cty.String:
		if original, changed := written[v.AsString()]; changed {
			return original
		}
		return v.AsString()
	case t == cty.Bool:
		return v.True()
	case t == cty.Number:
		f, _ := v.AsBigFloat().Float64()
		if v.AsBigFloat().IsInt() && !math.IsInf(f, 0) {
			return json.Number(v.AsBigFloat().Text('f', 0))
		}
		return json.Number(strconv.FormatFloat(f, 'f', -1, 64))
	case t.IsObjectType() || t.IsMapType():
		fields := map[string]any{}
		for key, item := range v.Elements() {
			fields[key.AsString()] = fromCty(item, written)
		}
		return fields
	}
	items := []any{}
	for _, item := range v.Elements() {
		items = append(items, fromCty(item, written))
	}
	return items
}
