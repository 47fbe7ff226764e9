package receipt

import (
	"errors"
	"os"
	"path/filepath"

	"github.com/tau-run/tau-run/internal/base/durable"
	"github.com/tau-run/tau-run/pkg/runner/engine"
)

// ResultsDir, in a run's folder, has copies of the files of its nodes with export.
const ResultsDir = "results"

// Exported lists the files that a run has ever put in ResultsDir, from its folder.
func Exported(run *engine.Run) (names []string) {
	for _, a := range run.History {
		for i := 0; a.Task.Node.Export && a.Result != nil && i < len(a.Result.Evidence); i++ {
			if item := a.Result.Evidence[i]; item.State == engine.Verified {
				names = append(names, filepath.Join(ResultsDir, item.Name))
			}
		}
	}
	return names
}

// copyFiles copies what the runner has kept of an attempt. One that has gone is for the audit and verify to report.
func copyFiles(dir string, result *engine.Result, into string) (err error) {
	for _, item := range result.Evidence {
		if text, gone := os.ReadFile(filepath.Join(dir, item.Path)); gone == nil && item.State == engine.Verified {
			to := filepath.Join(into, item.Name)
			err = errors.Join(err, durable.PutFile(to, text))
		}
	}
	return err
}

// WriteResults leaves in ResultsDir only the files of results that still count.
func WriteResults(run *engine.Run, dir string) (err error) {
	for _, name := range Exported(run) {
		_ = os.Remove(filepath.Join(dir, name))
	}
	for _, n := range run.Nodes {
		if n.Export && n.Result != nil {
			err = errors.Join(err, copyFiles(dir, n.Result, filepath.Join(dir, ResultsDir)))
		}
	}
	return err
}
