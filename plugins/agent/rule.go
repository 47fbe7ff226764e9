package agent

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tau-run/tau-run/pkg/executor"
)

// Rule says what an event means. Values are dotted paths into it, where * is every item.
type Rule struct {
	Each string            `json:"each" doc:"The rule is applied to each of these values, which paths then have as each."`
	When map[string]string `json:"when" is:"required" doc:"Paths, and regular expressions that their values must match whole."`

	Progress     []string `json:"progress"`
	Answer       string   `json:"answer"`
	MoreAnswer   string   `json:"more_answer"`
	ForgetAnswer bool     `json:"forget_answer"`
	Session      string   `json:"session" doc:"The id of its conversation."`
	Show         *Show    `json:"show"`

	InputTokens  []string `json:"input_tokens" doc:"Added to the total."`
	CachedTokens []string `json:"cached_tokens" doc:"The part of the input that came from a cache."`
	OutputTokens []string `json:"output_tokens"`
	TotalTokens  string   `json:"total_tokens" doc:"What this has beyond the input is output."`
	Cost         string   `json:"cost"`
	Totals       bool     `json:"totals" doc:"Its figures are running totals, which are not added up."`
	Interim      string   `json:"interim" doc:"The id of the message that its figures are for. They count once, and only until there are totals."`

	Error    []string `json:"error"`
	Refused  []string `json:"refused"`
	ResetsAt string   `json:"resets_at" doc:"When a usage limit lifts, in Unix seconds."`
	Outage   bool     `json:"outage" doc:"The error is a provider that is down or out of reach, which is waited for."`
	Done     bool     `json:"done" doc:"The agent has come to its end. Without such an event there is no success."`
}

func at(value any, path []string) (found []any) {
	if len(path) == 0 || value == nil {
		return slices.DeleteFunc([]any{value}, func(v any) bool { return v == nil })
	}
	items, _ := value.([]any)
	fields, _ := value.(map[string]any)
	if path[0] != "*" {
		return at(fields[path[0]], path[1:])
	}
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		items = append(items, fields[key])
	}
	for _, item := range items {
		found = append(found, at(item, path[1:])...)
	}
	return found
}

type event struct{ value any }

// each returns the events that a rule is applied to.
func (e event) each(path string) (events []event) {
	fields, isObject := e.value.(map[string]any)
	if path == "" || !isObject {
		return []event{e}
	}
	for _, item := range at(e.value, strings.Split(path, ".")) {
		with := maps.Clone(fields)
		with["each"] = item
		events = append(events, event{with})
	}
	return events
}

func (e event) values(paths ...string) (values []any) {
	for _, path := range paths {
		values = append(values, at(e.value, strings.Split(path, "."))...)
	}
	return values
}

func (e event) text(paths ...string) string {
	var words []string
	for _, value := range e.values(paths...) {
		words = append(words, fmt.Sprint(value))
	}
	return strings.Join(words, " ")
}

func (e event) sum(paths ...string) (total float64) {
	for word := range strings.FieldsSeq(e.text(paths...)) {
		n, _ := json.Number(word).Float64()
		total += n
	}
	return total
}

// usage returns the figures that a rule reads from an event.
func (r Rule) usage(e event) executor.Usage {
	usage := executor.Usage{InputTokens: int64(e.sum(r.InputTokens...)), CachedTokens: int64(e.sum(r.CachedTokens...))}
	usage.OutputTokens = max(int64(e.sum(r.OutputTokens...)), int64(e.sum(r.TotalTokens))-usage.InputTokens)
	// A CLI says 0 of a model whose price it does not know.
	if cost := e.sum(r.Cost); cost > 0 {
		usage.CostUSD = &cost
	}
	return usage
}

// plus adds b to a, or takes it away if sign is -1.
func plus(a, b executor.Usage, sign int64) executor.Usage {
	a.InputTokens += sign * b.InputTokens
	a.CachedTokens += sign * b.CachedTokens
	a.OutputTokens += sign * b.OutputTokens
	if b.CostUSD != nil && (a.CostUSD != nil || sign > 0) {
		a.CostUSD = new(*cmp.Or(a.CostUSD, new(0.0)) + float64(sign)**b.CostUSD)
	}
	return a
}
