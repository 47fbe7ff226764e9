package git

import (
	"context"
	"fmt"
	"slices"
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
	r.rememberPart(r.knownTree(base), v.Tree, entries)
	return v, nil
}

// rememberPart spares Diff a call of git, if a tree was made of some entries of a difference that is known.
func (r *Repo) rememberPart(from, tree string, entries []Entry) {
	applied := map[Entry]bool{}
	for _, e := range entries {
		applied[e] = true
	}
	isLeftOut := func(e Entry) bool { return !applied[e] }
	// Without the removal that makes room for it, a file would push out another.
	isRemovalLeftOut := func(e Entry) bool { return e.NewMode == Absent && isLeftOut(e) }
	for pair, known := range r.diffs.Range {
		whole := known.([]Entry)
		if pair.([2]string)[0] != from || slices.ContainsFunc(whole, isRemovalLeftOut) {
			continue
		}
		if part := slices.DeleteFunc(slices.Clone(whole), isLeftOut); len(part) == len(applied) {
			r.diffs.Store([2]string{from, tree}, part)
			return
		}
	}
}
