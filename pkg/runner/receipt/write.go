package receipt

import (
	"errors"
	"os"
	"path/filepath"

	"github.com/tau-run/tau-run/pkg/contract"
	"github.com/tau-run/tau-run/pkg/runner/engine"
)

// WriteDerived writes all that follows from a run's journal, but for its receipt r.
func WriteDerived(run *engine.Run, dir string, r *Receipt) error {
	errs := []error{
		WriteResults(run, dir),
		WriteInitialChart(run.Contract, dir),
		os.WriteFile(filepath.Join(dir, FinalChartName), []byte(Chart(run.Contract, r)), 0o600),
	}
	for _, a := range run.History {
		info, err := os.Stat(filepath.Join(dir, a.Dir(), NodeReceiptName))
		if a.Result != nil && (err != nil || info.Size() == 0) {
			write := NodeReceiptWriter(run, dir, a)
			errs = append(errs, write())
		}
		// An edit to a generic spec may have removed the node.
		if run.Node(a.Task.Node.ID) == a.Task.Node && a == a.Task.Latest {
			errs = append(errs, WriteSkillFiles(run, dir, a))
		}
	}
	for _, t := range run.Owing() {
		errs = append(errs, WriteCourseCorrection(run, dir, t))
	}
	return errors.Join(errs...)
}

// WriteInitialChart writes the chart of a contract that has not run.
func WriteInitialChart(c *contract.Contract, dir string) error {
	return os.WriteFile(filepath.Join(dir, InitialChartName), []byte(Chart(c, nil)), 0o600)
}
