package document

import (
	"encoding/json"
	"fmt"
	"math"
	"strconv"

	"github.com/zclconf/go-cty/cty"
)

// Spellings maps text back from the NFC form that cty gives it, so that a file
// name still names its file after passing through an expression.
type Spellings map[string]string

// ToCty converts decoded JSON to what an expression sees. written may be nil.
func ToCty(v any, written Spellings) cty.Value {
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
			fields[key] = ToCty(item, written)
		}
		return cty.ObjectVal(fields)
	case nil:
		return cty.NullVal(cty.DynamicPseudoType)
	}
	return cty.StringVal(fmt.Sprint(v))
}

func tuple[T any](items []T, written Spellings) cty.Value {
	values := make([]cty.Value, len(items))
	for i, item := range items {
		values[i] = ToCty(item, written)
	}
	return cty.TupleVal(values)
}

// FromCty is the reverse of ToCty.
func FromCty(v cty.Value, written Spellings) any {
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
			fields[key.AsString()] = FromCty(item, written)
		}
		return fields
	}
	items := []any{}
	for _, item := range v.Elements() {
		items = append(items, FromCty(item, written))
	}
	return items
}
