package cli

import (
	"bytes"
	"fmt"
	"maps"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tau-run/tau-run/internal/base/document"
	"github.com/tau-run/tau-run/internal/base/problem"
	"github.com/tau-run/tau-run/pkg/contract"
)

const maxRows = 10_000

// variables is the flags that give a contract its values.
type variables struct {
	pairs []string
	each  string
}

func (v *variables) register(command *cobra.Command) {
	command.Flags().StringArrayVar(&v.pairs, "var", nil, "set a variable, as `NAME=VALUE`")
	command.Flags().StringVar(&v.each, "each", "", "one run for each line of `ROWS`, a file of JSON objects whose keys are variables")
}

// row is the variables of one run.
type row struct {
	line int
	vars map[string]any
}

func (v *variables) rows() ([]row, error) {
	common := map[string]any{}
	for _, pair := range v.pairs {
		name, value, found := strings.Cut(pair, "=")
		if _, repeated := common[name]; !found || repeated {
			return nil, problem.New(problem.Invalid, "usage", "give each variable once, as --var NAME=VALUE", "cannot use --var %q", pair)
		}
		common[name] = contract.Typed(value)
	}
	if v.each == "" {
		return []row{{vars: common}}, nil
	}
	text, err := readText(v.each)
	if err != nil {
		return nil, err
	}
	var rows []row
	var mistakes contract.Diagnostics
	for i, line := range bytes.Split(text, []byte("\n")) {
		if len(bytes.TrimSpace(line)) == 0 {
			continue
		}
		d := document.Parse("row.json", line)
		vars := maps.Clone(common)
		if d.Root != nil {
			maps.Copy(vars, d.Plain(d.Root).(map[string]any))
		}
		for _, mistake := range d.Diagnostics {
			mistake.File = v.each
			mistake.Line = i + 1
			mistake.Suggestion = `Put one whole JSON object on each line, such as {"issue": 47}. From a JSON list, jq -c '.[]' does that.`
			mistakes = append(mistakes, mistake)
		}
		rows = append(rows, row{i + 1, vars})
		if len(rows) > maxRows || len(mistakes) >= 20 {
			break
		}
	}
	if len(mistakes) > 0 {
		return nil, mistakes
	}
	if len(rows) == 0 || len(rows) > maxRows {
		return nil, problem.New(
			problem.Invalid,
			"invalid_rows",
			"put one JSON object on each line",
			"%s must have between 1 and %d rows",
			v.each,
			maxRows,
		)
	}
	return rows, nil
}

func readText(path string) ([]byte, error) {
	text, err := document.ReadFile(path)
	if err == nil {
		text, err = document.Text(text)
	}
	if err != nil {
		return nil, problem.New(problem.Invalid, "file_unreadable", "check the path, and that the file is text", "cannot read %s: %v", path, err)
	}
	return text, nil
}

// load reads a contract once for each row, all before any is run. It returns no contract if there is an error.
func (v *variables) load(path string, options contract.Options) ([]*contract.Contract, contract.Diagnostics, error) {
	rows, err := v.rows()
	if err != nil {
		return nil, nil, err
	}
	var contracts []*contract.Contract
	var all contract.Diagnostics
	reported := map[document.Diagnostic]bool{}
	for _, row := range rows {
		options.Vars = row.vars
		c, found := contract.Load(path, options)
		for _, mistake := range found {
			if reported[mistake] {
				continue
			}
			reported[mistake] = true
			if row.line > 0 && mistake.Severity == document.SeverityError {
				mistake.Message += fmt.Sprintf(" (first with line %d of %s)", row.line, v.each)
			}
			all = append(all, mistake)
		}
		contracts = append(contracts, c)
	}
	if all.HasErrors() {
		contracts = nil
	}
	return contracts, all, nil
}

// mustLoad is load for a command that cannot go on after a mistake.
func (v *variables) mustLoad(path string, options contract.Options) ([]*contract.Contract, error) {
	contracts, found, err := v.load(path, options)
	if err == nil && contracts == nil {
		return nil, found
	}
	printDiagnostics(found)
	return contracts, err
}
