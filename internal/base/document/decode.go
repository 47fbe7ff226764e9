package document

import (
	"cmp"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
)

// maxNumber keeps counts inside an int32, and seconds inside a time.Duration.
const maxNumber = 2e9

// Decodable is a type with its own way of being written.
type Decodable interface {
	DecodeValue(*Document, *Value)
	JSONSchema() Schema
}

// Unsupported is a struct that knows keys which ask for something that cannot
// be provided. Setting one is an error, never ignored.
type Unsupported interface{ UnsupportedKeys() []string }

// Decode fills what target points at from v, and reports every mismatch.
func (d *Document) Decode(v *Value, target any) {
	d.decode(v, reflect.ValueOf(target).Elem(), field{key: "the value"})
}

func (d *Document) decode(v *Value, out reflect.Value, f field) {
	// In YAML, a key with nothing after it is null. Its author more likely forgot the value than meant no limit.
	if v.Kind == Null && v.unquoted && v.Text == "" && (f.limit || out.CanInt() || out.CanFloat()) {
		d.Error(v.Pos, "invalid_value", f.key+" is blank", "Give it a value, or remove the line.")
		return
	}
	if v.Kind == Null && !f.required && out.Kind() != reflect.Interface {
		return
	}
	if out.Kind() == reflect.Pointer {
		out.Set(reflect.New(out.Type().Elem()))
		out = out.Elem()
	}
	if custom, ok := out.Addr().Interface().(Decodable); ok {
		custom.DecodeValue(d, v)
		return
	}
	d.Evaluate(v)
	if v.Kind == Unknown || v.Kind == Null && !f.required {
		return
	}
	switch out.Kind() {
	case reflect.Struct:
		d.decodeStruct(v, out, f)
	case reflect.Slice:
		d.decodeList(v, out, f)
	case reflect.Map:
		d.decodeMap(v, out, f)
	case reflect.Interface:
		if plain := d.Plain(v); plain != nil && d.envAllowed(v, f) {
			out.Set(reflect.ValueOf(plain))
		}
	case reflect.String:
		d.decodeString(v, out, f)
	case reflect.Bool:
		if d.expect(v, Bool, f) {
			out.SetBool(d.Plain(v) == true)
		}
	default:
		d.decodeNumber(v, out, f)
	}
}

func (d *Document) expect(v *Value, want Kind, f field) bool {
	if v.Kind == want {
		return true
	}
	suggestion := map[Kind]string{
		Bool:   "Write true or false, without quotes.",
		Number: "Write a plain number such as 30, without quotes or a unit.",
		String: "Put the text in quotes.",
		List:   "Write it as a list: [...].",
		Object: "Write it as keys and values: { ... }.",
	}[want]
	d.Error(v.Pos, "wrong_type", fmt.Sprintf("%s must be %s, not %s", f.key, want, v.Kind), suggestion)
	return false
}

func (d *Document) envAllowed(v *Value, f field) bool {
	if f.env {
		return true
	}
	if v.Kind == String && strings.Contains(v.Text, "\x00") {
		d.Error(v.Pos, "env_not_allowed", f.key+" is stored with the run, so it cannot hold env() or a NUL character",
			"Declare a variable and pass --var, or use env() in env, inputs, command or config.")
		return false
	}
	return !slices.ContainsFunc(v.Items, func(item *Value) bool { return !d.envAllowed(item, f) }) &&
		!slices.ContainsFunc(v.Fields, func(item Field) bool { return !d.envAllowed(item.Value, f) })
}

func (d *Document) decodeString(v *Value, out reflect.Value, f field) {
	asText := (v.unquoted || f.scalars) && (v.Kind == Number || v.Kind == Bool)
	switch {
	case !asText && !d.expect(v, String, f), !d.envAllowed(v, f):
	case f.oneOf != nil && !slices.Contains(f.oneOf, v.Text):
		d.Error(v.Pos, "invalid_value", fmt.Sprintf("%s cannot be %q", f.key, v.Text), d.OneOf(v.Text, f.oneOf))
	case f.required && strings.TrimSpace(v.Text) == "":
		d.Error(v.Pos, "invalid_value", f.key+" is empty", cmp.Or(f.doc, "Give it a value."))
	default:
		out.SetString(v.Text)
	}
}

func (d *Document) decodeNumber(v *Value, out reflect.Value, f field) {
	if !d.expect(v, Number, f) {
		return
	}
	n, _ := strconv.ParseFloat(v.Text, 64)
	most := maxNumber
	must := ""
	if f.max != nil {
		most = *f.max
	}
	switch {
	case out.CanInt() && n != math.Trunc(n):
		must = "a whole number"
	case f.positive && n <= 0:
		must = "more than 0"
	case f.min != nil && n < *f.min:
		must = fmt.Sprintf("at least %.0f", *f.min)
	case n > most:
		must = fmt.Sprintf("at most %.0f", most)
	case out.CanInt():
		out.SetInt(int64(n))
	default:
		out.SetFloat(n)
	}
	if must != "" {
		d.Error(v.Pos, "invalid_value", fmt.Sprintf("%s must be %s, not %.40s", f.key, must, v.Text), "Change it, or leave it out for the default.")
	}
}

func (d *Document) decodeList(v *Value, out reflect.Value, f field) {
	if !d.expect(v, List, f) {
		return
	}
	if f.required && len(v.Items) == 0 {
		d.Error(v.Pos, "invalid_value", f.key+" is empty", cmp.Or(f.doc, "Add an item."))
	}
	out.Set(reflect.MakeSlice(out.Type(), len(v.Items), len(v.Items)))
	f.key = "an item of " + f.key
	f.required = false
	for i, item := range v.Items {
		d.decode(item, out.Index(i), f)
		if item.Kind == Null {
			d.Error(item.Pos, "wrong_type", f.key+" is null", "Remove it, or put the text in quotes.")
		}
	}
}

func (d *Document) decodeMap(v *Value, out reflect.Value, f field) {
	if d.expect(v, Object, f) {
		for _, entry := range v.Fields {
			d.decodeEntry(entry, out, f)
		}
	}
}

func (d *Document) decodeEntry(entry Field, out reflect.Value, f field) {
	if out.IsNil() {
		out.Set(reflect.MakeMap(out.Type()))
	}
	item := reflect.New(out.Type().Elem()).Elem()
	f.key = f.key + "." + entry.Key
	f.required = false
	d.decode(entry.Value, item, f)
	out.SetMapIndex(reflect.ValueOf(entry.Key), item)
}

func (d *Document) decodeStruct(v *Value, out reflect.Value, f field) {
	if !d.expect(v, Object, f) {
		return
	}
	target := out.Addr().Interface()
	if sourced, ok := target.(interface{ setSource(*Value) }); ok {
		sourced.setSource(v)
	}
	fields := fieldsOf(out.Type())
	for _, entry := range v.Fields {
		i := slices.IndexFunc(fields, func(f field) bool { return f.key == entry.Key || f.rest })
		switch {
		case i < 0:
			d.unknownKey(entry, fields, target)
		case fields[i].rest:
			d.decodeEntry(entry, out.FieldByIndex(fields[i].index), fields[i])
		default:
			d.decode(entry.Value, out.FieldByIndex(fields[i].index), fields[i])
		}
	}
	for _, want := range fields {
		if want.required && v.Get(want.key) == nil {
			d.Error(v.Pos, "missing_key", want.key+" is missing", strings.TrimSpace("Add "+want.key+". "+want.doc))
		}
	}
}

func (d *Document) unknownKey(entry Field, fields []field, target any) {
	if limited, ok := target.(Unsupported); ok && slices.Contains(limited.UnsupportedKeys(), entry.Key) {
		if plain := d.Plain(entry.Value); plain != nil && plain != false {
			d.Error(entry.Pos, "unsupported_feature", "tau-run does not implement "+entry.Key+", and will not run without it",
				"Remove it if the work is safe without it.")
		}
		return
	}
	keys := make([]string, len(fields))
	for i, f := range fields {
		keys[i] = f.key
	}
	suggestion := d.OneOf(entry.Key, keys)
	if i := slices.IndexFunc(keys, func(key string) bool {
		return strings.HasPrefix(key, entry.Key+"_") || strings.HasSuffix(key, "_"+entry.Key)
	}); i >= 0 {
		suggestion = fmt.Sprintf("Did you mean %q?", keys[i])
	}
	d.Error(entry.Pos, "unknown_key", fmt.Sprintf("unknown key %q", entry.Key), suggestion)
}
