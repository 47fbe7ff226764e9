package results

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"strings"
)

type jestFile struct {
	Name, Status, Message string
	AssertionResults      []struct {
		AncestorTitles, FailureMessages []string
		Title, Status                   string
	}
}

// ReadJest adds the JSON report of Jest or Vitest. Its files are named from root.
func (r *Report) ReadJest(text []byte, root string) error {
	var report struct{ TestResults []jestFile }
	if err := json.Unmarshal(text, &report); err != nil {
		return fmt.Errorf("it is not a whole JSON report: %w", err)
	}
	r.Selects = true
	for _, file := range report.TestResults {
		name, err := filepath.Rel(root, file.Name)
		if err != nil {
			name = file.Name
		}
		r.addJestFile(name, file)
	}
	return nil
}

func (r *Report) addJestFile(name string, file jestFile) {
	explained := false
	for _, a := range file.AssertionResults {
		t := Test{
			Suite:  name,
			File:   name,
			Name:   strings.Join(append(a.AncestorTitles, a.Title), " > "),
			Status: Skipped,
		}
		switch a.Status {
		case "passed":
			t.Status = Passed
		case "failed":
			t.Status = Failed
			explained = true
			t.Message = strings.Join(a.FailureMessages, "\n")
			t.Error = firstLine(t.Message)
		}
		r.Add(t)
	}
	if file.Status != "failed" || explained {
		return
	}
	suite := Test{Suite: name, File: name, Status: Failed, Message: file.Message}
	if len(file.AssertionResults) == 0 {
		suite.Status = Unbuilt
	}
	r.Add(suite)
}
