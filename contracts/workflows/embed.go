// Package workflows holds the contracts that are built into tau-run.
package workflows

import "embed"

// Files has one contract for each workflow, named after it.
//
//go:embed *.hcl
var Files embed.FS
