// Package backlog runs one contract for each row of a backlog, as a batch that is stored and can be continued.
package backlog

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"slices"

	"github.com/tau-run/tau-run/pkg/runner/engine"

	"github.com/tau-run/tau-run/internal/base/document"
	"github.com/tau-run/tau-run/internal/base/problem"
	"github.com/tau-run/tau-run/internal/queue/backlog/rows"
	"github.com/tau-run/tau-run/pkg/contract"
)

// Plan is a contract and its rows, all of which have been checked.
type Plan struct {
	DagID string `json:"dag_id"`
	// Path and Raw are the contract's file, and Reading is how it is read.
	Path    string  `json:"path"`
	Raw     []byte  `json:"raw"`
	Reading Reading `json:"reading"`
	// Common has the variables that a row gets unless it has its own.
	Common map[string]any `json:"common,omitempty"`
	Rows   []Row          `json:"rows"`
	// Targets has the repositories whose rows start from whatever is checked out.
	Targets []string `json:"targets,omitempty"`
	// RunDir, if set, gets a numbered folder for each row.
	RunDir string `json:"run_dir,omitempty"`
}

// Reading is the part of contract.Options that is not this machine's.
type Reading struct {
	Dir       string `json:"dir"`
	Source    string `json:"source,omitempty"`
	Origin    string `json:"origin,omitempty"`
	Loose     bool   `json:"loose,omitempty"`
	Scheduler string `json:"scheduler,omitempty"`
	SpecRoot  string `json:"spec_root,omitempty"`
}

// Apply returns options with the reading laid over them.
func (r Reading) Apply(options contract.Options) contract.Options {
	options.Dir = r.Dir
	options.Source = &r.Source
	options.Origin = r.Origin
	options.Loose = r.Loose
	options.Scheduler = r.Scheduler
	options.SpecRoot = r.SpecRoot
	return options
}

// Row is one run of a batch.
type Row struct {
	// Number counts from 1. After has the numbers of the rows whose work it starts from.
	Number int            `json:"number"`
	ID     string         `json:"id,omitempty"`
	After  []int          `json:"after,omitempty"`
	Vars   map[string]any `json:"vars,omitempty"`
	// Ticket is the issue that the row was made of, if any.
	Ticket *engine.Ticket `json:"ticket,omitempty"`

	where string
}

// Name is what a row is called in messages.
func (r Row) Name() string { return cmp.Or(r.ID, fmt.Sprint("row ", r.Number)) }

// VarsOf returns all the variables that a row is given.
func (p *Plan) VarsOf(row Row) map[string]any {
	vars := map[string]any{}
	maps.Copy(vars, p.Common)
	maps.Copy(vars, row.Vars)
	return vars
}

// Contract reads the contract for a row.
func (p *Plan) Contract(row Row, options contract.Options) (*contract.Contract, contract.Diagnostics) {
	options = p.Reading.Apply(options)
	options.Vars = p.VarsOf(row)
	return contract.FromDocument(document.Parse(p.Path, p.Raw), options)
}

// Check reads a contract with each row, and keeps none of those readings, so that rows cost no more memory than their text.
// visit, if set, is shown each. The plan is nil if the diagnostics have an error.
func Check(d *document.Document, options contract.Options, backlog []rows.Row, visit func(*contract.Contract)) (*Plan, contract.Diagnostics, error) {
	if d.Root == nil {
		return nil, d.Diagnostics, nil
	}
	binder := newBinder(d)
	bound, err := binder.bind(backlog)
	if err != nil {
		return nil, nil, err
	}
	path, err := filepath.Abs(d.Path)
	if err != nil {
		return nil, nil, err
	}
	p := &Plan{Path: d.Path, Raw: d.Raw, Common: maps.Clone(options.Vars), Rows: bound, Reading: readingOf(path, options)}
	found := findings{all: binder.warnings, seen: map[document.Diagnostic]bool{}}
	for _, row := range p.Rows {
		c, mistakes := p.Contract(row, options)
		found.add(mistakes, row.where)
		if c == nil {
			continue
		}
		if c.Generic() {
			return nil, nil, problem.New(problem.Invalid, "usage", "leave out --each", "a generic spec names its one run")
		}
		p.DagID = c.ID
		if c.Target.Path != "" && c.Target.Ref == "" && !slices.Contains(p.Targets, c.Target.Path) {
			p.Targets = append(p.Targets, c.Target.Path)
		}
		p.keepConverted(row, c.Bound.Vars)
		if visit != nil {
			visit(c)
		}
	}
	if found.all.HasErrors() {
		return nil, found.all, nil
	}
	p.Path = path
	return p, found.all, nil
}

func readingOf(path string, options contract.Options) Reading {
	return Reading{
		Dir:       cmp.Or(options.Dir, filepath.Dir(path)),
		Source:    *cmp.Or(options.Source, &path),
		Origin:    options.Origin,
		Loose:     options.Loose,
		Scheduler: options.Scheduler,
		SpecRoot:  options.SpecRoot,
	}
}

// keepConverted replaces text by the value that its variable's type has made of it, which is what can be stored.
func (p *Plan) keepConverted(row Row, converted map[string]any) {
	for name, value := range converted {
		if _, isOwn := row.Vars[name]; isOwn {
			row.Vars[name] = value
		} else if _, isCommon := p.Common[name]; isCommon {
			p.Common[name] = value
		}
	}
}

// findings has each mistake once, with the first row that has it.
type findings struct {
	all  contract.Diagnostics
	seen map[document.Diagnostic]bool
}

func (f *findings) add(mistakes contract.Diagnostics, where string) {
	const most = 100
	for _, mistake := range mistakes {
		isError := mistake.Severity == document.SeverityError
		if f.seen[mistake] || len(f.all) >= most && (!isError || f.all.HasErrors()) {
			continue
		}
		f.seen[mistake] = true
		if isError && where != "" {
			mistake.Message += " (first with " + where + ")"
		}
		f.all = append(f.all, mistake)
	}
}
