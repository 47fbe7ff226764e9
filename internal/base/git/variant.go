package git

import (
	"context"
	"fmt"
	"strings"
)

// Variant is a commit, on no branch, that only tau-run looks at.
type Variant struct{ Commit, Tree string }

// Apply makes a child of the commit base that has the new side of each entry.
// It costs only what the entries touch, whereas an index would hold every file of the tree.
func (r *Repo) Apply(ctx context.Context, base string, entries []Entry) (Variant, error) {
	const ref = "refs/tau/variant"
	var script strings.Builder
	fmt.Fprintf(&script, "commit %s\nmark :1\ncommitter tau-run <tau-run@localhost> now\n", ref)
	fmt.Fprintf(&script, "data <<END\nGrade a check\nEND\nfrom %s\n", base)
	writeEntries(&script, entries)
	// A ref that has been reset is never written.
	fmt.Fprintf(&script, "ls \"\"\n\nget-mark :1\nreset %s\n", ref)

	c := r.store()
	c.stdin = script.String()
	c.config = append(c.config, "fastimport.unpackLimit=0", "core.ignoreCase=false")
	out, err := c.run(ctx, "fast-import", "--quiet", "--date-format=now")
	if err != nil {
		return Variant{}, err
	}
	var v Variant
	listing, commit, _ := strings.Cut(out, "\n")
	if _, err := fmt.Sscanf(listing, "040000 tree %s", &v.Tree); err != nil {
		return Variant{}, fmt.Errorf("git fast-import named no tree: %q", listing)
	}
	v.Commit = commit
	r.trees.Store(v.Commit, v.Tree)
	return v, nil
}
