package git

import (
	"context"
	"os"
	"path/filepath"
	"strings"

	"github.com/tau-run/tau-run/internal/base/digest"
)

// GitPath returns where git keeps one of its files for this work tree, such as "hooks" or "index".
func (r *Repo) GitPath(ctx context.Context, name string) (string, error) {
	return command{dir: r.Path, seesHooks: true}.run(ctx, "rev-parse", "--path-format=absolute", "--git-path", name)
}

// ResolveOrEmpty is Resolve that gives the empty tree for a commit that is not there, such as the parent of the first.
func (r *Repo) ResolveOrEmpty(ctx context.Context, ref string) (string, error) {
	if commit, err := r.Resolve(ctx, ref); !Refused(err) {
		return commit, err
	}
	return r.EmptyTree(ctx)
}

// EmptyTree is what a first commit is compared with.
func (r *Repo) EmptyTree(ctx context.Context) (string, error) {
	return r.store().run(ctx, "hash-object", "-w", "-t", "tree", "--stdin")
}

// Staged makes a commit, on no branch, of what an index holds. It works on a
// copy: under `git commit -a` the index is the one about to be committed.
func (r *Repo) Staged(ctx context.Context, index string) (string, error) {
	scratch, err := os.MkdirTemp("", "tau-index")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(scratch)
	c := r.user()
	c.env = []string{"GIT_INDEX_FILE=" + filepath.Join(scratch, "index")}
	c.config = []string{"core.splitIndex=false"}
	if content, err := os.ReadFile(index); err == nil {
		if err := os.WriteFile(filepath.Join(scratch, "index"), content, 0o600); err != nil {
			return "", err
		}
	}
	tree, err := c.run(ctx, "write-tree")
	if err != nil {
		return "", err
	}
	head, _ := r.Resolve(ctx, "HEAD")
	return r.Commit(ctx, tree, head, "What is staged\n")
}

// Unpushed returns what the commits that a push adds start from: head itself
// if there are none, and the empty tree if all are new. known may be "".
func (r *Repo) Unpushed(ctx context.Context, head, known, remote string) (string, error) {
	if theirs, err := r.Resolve(ctx, known); err == nil {
		if fork, err := r.store().run(ctx, "merge-base", theirs, head); !Refused(err) {
			return fork, err
		}
	}
	remotes := "--remotes"
	if _, err := r.user().run(ctx, "remote", "get-url", "--", remote); err == nil {
		remotes += "=" + remote
	}
	listed, err := r.store().run(ctx, "rev-list", "--boundary", head, "--not", remotes)
	if err != nil || listed == "" {
		return head, err
	}
	var boundary []string
	for commit := range strings.FieldsSeq(listed) {
		if id, isBoundary := strings.CutPrefix(commit, "-"); isBoundary {
			boundary = append(boundary, id)
		}
	}
	if len(boundary) == 0 {
		return r.EmptyTree(ctx)
	}
	// After a merge from the main branch, the later boundary leaves that branch's own commits out.
	latest, err := r.store().run(ctx, append([]string{"merge-base", "--independent"}, boundary...)...)
	first, _, _ := strings.Cut(latest, "\n")
	return first, err
}

// DiffID is the same for two ranges that make the same change to the same files, and "" for one that changes nothing.
func (r *Repo) DiffID(ctx context.Context, from, to string) (string, error) {
	raw, err := r.store().diff(ctx, "-z", "--raw", "--no-abbrev", from, to)
	if raw == "" {
		return "", err
	}
	return digest.Of([]byte(raw)).String(), err
}
