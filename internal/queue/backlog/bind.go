package backlog

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tau-run/tau-run/internal/base/document"
	"github.com/tau-run/tau-run/internal/base/problem"
	"github.com/tau-run/tau-run/internal/queue/backlog/rows"
	"github.com/tau-run/tau-run/pkg/contract"
)

// binder gives the cells of rows to a contract's variables.
type binder struct {
	path string
	// isRequired has each variable that the contract declares.
	isRequired map[string]bool
	spare      map[string]bool
	warnings   contract.Diagnostics
}

func newBinder(d *document.Document) *binder {
	return &binder{path: d.Path, isRequired: contract.Declared(d), spare: map[string]bool{}}
}

func refuse(next, format string, args ...any) error {
	return problem.New(problem.Invalid, "invalid_rows", next, format, args...)
}

// plain is a heading without what a spreadsheet's author would not think of as a difference.
func plain(name string) string {
	return strings.NewReplacer(" ", "_", "-", "_").Replace(strings.ToLower(name))
}

// variableOf returns the variable that a column is for, or "".
func (b *binder) variableOf(column string) string {
	if _, isDeclared := b.isRequired[column]; isDeclared {
		return column
	}
	for _, name := range slices.Sorted(maps.Keys(b.isRequired)) {
		if plain(name) == plain(column) {
			return name
		}
	}
	return ""
}

// named is a row whose dependencies are still names.
type named struct {
	Row
	after  any
	isDone bool
}

func (b *binder) bind(backlog []rows.Row) ([]Row, error) {
	all := make([]named, len(backlog))
	for i, row := range backlog {
		var err error
		if all[i], err = b.bindRow(row); err != nil {
			return nil, err
		}
	}
	return link(all)
}

func (b *binder) bindRow(row rows.Row) (named, error) {
	bound := named{Row: Row{Vars: map[string]any{}, Ticket: row.Ticket, where: row.Where}, isDone: row.Done}
	taken := map[string]string{}
	for _, column := range slices.Sorted(maps.Keys(row.Cells)) {
		value := row.Cells[column]
		variable := b.variableOf(column)
		key := cmp.Or(variable, plain(column))
		if other, isTaken := taken[key]; isTaken {
			return bound, refuse("keep one of them", "%s has both %q and %q", row.Where, other, column)
		}
		taken[key] = column
		isEmpty := value == nil || value == any(contract.Typed(""))
		switch text, isText := value.(string); {
		case variable == "" && key != rows.ID && key != rows.After:
			b.warnOfSpare(column)
		case isEmpty || isText && strings.TrimSpace(text) == "" && b.isRequired[variable]:
		case variable != "":
			bound.Vars[variable] = value
		case key == rows.ID:
			bound.ID = strings.TrimSpace(fmt.Sprint(value))
		default:
			bound.after = value
		}
	}
	return bound, nil
}

func (b *binder) warnOfSpare(column string) {
	if b.spare[column] {
		return
	}
	b.spare[column] = true
	b.warnings = append(b.warnings, document.Diagnostic{
		File:       b.path,
		Line:       1,
		Code:       "unknown_variable",
		Severity:   document.SeverityWarning,
		Message:    fmt.Sprintf("the backlog has a column %.80q, which the contract does not declare, so it is left out", column),
		Suggestion: "To use it, declare a variable of that name.",
	})
}
