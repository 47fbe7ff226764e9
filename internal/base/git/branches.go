package git

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/tau-run/tau-run/internal/base/problem"
)

// ErrMoved says that a branch is no longer where it was expected.
var ErrMoved = errors.New("the branch has moved")

// Tips returns the commit of each branch, as it was when the repository was opened.
func (r *Repo) Tips() map[string]string {
	branches := map[string]string{}
	for line := range strings.Lines(r.refs) {
		commit, ref, _ := strings.Cut(strings.TrimSpace(line), " ")
		if name, isBranch := strings.CutPrefix(ref, "refs/heads/"); isBranch {
			branches[name] = commit
		}
	}
	return branches
}

// BranchOf returns the local branch that a ref such as HEAD or origin/main stands for, or "".
func (r *Repo) BranchOf(ctx context.Context, ref string) string {
	full, _ := r.user().run(ctx, "rev-parse", "--verify", "--symbolic-full-name", "--end-of-options", ref) // A commit's id has no name.
	if remote, isRemote := strings.CutPrefix(full, "refs/remotes/"); isRemote {
		_, name, _ := strings.Cut(remote, "/")
		full = "refs/heads/" + name
	}
	name, isBranch := strings.CutPrefix(full, "refs/heads/")
	if !isBranch {
		return ""
	}
	return name
}

// checkoutOf returns the work tree in which a branch is checked out, or "".
func (r *Repo) checkoutOf(ctx context.Context, branch string) (string, error) {
	listing, err := r.user().run(ctx, "worktree", "list", "--porcelain", "-z")
	dir := ""
	for _, line := range fields(listing) {
		if path, isPath := strings.CutPrefix(line, "worktree "); isPath {
			dir = path
		} else if line == "branch refs/heads/"+branch {
			return dir, err
		}
	}
	return "", err
}

// isBeingRewritten reports whether a rebase or a bisection has left a branch, and will come back to it.
func (r *Repo) isBeingRewritten(branch string) bool {
	worktrees, _ := os.ReadDir(filepath.Join(r.Dir, "worktrees")) // Most repositories have none.
	dirs := []string{r.Dir}
	for _, entry := range worktrees {
		dirs = append(dirs, filepath.Join(r.Dir, "worktrees", entry.Name()))
	}
	for _, dir := range dirs {
		for _, name := range []string{"rebase-merge/head-name", "rebase-apply/head-name", "BISECT_START"} {
			text, _ := os.ReadFile(filepath.Join(dir, name))
			if strings.TrimPrefix(strings.TrimSpace(string(text)), "refs/heads/") == branch {
				return true
			}
		}
	}
	return false
}

// Advance moves a branch from one commit to a descendant of it, or returns ErrMoved. Where the branch is checked out
// the files follow, and git refuses rather than overwrite an edit.
func (r *Repo) Advance(ctx context.Context, branch, from, to string) error {
	checkout, err := r.checkoutOf(ctx, branch)
	if err != nil {
		return err
	}
	if r.isBeingRewritten(branch) {
		return problem.New(
			problem.NotReady,
			"checkout_in_the_way",
			"finish or abort that, then land again",
			"%s is amid a rebase or a bisection",
			branch,
		)
	}
	hasMoved := func() bool {
		at, err := r.Branch(context.WithoutCancel(ctx), branch)
		return err == nil && at != from
	}
	if hasMoved() {
		return ErrMoved
	}
	c := r.shared()
	args := []string{"update-ref", "-m", "tau-run land", "refs/heads/" + branch, to, from}
	if checkout != "" {
		// Options from the settings, such as --squash or --no-ff, would make a commit that nobody has graded.
		c = command{dir: checkout, env: []string{"GIT_REFLOG_ACTION=tau-run land"}, config: []string{"branch." + branch + ".mergeOptions="}}
		args = []string{"merge", "--ff-only", "--quiet", "--no-autostash", "--no-overwrite-ignore", to}
	}
	c.finishes = true
	_, err = c.run(context.WithoutCancel(ctx), args...)
	if err != nil && hasMoved() {
		return ErrMoved
	}
	return err
}

// DeleteBranch removes a branch if it is still at commit. It leaves one that is checked out.
func (r *Repo) DeleteBranch(ctx context.Context, name, commit string) error {
	checkout, err := r.checkoutOf(ctx, name)
	if err != nil {
		return err
	}
	if checkout != "" {
		return fmt.Errorf("it is checked out in %s", checkout)
	}
	return r.updateRef(ctx, "-d", "refs/heads/"+name, commit)
}

// RemoteTips returns the commits of the remotes' branches of that name, as they were when the repository was opened.
func (r *Repo) RemoteTips(branch string) (commits []string) {
	for line := range strings.Lines(r.refs) {
		commit, ref, _ := strings.Cut(strings.TrimSpace(line), " ")
		remote, isRemote := strings.CutPrefix(ref, "refs/remotes/")
		if _, name, _ := strings.Cut(remote, "/"); isRemote && name == branch {
			commits = append(commits, commit)
		}
	}
	return commits
}

// Between lists the latest commits that tip has and base lacks.
func (r *Repo) Between(ctx context.Context, base, tip string, most int) ([]string, error) {
	if base == tip {
		return nil, nil
	}
	out, err := r.store().run(ctx, "rev-list", fmt.Sprint("--max-count=", most), tip, "^"+base, "--")
	return strings.Fields(out), err
}
