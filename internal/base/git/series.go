package git

import (
	"context"
	"fmt"
	"io"
	"strings"
	"time"
)

// Draft is a commit that is yet to be written.
type Draft struct {
	// Author is as in a Commit.
	Author, Message string
	Entries         []Entry
}

// WriteSeries makes a line of commits on a parent with one call of git, and returns their ids. They are on no branch.
func (r *Repo) WriteSeries(ctx context.Context, parent string, drafts []Draft) ([]string, error) {
	const ref = "refs/tau/series"
	var script strings.Builder
	committer := fmt.Sprintf("%s <%s> %d %s", r.name, r.email, time.Now().Unix(), time.Now().Format("-0700"))
	fmt.Fprintf(&script, "reset %s\nfrom %s\n", ref, parent)
	for i, draft := range drafts {
		fmt.Fprintf(&script, "commit %s\nmark :%d\nauthor %s\ncommitter %s\n", ref, i+1, draft.Author, committer)
		fmt.Fprintf(&script, "data %d\n%s\n", len(draft.Message), draft.Message)
		writeEntries(&script, draft.Entries)
		fmt.Fprintf(&script, "\nget-mark :%d\n", i+1)
	}
	// A ref that has been reset is never written.
	fmt.Fprintf(&script, "reset %s\n", ref)
	c := r.store()
	c.stdin = script.String()
	c.config = append(c.config, "core.ignoreCase=false", "core.fsync=objects,pack-metadata")
	out, err := c.run(ctx, "fast-import", "--quiet")
	return strings.Fields(out), err
}

// writeEntries gives git fast-import the new side of each entry.
func writeEntries(script io.Writer, entries []Entry) {
	// Removals come first, as a file may take the place of a folder.
	for _, e := range entries {
		if e.NewMode == Absent {
			fmt.Fprintf(script, "D %s\n", quotedPath(e.Path))
		}
	}
	for _, e := range entries {
		if e.NewMode != Absent {
			fmt.Fprintf(script, "M %s %s %s\n", e.NewMode, e.NewID, quotedPath(e.Path))
		}
	}
}
