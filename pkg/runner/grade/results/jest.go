package results

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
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
	var names []string
	runsOf := map[string][]jestFile{}
	for _, file := range report.TestResults {
		name, err := filepath.Rel(root, file.Name)
		if err != nil {
			name = file.Name
		}
		if runsOf[name] == nil {
			names = append(names, name)
		}
		runsOf[name] = append(runsOf[name], file)
	}
	for _, name := range names {
		for _, t := range testsOfRuns(name, runsOf[name]) {
			r.Add(t)
		}
	}
	return nil
}

// testsOfRuns deals with a file that several projects have run. The report names no project, and has them as they ended.
// So that a test's number does not depend on that, those that passed come first, and those that failed last.
func testsOfRuns(name string, runs []jestFile) (tests []Test) {
	for _, run := range runs {
		tests = append(tests, testsOfFile(name, run)...)
	}
	if len(runs) > 1 {
		rank := func(t Test) int { return slices.Index([]Status{Passed, Skipped, Failed, Unbuilt}, t.Status) }
		slices.SortStableFunc(tests, func(a, b Test) int { return rank(a) - rank(b) })
	}
	return tests
}

func testsOfFile(name string, file jestFile) (tests []Test) {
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
		tests = append(tests, t)
	}
	if file.Status != "failed" || explained {
		return tests
	}
	suite := Test{Suite: name, File: name, Status: Failed, Message: file.Message}
	if len(file.AssertionResults) == 0 {
		suite.Status = Unbuilt
	}
	return append(tests, suite)
}
