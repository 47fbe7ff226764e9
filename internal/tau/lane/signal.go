package lane

import (
	"fmt"
	"path/filepath"

	"github.com/tau-run/tau-run/pkg/runner"
	"github.com/tau-run/tau-run/pkg/runner/engine"
	"github.com/tau-run/tau-run/pkg/runner/receipt"
)

// source is a run that verifies.
type source struct {
	*engine.Run
	dir     string
	receipt *receipt.Receipt
}

// open verifies a run, and binds the lane's receipt to the run's.
func (r *Receipt) open(run *runner.Runner, dir string) (s source, err error) {
	r.bind("run", filepath.Join(dir, receipt.Name))
	s.dir = dir
	s.receipt, s.Run, err = run.Store.Verify(dir)
	return s, err
}

func (r *Receipt) runDir() string { return filepath.Dir(r.Inputs["run"].Path) }

func (s source) negativeSignals() []string {
	signals := []string{}
	for _, alert := range s.receipt.Alerts {
		signals = append(signals, string(alert.Code))
	}
	for _, n := range s.Absorbed() {
		signals = append(signals, string(n.Result.Reason()))
	}
	if s.receipt.Mocked {
		signals = append(signals, "mocked")
	}
	return signals
}

// Signal says what a run's journal holds for expansion and for route memory.
func Signal(run *runner.Runner, dir string) (*Receipt, error) {
	r := newReceipt("tau.dag_signal_receipt.v1")
	s, err := r.open(run, dir)
	if err != nil {
		return nil, err
	}
	r.Path, r.Details = inRun(dir, "signal.json"), map[string]any{
		"proposals":        s.receipt.Expansions,
		"negative_signals": s.negativeSignals(),
		"routes":           s.routes(),
	}
	r.Summary = fmt.Sprintf("%d proposals, %d verified routes, negative signals: %v", len(s.receipt.Expansions), len(s.routes()), s.negativeSignals())
	return r, nil
}
