package git

import (
	"context"
	"slices"
	"strings"

	"github.com/tau-run/tau-run/internal/base/lazy"
)

var ownerAndName = lazy.Regexp(`([^/:]+/[^/]+?)(\.git)?/?$`)

// Remote is where the user pushes.
type Remote struct{ Name, URL string }

// Repo is the owner/name that the URL ends in, or "".
func (r Remote) Repo() string {
	if match := ownerAndName.FindStringSubmatch(r.URL); match != nil {
		return match[1]
	}
	return ""
}

// Remotes lists those with one push URL, origin first.
func (r *Repo) Remotes(ctx context.Context) (remotes []Remote, err error) {
	names, err := r.user().run(ctx, "remote")
	for name := range strings.FieldsSeq(names) {
		if url, err := r.user().run(ctx, "remote", "get-url", "--push", "--all", "--", name); err != nil || strings.Contains(url, "\n") {
			continue
		} else if name == "origin" {
			remotes = slices.Insert(remotes, 0, Remote{name, url})
		} else {
			remotes = append(remotes, Remote{name, url})
		}
	}
	return remotes, err
}

// IsShared reports whether a remote is known to have a branch.
func (r *Repo) IsShared(ctx context.Context, remote, branch string) bool {
	_, err := r.Resolve(ctx, "refs/remotes/"+remote+"/"+branch)
	return err == nil
}
