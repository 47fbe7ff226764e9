package document

import (
	"encoding/json"
	"fmt"
	"strconv"

	"github.com/hashicorp/hcl/v2/hclsyntax"
)

// Kind is the type of a Value.
type Kind int

// The kinds of value.
const (
	// Unknown is a value that cannot be checked: its mistake has been reported
	// already, or it depends on something that is not at hand.
	Unknown Kind = iota
	Null
	Bool
	Number
	String
	List
	Object
	// Expression is HCL that has not been evaluated.
	Expression
)

func (k Kind) String() string {
	return [...]string{"an unknown value", "null", "true or false", "a number", "text", "a list", "an object", "an expression"}[k]
}

// Value is a node of the parsed tree.
type Value struct {
	Pos
	Kind Kind
	// Text is a scalar as it was written, or the source of an Expression.
	Text   string
	Items  []*Value
	Fields []Field
	HCL    hclsyntax.Expression

	// unquoted marks a plain YAML scalar, whose type the field decides.
	unquoted bool
	// comment is the YAML comment after an unquoted scalar.
	comment string
}

// Field is one key of an object.
type Field struct {
	Pos
	Key   string
	Value *Value
}

// Get returns the value of a key, or nil.
func (v *Value) Get(key string) *Value {
	if v != nil {
		for _, f := range v.Fields {
			if f.Key == key {
				return f.Value
			}
		}
	}
	return nil
}

// object builds an Object, refusing repeated keys.
type object struct {
	*Value
	doc  *Document
	seen map[string]int
}

func (d *Document) newObject(at Pos) object {
	return object{&Value{Pos: at, Kind: Object}, d, map[string]int{}}
}

func (o object) add(at Pos, key string, v *Value) {
	if line, repeated := o.seen[key]; repeated {
		o.doc.Error(at, "duplicate_key", fmt.Sprintf("duplicate key %q: it is also set on line %d", key, line), "Keep one of them.")
		return
	}
	o.seen[key] = at.Line
	o.Fields = append(o.Fields, Field{at, key, v})
}

// Plain returns v as encoding/json would decode it with UseNumber.
func (d *Document) Plain(v *Value) any { return d.plain(v, false) }

// Written is Plain, except that an unquoted YAML number that would not print
// the way it was written, such as version 3.10, stays text.
func (d *Document) Written(v *Value) any { return d.plain(v, true) }

func (d *Document) plain(v *Value, asWritten bool) any {
	d.Evaluate(v)
	switch v.Kind {
	case Bool:
		return v.Text[0] == 't' || v.Text[0] == 'T'
	case Number:
		f, err := strconv.ParseFloat(v.Text, 64)
		if v.unquoted && (err != nil || asWritten && strconv.FormatFloat(f, 'f', -1, 64) != v.Text) {
			return v.Text
		}
		if err != nil {
			d.Error(v.Pos, "invalid_value", "the number is out of range", "Quote it to keep it as text.")
			return nil
		}
		return json.Number(v.Text)
	case String:
		return v.Text
	case List:
		items := make([]any, len(v.Items))
		for i, item := range v.Items {
			items[i] = d.plain(item, asWritten)
		}
		return items
	case Object:
		fields := make(map[string]any, len(v.Fields))
		for _, f := range v.Fields {
			fields[f.Key] = d.plain(f.Value, asWritten)
		}
		return fields
	}
	return nil
}

// Source, embedded in a struct, remembers where the struct was written.
type Source struct{ value *Value }

func (s *Source) setSource(v *Value) { s.value = v }

// Raw returns the value written for a key, or nil.
func (s Source) Raw(key string) *Value { return s.value.Get(key) }

// Has reports whether the key was given a value, be it a wrong one.
func (s Source) Has(key string) bool {
	v := s.Raw(key)
	return v != nil && v.Kind != Null
}

// At is the position of a key or, without that key, of the struct.
func (s Source) At(key string) Pos {
	if s.value == nil {
		return Pos{}
	}
	for _, f := range s.value.Fields {
		if f.Key == key {
			return f.Pos
		}
	}
	return s.value.Pos
}

// ItemAt is the position of an item in the list under key.
func (s Source) ItemAt(key string, i int) Pos {
	if v := s.Raw(key); v != nil && i < len(v.Items) {
		return v.Items[i].Pos
	}
	return s.At(key)
}
