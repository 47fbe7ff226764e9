package cli

import (
	"context"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tau-run/tau-run/internal/base/document"
	"github.com/tau-run/tau-run/internal/base/problem"
	"github.com/tau-run/tau-run/internal/queue/backlog"
	"github.com/tau-run/tau-run/internal/queue/backlog/rows"
	"github.com/tau-run/tau-run/pkg/contract"
)

// variables is the flags that give a contract its values.
type variables struct {
	pairs []string
	each  string
	// backlog is what each names, once readBacklog has read it.
	backlog []rows.Row
}

const eachHelp = "one run for each row of `BACKLOG`: Markdown, CSV, TSV, JSON, a folder, github:OWNER/NAME for labelled issues, or - for JSON on stdin"

func (v *variables) register(command *cobra.Command) {
	command.Flags().StringArrayVar(&v.pairs, "var", nil, "set a variable, as `NAME=VALUE`")
	command.Flags().StringVar(&v.each, "each", "", eachHelp)
}

func (v *variables) common() (map[string]any, error) {
	common := map[string]any{}
	for _, pair := range v.pairs {
		name, value, found := strings.Cut(pair, "=")
		if _, repeated := common[name]; !found || repeated {
			return nil, problem.New(problem.Invalid, "usage", "give each variable once, as --var NAME=VALUE", "cannot use --var %q", pair)
		}
		common[name] = contract.Typed(value)
	}
	return common, nil
}

func (a *adapter) readBacklog(ctx context.Context, v *variables) (err error) {
	if v.each != "" {
		v.backlog, err = a.service.ReadBacklog(ctx, v.each, os.Stdin, a.display.Println)
	}
	return err
}

// loaded is a contract or, with --each, a plan. It has neither if the diagnostics have an error.
type loaded struct {
	contract *contract.Contract
	plan     *backlog.Plan
	found    contract.Diagnostics
}

// load reads a contract, or checks it with each row. visit, if set, is shown each reading.
func (v *variables) load(d *document.Document, options contract.Options, visit func(*contract.Contract)) (l loaded, err error) {
	if options.Vars, err = v.common(); err != nil {
		return l, err
	}
	if v.each == "" {
		l.contract, l.found = contract.FromDocument(d, options)
		if l.contract != nil && visit != nil {
			visit(l.contract)
		}
		return l, nil
	}
	l.plan, l.found, err = backlog.Check(d, options, v.backlog, visit)
	return l, err
}

// mustLoad is load for a command that cannot go on after a mistake.
func (v *variables) mustLoad(d *document.Document, options contract.Options) (loaded, error) {
	l, err := v.load(d, options, nil)
	if err == nil && l.found.HasErrors() {
		return l, l.found
	}
	printDiagnostics(l.found)
	return l, err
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
