package receipt

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/tau-run/tau-run/internal/base/document"
	"github.com/tau-run/tau-run/internal/base/lazy"
	"github.com/tau-run/tau-run/internal/base/redact"
	"github.com/tau-run/tau-run/internal/base/shellword"
	"github.com/tau-run/tau-run/pkg/runner/engine"
)

// NodeReceiptName is the file in an attempt's folder that says how it ended.
const NodeReceiptName = "node-receipt.json"

// BlockedReportFields is what a report on test churn must state.
var BlockedReportFields = []string{"blocker_summary", "attempted_fix", "why_test_churn_is_not_progress", "next_non_test_action"}

var exitStatus = lazy.Regexp(`^exit status \d+:?`)

// SearchQuery is what may be asked of a search engine about a task's last failure.
func SearchQuery(run *engine.Run, t *engine.Task) string {
	return cmp.Or(
		redact.Query(exitStatus.ReplaceAllString(t.LastFailure.Summary, "")),
		redact.Query(run.Contract.Goal.Summary+" "+string(t.LastFailure.Reason())),
	)
}

// writeDerived needs no sync: the journal can make the file again.
func writeDerived(path string, value any) error {
	text, err := document.Encode(value)
	if err != nil {
		return err
	}
	return writeText(path, text)
}

func writeText(path string, text []byte) error {
	if err := os.WriteFile(path, text, 0o600); !errors.Is(err, os.ErrNotExist) {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return os.WriteFile(path, text, 0o600)
}

// NodeReceiptWriter reads an attempt that has a result. What it returns may be called on any goroutine.
func NodeReceiptWriter(run *engine.Run, dir string, a *engine.Attempt) func() error {
	path := filepath.Join(dir, a.Dir(), NodeReceiptName)
	text, err := document.Encode(struct {
		Schema    string    `json:"schema"`
		RunID     string    `json:"run_id"`
		NodeID    string    `json:"node_id"`
		Item      *int      `json:"item,omitempty"`
		Attempt   int       `json:"attempt"`
		GoalHash  string    `json:"goal_hash"`
		StartedAt time.Time `json:"started_at"`
		EndedAt   time.Time `json:"ended_at"`
		CalledOff bool      `json:"called_off,omitempty"`
		*engine.Result
		Usage engine.Usage `json:"usage"`
	}{"tau.subagent_receipt.v1", run.ID, a.Task.Node.ID, a.Task.Item, a.Number, run.Contract.Goal.Hash, a.Started, a.Ended, a.Void, a.Result, a.Usage})
	return func() error { return cmp.Or(err, writeText(path, text)) }
}

// CourseCorrection is the tau.course_correction.v1 that a task is owed, or nil.
func CourseCorrection(run *engine.Run, dir string, t *engine.Task) map[string]any {
	if t.Owed == nil || t.LastFailure == nil || t.Owed.Code != engine.SearchRequired && t.Owed.Code != engine.TestChurn {
		return nil
	}
	blocker := t.LastFailure.Summary
	query := SearchQuery(run, t)
	search := shellword.Join("brave-search", "--", query)
	correction := map[string]any{
		"schema":                         "tau.course_correction.v1",
		"status":                         "REQUIRED",
		"next_allowed":                   false,
		"trigger":                        t.Owed.Code,
		"run_id":                         run.ID,
		"goal_hash":                      run.Contract.Goal.Hash,
		"node_id":                        t.Node.ID,
		"attempt":                        t.Started,
		"attempts":                       t.Spent,
		"blocker":                        blocker,
		"query":                          query,
		"required_next_action":           t.Owed.Message,
		"command":                        Command(run, dir, "resume", "--blocker-report", "REPORT"),
		"allowed_next_routes":            []string{"reviewer", "goal-guardian", "human"},
		"required_evidence_before_retry": []string{"blocker_report"},
		"blocked_report_required":        map[string]any{"fields": BlockedReportFields},
	}
	if t.Owed.Code == engine.SearchRequired {
		correction["command"] = Command(run, dir, "resume", "--blocker-report", "REPORT", "--search-receipt", "RECEIPT")
		correction["required_evidence_before_retry"] = []string{"blocker_report", "brave_search_receipt"}
		correction["required_action"] = map[string]any{"skill": "brave-search", "query": query, "command": search}
	}
	return correction
}

// CorrectionsDir holds the course corrections in a run's folder.
const CorrectionsDir = "course-corrections"

// WriteCourseCorrection records the correction that a task is owed, if any.
func WriteCourseCorrection(run *engine.Run, dir string, t *engine.Task) error {
	correction := CourseCorrection(run, dir, t)
	if correction == nil {
		return nil
	}
	name := strings.NewReplacer("[", "-item-", "]", "").Replace(t.Name())
	return writeDerived(filepath.Join(dir, CorrectionsDir, fmt.Sprintf("%s-attempt-%03d-%s.json", name, t.Started, t.Owed.Code)), correction)
}
