package agent

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/tau-run/tau-run/internal/base/document"
	"github.com/tau-run/tau-run/pkg/executor"
)

const maxEventBytes, maxAnswerBytes = 32 << 20, 1 << 20

var limitWords = regexp.MustCompile(
	`(?i)\b429\b|usage limit|rate.?limit|hit your .{0,20}limit|exhausted your .{0,30}(quota|capacity)|RESOURCE_EXHAUSTED`,
)

// Rule says what an event means. Values are dotted paths into it, where * is every item.
type Rule struct {
	When         map[string]string `json:"when" is:"required" doc:"Paths, and regular expressions that their values must match whole."`
	Progress     []string          `json:"progress"`
	Answer       string            `json:"answer"`
	MoreAnswer   string            `json:"more_answer"`
	ForgetAnswer bool              `json:"forget_answer"`
	InputTokens  []string          `json:"input_tokens" doc:"Added to the total."`
	OutputTokens []string          `json:"output_tokens"`
	Cost         string            `json:"cost"`
	Error        []string          `json:"error"`
	Refused      []string          `json:"refused"`
	ResetsAt     string            `json:"resets_at" doc:"When a usage limit lifts, in Unix seconds."`
	Done         bool              `json:"done" doc:"The agent has come to its end. Without such an event there is no success."`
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

func (e event) text(paths ...string) string {
	var words []string
	for _, path := range paths {
		for _, value := range at(e.value, strings.Split(path, ".")) {
			words = append(words, fmt.Sprint(value))
		}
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

// transcript reads a CLI's events as they are written to it. Those that no rule knows are passed over.
type transcript struct {
	rules    []Rule
	patterns map[string]*regexp.Regexp
	reporter executor.Reporter

	raw, line, answer bytes.Buffer
	usage             executor.Usage
	failure, refused  string
	resetsAt          time.Time
	done, overflowed  bool
}

func newTranscript(rules []Rule, reporter executor.Reporter) (*transcript, error) {
	t := &transcript{rules: rules, reporter: reporter, patterns: map[string]*regexp.Regexp{}}
	for _, rule := range rules {
		for _, pattern := range rule.When {
			var err error
			if t.patterns[pattern], err = regexp.Compile("(?s)^(?:" + pattern + ")$"); err != nil {
				return nil, executor.Errorf("invalid_config", "the preset's events: %v", err)
			}
		}
	}
	return t, nil
}

func (t *transcript) Write(p []byte) (int, error) {
	t.raw.Write(p[:min(len(p), maxEventBytes-t.raw.Len())])
	for piece := range bytes.Lines(p) {
		t.line.Write(piece)
		if t.line.Len() > maxEventBytes {
			t.overflowed = true
			t.line.Reset()
		} else if bytes.HasSuffix(piece, []byte("\n")) {
			t.endLine()
		}
	}
	return len(p), nil
}

func (t *transcript) endLine() {
	defer t.line.Reset()
	var e event
	if document.UnmarshalJSON(t.line.Bytes(), &e.value) != nil {
		return
	}
	ends := false
	for _, rule := range t.rules {
		matches := true
		for path, pattern := range rule.When {
			matches = matches && t.patterns[pattern].MatchString(e.text(path))
		}
		if matches {
			// An end vouches only for the answer as it then stood.
			ends = ends || rule.Done
			t.done = ends || t.done && !rule.ForgetAnswer && rule.Answer == "" && rule.MoreAnswer == ""
			t.apply(rule, e)
		}
	}
}

func (t *transcript) apply(rule Rule, e event) {
	if progress := e.text(rule.Progress...); progress != "" && t.reporter != nil {
		t.reporter.Progress(progress)
	}
	if rule.ForgetAnswer || rule.Answer != "" {
		t.answer.Reset()
	}
	t.answer.WriteString(e.text(rule.Answer) + e.text(rule.MoreAnswer))
	if t.answer.Len() > maxAnswerBytes {
		t.overflowed = true
		t.answer.Reset()
	}
	if rule.Error != nil {
		t.failure = cmp.Or(e.text(rule.Error...), "it reported an error")
	}
	if at := e.sum(rule.ResetsAt); at > 0 {
		t.resetsAt = time.Unix(int64(at), 0)
	}
	t.refused = cmp.Or(t.refused, e.text(rule.Refused...))
	before := t.usage
	t.usage.InputTokens += int64(e.sum(rule.InputTokens...))
	t.usage.OutputTokens += int64(e.sum(rule.OutputTokens...))
	// A CLI says 0 of a model whose price it does not know.
	if cost := e.sum(rule.Cost); cost > 0 {
		t.usage.CostUSD = new(cost + *cmp.Or(before.CostUSD, new(0.0)))
	}
	if t.usage != before && t.reporter != nil && !t.done {
		t.reporter.Usage(t.usage)
	}
}

// judge gives the claim. Exit 0 alone is no success.
func (t *transcript) judge(exit int, limitWait time.Duration) executor.Result {
	t.endLine()
	answer := strings.TrimSpace(t.answer.String())
	result := executor.Result{
		Status:       executor.Pass,
		Summary:      answer,
		Usage:        &t.usage,
		ProviderLive: t.usage.OutputTokens > 0,
		Output:       map[string]any{"answer": answer},
	}
	fail := func(code, format string, args ...any) {
		result.Status = executor.Fail
		result.Code = code
		result.Summary = fmt.Sprintf(format, args...)
	}
	switch {
	case t.failure != "" && (limitWords.MatchString(t.failure) || !t.resetsAt.IsZero()):
		fail("usage_limit", "%.500s", t.failure)
		result.RetryAfterSeconds = limitWait.Seconds()
		if wait := time.Until(t.resetsAt); wait > 0 {
			result.RetryAfterSeconds = wait.Seconds() + 1
		}
	case t.failure != "":
		fail("agent_error", "%.500s", t.failure)
	case t.refused != "":
		fail("permission_refused", "it was refused the use of %.200s", t.refused)
	case exit != 0:
		fail("command_failed", "exit status %d", exit)
	case t.overflowed:
		fail("agent_error", "an event or its answer is too large to read")
	case answer == "":
		fail("no_answer", "it exited 0 with no answer")
	case !t.done:
		fail("answer_cut_off", "its events stop before their end")
	}
	return result
}
