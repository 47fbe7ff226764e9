package lane

import (
	"cmp"
	"path/filepath"

	"github.com/tau-run/tau-run/internal/base/document"
	"github.com/tau-run/tau-run/internal/base/problem"
	"github.com/tau-run/tau-run/pkg/contract"
)

// Locks says whether a contract's nodes may run side by side. file may be "", for the contract's own.
func Locks(path, file string, options contract.Options) (*Receipt, error) {
	if file != "" {
		options.BranchLocks, _ = filepath.Abs(file)
	}
	return shape("tau.dag_branch_lock_validation_receipt.v1", "branch_locks", path, options, func(c *contract.Contract) string {
		return cmp.Or(options.BranchLocks, c.BranchLocks)
	})
}

// Motif says whether a contract has the shape that a motif names.
func Motif(path, file string, options contract.Options) (*Receipt, error) {
	if file != "" {
		options.Motif, _ = filepath.Abs(file)
	}
	return shape("tau.dag_motif_validation_receipt.v1", "motif", path, options, func(c *contract.Contract) string {
		return cmp.Or(options.Motif, c.Motif)
	})
}

// shape reads the contract just as a run would.
func shape(schema, key, path string, options contract.Options, fileOf func(*contract.Contract) string) (*Receipt, error) {
	r := newReceipt(schema)
	r.bind("contract", path)
	c, found := contract.Load(path, options)
	for _, d := range found {
		r.refuse(d.Severity == document.SeverityError || d.Code == "branch_lock_expired", "%s: %s", d.Code, d.Message)
	}
	if c == nil {
		return r, nil
	}
	file := fileOf(c)
	if file == "" {
		return nil, problem.New(problem.Invalid, "usage", "name the file after the contract", "the contract has no %s", key)
	} else if !filepath.IsAbs(file) {
		file = filepath.Join(c.Bound.Dir, file)
	}
	r.bind(key, file)
	r.Summary = "it holds; a run enforces it where the contract's " + key + " names this file"
	return r, nil
}
