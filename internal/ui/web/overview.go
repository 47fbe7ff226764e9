package web

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/tau-run/tau-run/internal/ask/panel"
	"github.com/tau-run/tau-run/internal/base/problem"
	"github.com/tau-run/tau-run/pkg/runner"
	"github.com/tau-run/tau-run/pkg/runner/engine"
	"github.com/tau-run/tau-run/pkg/runner/journal"
	"github.com/tau-run/tau-run/pkg/runner/receipt"
	"github.com/tau-run/tau-run/watchdog"
)

const (
	// Beyond this many runs, only those that have not ended are listed.
	mostListed = 500
	// Runs of one contract with variables are a batch while each starts within this of the last.
	batchGap = 6 * time.Hour
)

type summary struct {
	Name    string          `json:"name"`
	DagID   string          `json:"dag_id"`
	Goal    string          `json:"goal"`
	Status  string          `json:"status"`
	Vars    string          `json:"vars"`
	Started time.Time       `json:"started"`
	Cost    *float64        `json:"cost_usd"`
	Alerts  []receipt.Alert `json:"alerts"`
	// Batch is shared by the runs of one batch, and Nonce by those of one question to a panel.
	Batch string `json:"batch"`
	Nonce string `json:"nonce"`

	version, contract string
	lane              *panel.Lane
}

// versionOf changes whenever what is shown of a run can.
func versionOf(dir string) (version string) {
	for _, name := range []string{journal.Name, receipt.Name} {
		if info, err := os.Stat(filepath.Join(dir, name)); err == nil {
			version += fmt.Sprint(info.Size(), info.ModTime().UnixNano(), " ")
		}
	}
	return fmt.Sprint(version, runner.Alive(dir))
}

func (s *Server) summarise(name, dir string) summary {
	version := versionOf(dir)
	if known := s.summaries[dir]; known.version == version {
		return known
	}
	sum := summary{Name: name, DagID: name, version: version}
	if r, run, err := runner.Inspect(dir); err != nil {
		p := problem.Of(err)
		sum.Status, sum.Alerts = engine.Blocked, []receipt.Alert{{Alert: engine.Alert{Code: p.Code, Message: p.Message}, Next: p.Next}}
	} else {
		sum.DagID, sum.Goal, sum.Status, sum.Started, sum.Cost = r.DagID, fmt.Sprintf("%.2000s", r.Goal), r.Status, r.StartedAt, r.Usage.CostUSD
		sum.Alerts = r.Alerts[:min(len(r.Alerts), 1)]
		if sum.Nonce, sum.lane = panel.Recall(r, run); len(r.Vars) > 0 {
			sum.contract, sum.Vars = r.ContractSHA256, fmt.Sprintf("%.200s", asJSON(r.Vars))
		}
	}
	s.summaries[dir] = sum
	return sum
}

func (s *Server) list() (listed []summary, total int, err error) {
	runs, err := s.watchdog.Home.Runs("")
	listed = []summary{}
	for i, run := range runs {
		if i < mostListed || !run.SeemsOver() {
			listed = append(listed, s.summarise(run.Name, run.Dir))
		}
	}
	slices.SortStableFunc(listed, func(a, b summary) int { return b.Started.Compare(a.Started) })
	latest := map[string]summary{}
	for i, sum := range listed {
		if sum.contract == "" {
			continue
		}
		if listed[i].Batch = sum.Name; latest[sum.contract].Batch != "" && latest[sum.contract].Started.Sub(sum.Started) < batchGap {
			listed[i].Batch = latest[sum.contract].Batch
		}
		latest[sum.contract] = listed[i]
	}
	return listed, len(runs), err
}

func (s *Server) overview(*http.Request) (any, error) {
	runs, total, err := s.list()
	alerts, alertsErr := s.watchdog.Alerts()
	alerts = slices.DeleteFunc(alerts, func(a watchdog.Alert) bool { return !a.AcknowledgedAt.IsZero() })
	return map[string]any{"runs": runs, "total": total, "alerts": alerts}, errors.Join(err, alertsErr)
}

// answers gives the lanes of one question, in no order of merit.
func (s *Server) answers(r *http.Request) (any, error) {
	runs, _, err := s.list()
	slices.SortFunc(runs, func(a, b summary) int { return cmp.Compare(a.DagID, b.DagID) })
	lanes := []map[string]any{}
	for _, run := range runs {
		if run.Nonce == r.PathValue("nonce") {
			lanes = append(lanes, map[string]any{"run": run, "lane": run.lane, "answer": run.lane.Answer})
		}
	}
	return lanes, err
}
