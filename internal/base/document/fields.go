package document

import (
	"reflect"
	"strconv"
	"strings"
	"sync"
)

// field is a struct field as its tags describe it. `json` gives the key, `doc`
// the description, and `is` a comma-separated list of rules:
//
//	required      must be given, and not empty
//	min=N, max=N  bounds on a number
//	positive      a number above zero
//	oneof=a|b     the allowed words
//	scalars       numbers and booleans are taken as their text
//	env           may hold env() references
//	rest          a map that takes every key no other field has
//	limit         may not be left blank, as no number may
//	derived       not read from the file
type field struct {
	key, doc string
	index    []int
	typ      reflect.Type
	rules
}

type rules struct {
	required, positive, scalars, env, rest, limit bool
	min, max                                      *float64
	oneOf                                         []string
}

var fieldCache sync.Map

func fieldsOf(t reflect.Type) []field {
	if cached, ok := fieldCache.Load(t); ok {
		return cached.([]field)
	}
	var fields []field
	for _, f := range reflect.VisibleFields(t) {
		key, _, _ := strings.Cut(f.Tag.Get("json"), ",")
		if key != "" && key != "-" && f.Tag.Get("is") != "derived" {
			fields = append(fields, field{key, f.Tag.Get("doc"), f.Index, f.Type, parseRules(f.Tag.Get("is"))})
		}
	}
	fieldCache.Store(t, fields)
	return fields
}

func parseRules(tag string) (r rules) {
	for rule := range strings.SplitSeq(tag, ",") {
		name, argument, _ := strings.Cut(rule, "=")
		bound, _ := strconv.ParseFloat(argument, 64)
		switch name {
		case "required":
			r.required = true
		case "positive":
			r.positive = true
		case "scalars":
			r.scalars = true
		case "env":
			r.env = true
		case "limit":
			r.limit = true
		case "rest":
			r.rest = true
		case "min":
			r.min = &bound
		case "max":
			r.max = &bound
		case "oneof":
			r.oneOf = strings.Split(argument, "|")
		}
	}
	return r
}
