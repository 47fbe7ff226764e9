package contract

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/tau-run/tau-run/internal/base/document"
	"github.com/tau-run/tau-run/internal/base/lazy"
)

// Tau's limits on one typed condition.
const (
	maxConditionDepth   = 8
	maxConditionObjects = 64
	maxConditionValues  = 128
)

var (
	conditionField = lazy.Regexp(`^[A-Za-z][A-Za-z0-9_]{0,63}$`)
	proseFields    = []string{"summary", "evidence", "artifacts", "errors", "commands_run", "policy_exceptions", "proof_scope"}
	operands       = map[string][]string{
		"eq":     {"field", "value"},
		"neq":    {"field", "value"},
		"in":     {"field", "value"},
		"not_in": {"field", "value"},
		"exists": {"field"},
		"all":    {"conditions"},
		"any":    {"conditions"},
		"not":    {"condition"},
	}
)

// Condition is an edge's label, or a tau.route_condition.v1.
type Condition struct {
	document.Source
	Label      string       `json:"label,omitempty" is:"derived"`
	Schema     string       `json:"schema,omitempty" is:"oneof=tau.route_condition.v1"`
	Op         string       `json:"op,omitempty" is:"required,oneof=eq|neq|in|not_in|exists|all|any|not"`
	Field      string       `json:"field,omitempty"`
	Value      any          `json:"value,omitempty"`
	Conditions []*Condition `json:"conditions,omitempty"`
	Condition  *Condition   `json:"condition,omitempty"`
}

// DecodeValue implements document.Decodable.
func (c *Condition) DecodeValue(d *document.Document, v *document.Value) {
	d.Evaluate(v)
	if v.Kind == document.String && v.Text != "" {
		c.Label = v.Text
		return
	}
	type fields Condition
	d.Decode(v, (*fields)(c))
}

// JSONSchema implements document.Decodable.
func (*Condition) JSONSchema() document.Schema {
	return document.Schema{"type": []string{"string", "object"}, "required": []string{"op"}}
}

// problem names the first thing wrong with a typed condition.
func (c *Condition) problem(depth int, objects *int) string {
	*objects++
	values, isList := c.Value.([]any)
	for _, key := range []string{"field", "value", "conditions", "condition"} {
		if wanted := slices.Contains(operands[c.Op], key); c.Op != "" && wanted != (c.Raw(key) != nil) {
			return fmt.Sprintf("%s takes %s and nothing else", c.Op, strings.Join(operands[c.Op], " and "))
		}
	}
	switch {
	case c.Label != "":
		return "a label cannot be part of a typed condition"
	case depth > maxConditionDepth || *objects > maxConditionObjects || len(values) > maxConditionValues:
		return "the condition is over the limits of 8 levels, 64 parts and 128 values"
	case c.Raw("field") != nil && (!conditionField.MatchString(c.Field) || slices.Contains(proseFields, c.Field)):
		return fmt.Sprintf("a condition cannot test the field %q", c.Field)
	case c.Raw("value") != nil && isList != strings.HasSuffix(c.Op, "in"):
		return "in and not_in take a list, and eq and neq a single value"
	case c.Raw("conditions") != nil && len(c.Conditions) == 0, c.Op == "not" && c.Condition == nil:
		return c.Op + " has nothing to test"
	}
	for _, part := range c.parts() {
		if problem := part.problem(depth+1, objects); problem != "" {
			return problem
		}
	}
	return ""
}

func (c *Condition) parts() []*Condition {
	return slices.DeleteFunc(append(slices.Clone(c.Conditions), c.Condition), func(part *Condition) bool { return part == nil })
}

func (c *Condition) testsStatus() bool {
	return c.Field == "status" || c.Field == "verdict" || slices.ContainsFunc(c.parts(), (*Condition).testsStatus)
}

// RouteError is why a condition could not be decided.
type RouteError struct{ Code, Message string }

func (e *RouteError) Error() string { return e.Message }

func (c *Condition) holds(r Outcome) (bool, error) {
	if c.Field != "" {
		return c.compare(r)
	}
	held := 0
	parts := c.parts()
	for _, part := range parts {
		holds, err := part.holds(r)
		if err != nil {
			return false, err
		}
		if holds {
			held++
		}
		// Stopping early lets exists guard a comparison.
		if c.Op == "all" && !holds || c.Op == "any" && holds {
			return holds, nil
		}
	}
	return c.Op == "all" || c.Op == "not" && held == 0, nil
}

func (c *Condition) compare(r Outcome) (bool, error) {
	output, _ := r.Output.(map[string]any)
	actual, exists := output[c.Field]
	if c.Field == "status" {
		actual = r.Status
		exists = true
	}
	if c.Op == "exists" {
		return exists, nil
	}
	if !exists {
		return false, &RouteError{"route_field_missing", fmt.Sprintf("the result has no %q to route on", c.Field)}
	}
	values, isList := c.Value.([]any)
	if !isList {
		values = []any{c.Value}
	}
	found := false
	for _, value := range values {
		if typeOf(value) != typeOf(actual) {
			return false, &RouteError{"route_comparison_type_mismatch",
				fmt.Sprintf("the result's %s is %s, and the condition has %s", c.Field, typeOf(actual), typeOf(value))}
		}
		// Tau's other status words survive as COMPLETED for PASS, or as the code.
		sameStatus := c.Field == "status" && (value == "COMPLETED" && r.Status == "PASS" || r.Code != "" && value == strings.ToUpper(r.Code))
		found = found || sameStatus || SameJSON(value, actual)
	}
	return found == (c.Op == "eq" || c.Op == "in"), nil
}

func typeOf(v any) string {
	switch v := v.(type) {
	case nil:
		return "null"
	case bool:
		return "a boolean"
	case string:
		return "text"
	case json.Number:
		if strings.ContainsAny(string(v), ".eE") {
			return "a fraction"
		}
		return "a whole number"
	}
	return "a list or object"
}

// SameJSON reports whether two decoded JSON values are equal, however their numbers are written.
func SameJSON(a, b any) bool { return document.ToCty(a, nil).RawEquals(document.ToCty(b, nil)) }
