package opinion

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/tau-run/tau-run/internal/base/document"
	"github.com/tau-run/tau-run/pkg/runner/engine"
	"github.com/tau-run/tau-run/pkg/runner/receipt"
	"github.com/tau-run/tau-run/pkg/runner/store"
	"github.com/tau-run/tau-run/plugins/colleague"
)

// Answer is a work item: what was asked, what came of it, and what it cost.
type Answer struct {
	ID   string `json:"task_id"`
	OK   bool   `json:"ok"`
	Verb string `json:"verb"`
	// Status is PASS, REVISE, or the run's status if there is no answer.
	Status  engine.Status `json:"status"`
	Request string        `json:"request"`
	Started time.Time     `json:"started_at"`
	colleague.Report
	Blocker      *receipt.Alert `json:"blocker,omitempty"`
	Usage        engine.Usage   `json:"usage"`
	ChangedFiles []string       `json:"changed_files,omitempty"`
	Diff         string         `json:"diff,omitempty"`
	Branch       string         `json:"branch,omitempty"`
	PullRequest  string         `json:"pr_url,omitempty"`
	RunDir       string         `json:"run_dir"`

	Exit int `json:"-"`
}

// Read makes an answer of the run in dir. Only the run's own status can make it a PASS.
func Read(dir string) (*Answer, error) {
	r, run, err := store.Read(dir)
	if err != nil {
		return nil, err
	}
	n := run.Nodes[0]
	a := &Answer{
		ID:      r.RunID,
		OK:      r.OK,
		Verb:    n.ID,
		Status:  r.Status,
		Request: r.Goal,
		Started: r.StartedAt,
		Usage:   r.Usage,
		Branch:  r.Branch,
		RunDir:  dir,
		Exit:    r.ExitCode(),
	}
	if n.Result != nil && n.Result.Status == engine.Revise {
		a.Status = engine.Revise
	} else if len(r.Alerts) > 0 {
		a.Blocker = &r.Alerts[0]
	}
	if len(run.History) == 0 {
		return a, nil
	}
	last := run.History[len(run.History)-1]
	// An attempt that was cut short has no output, but has left its report.
	if text, err := document.ReadFile(filepath.Join(dir, last.Dir(), "artifacts", colleague.ReportName)); err == nil {
		_ = document.UnmarshalJSON(text, &a.Report)
	}
	if a.Blocker != nil {
		a.Verdict = ""
		a.Complete = false
	}
	if last.Result != nil && last.Result.Change != nil && a.Verb == colleague.Write {
		patch, err := os.ReadFile(filepath.Join(dir, last.Result.Change.Patch.Path))
		a.ChangedFiles = last.Result.Change.Paths
		a.Diff = string(patch)
		return a, err
	}
	return a, nil
}

// Text is the answer for a person.
func (a *Answer) Text() string {
	var lines []string
	add := func(when bool, format string, args ...any) {
		if when {
			lines = append(lines, fmt.Sprintf(format, args...))
		}
	}
	add(a.Verdict != "", "%s", a.Verdict)
	if b := a.Blocker; b != nil {
		add(true, "%s: %s [%s]", cmp.Or(map[string]string{colleague.Review: "not reviewed"}[a.Verb], "no answer"), b.Message, b.Code)
		add(a.Summary != "" && a.Summary != b.Message, "What it said, which may be incomplete:")
	}
	add(a.Summary != "" && (a.Blocker == nil || a.Summary != a.Blocker.Message), "%s", a.Summary)
	for _, f := range a.Findings {
		add(true, "%s", f)
	}
	for _, unread := range a.Unread {
		add(true, "not read: %s (%s)", unread.File, unread.Reason)
	}
	add(len(a.ChangedFiles) > 0, "changed: %s", strings.Join(a.ChangedFiles, ", "))
	add(a.Branch != "", "branch: %s", a.Branch)
	add(a.PullRequest != "", "pull request: %s", a.PullRequest)
	add(a.Diff != "" && a.Branch == "" && a.OK, "\n%s", strings.TrimSuffix(a.Diff, "\n"))
	return strings.Join(lines, "\n") + "\n"
}
