package opinion

import (
	"cmp"
	"fmt"
	"net/url"

	"github.com/tau-run/tau-run/plugins/colleague"
)

type object = map[string]any

// SARIF is a review as SARIF 2.1.0. A review that is not complete is an unsuccessful invocation, not a clean one.
func (a *Answer) SARIF() any {
	results := []any{}
	notes := []any{}
	for _, f := range a.Findings {
		result := object{"ruleId": "colleague-review", "level": f.Severity, "message": object{"text": f.Message}}
		if f.Severity == colleague.Info {
			result["level"] = "note"
		}
		// GitHub refuses the whole file for one result without a location.
		result["locations"] = location(cmp.Or(a.FirstFile, "."), 1)
		if f.InDiff {
			result["locations"] = location(f.File, f.Line)
		} else if f.File != "" {
			result["message"] = object{"text": fmt.Sprintf("%s (said of %s:%d, which is not in the diff)", f.Message, f.File, f.Line)}
		}
		results = append(results, result)
	}
	for _, unread := range a.Unread {
		notes = append(notes, object{
			"level":   "warning",
			"message": object{"text": fmt.Sprintf("not read: %s (%s)", unread.File, unread.Reason)},
		})
	}
	if a.Blocker != nil {
		notes = append(notes, object{"level": "error", "message": object{"text": "not reviewed: " + a.Blocker.Message}})
	}
	return object{
		"$schema": "https://json.schemastore.org/sarif-2.1.0.json",
		"version": "2.1.0",
		"runs": []any{object{
			"tool":        object{"driver": object{"name": "tau-run colleague", "rules": []any{object{"id": "colleague-review"}}}},
			"invocations": []any{object{"executionSuccessful": a.Complete, "toolExecutionNotifications": notes}},
			"results":     results,
		}},
	}
}

func location(file string, line int) []any {
	return []any{object{"physicalLocation": object{
		"artifactLocation": object{"uri": (&url.URL{Path: file}).String()},
		"region":           object{"startLine": max(line, 1)},
	}}}
}
