package runner

import (
	"slices"
	"strings"

	"github.com/tau-run/tau-run/internal/base/document"
	"github.com/tau-run/tau-run/internal/base/problem"
	"github.com/tau-run/tau-run/pkg/runner/engine"
	"github.com/tau-run/tau-run/pkg/runner/receipt"
)

const maxCorrectionBytes = 1 << 20

// checkCorrection returns a correction as it will be stored, if the run is owed one and it says something.
func (s *session) checkCorrection(c *engine.Correction) (*engine.Correction, error) {
	if c == nil {
		return nil, nil
	}
	owes := func(code string) bool {
		return slices.ContainsFunc(s.run.Owing(), func(t *engine.Task) bool { return t.Owed.Code == code })
	}
	refuse := func(format string, args ...any) (*engine.Correction, error) {
		return nil, problem.New(problem.Invalid, "invalid_correction", receipt.Command(s.run, s.dir, "status"), format, args...)
	}
	if !owes(engine.SearchRequired) && !owes(engine.TestChurn) {
		return refuse("no node of the run is waiting for a blocker report")
	}
	for _, text := range []string{c.BlockerReport, c.SearchReceipt} {
		if len(text) > maxCorrectionBytes || text != "" && strings.Trim(text, "{}[]\" \t\n") == "" {
			return refuse("a blocker report or search receipt must say something, in at most 1 MiB")
		}
	}
	var report map[string]any
	_ = document.UnmarshalJSON([]byte(c.BlockerReport), &report)
	missing := slices.DeleteFunc(slices.Clone(receipt.BlockedReportFields), func(field string) bool { return report[field] != nil && report[field] != "" })
	if owes(engine.TestChurn) && len(missing) > 0 {
		return refuse("after test churn the blocker report must be a JSON object with %s", strings.Join(missing, ", "))
	}
	return &engine.Correction{BlockerReport: s.mask.String(c.BlockerReport), SearchReceipt: s.mask.String(c.SearchReceipt)}, nil
}
