package git

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/gofrs/flock"

	"github.com/tau-run/tau-run/internal/base/lazy"
	"github.com/tau-run/tau-run/internal/base/problem"
	"github.com/tau-run/tau-run/internal/base/shellword"
)

// signingPatience is how long a signing program has. One that waits for a passphrase or a touch would wait all night.
const signingPatience = 15 * time.Second

var (
	identityLine = lazy.Regexp(`^(.*) <(.*)> \d+`)
	runBranch    = lazy.Regexp(`^refs/(heads|remotes/[^/]+)/(tau|colleague)/`)
)

// Repo is a user's repository. tau-run adds objects and its own branches to it, and nothing else.
type Repo struct {
	// Path is the folder that was named, and Prefix its place in the work tree: "" or "sub/".
	Path, Prefix string
	// Top is the root of the work tree, or "" in a bare repository.
	Top string
	// Dir is the git directory that all of the repository's worktrees share.
	Dir string

	objectFormat        objectFormat
	author, name, email string
	// refs is the branches and tags as they were when it was opened or last fetched, in the form of packed-refs.
	refs string
	// quarantine is where new objects go, or "" for the repository itself.
	quarantine string
	// trees has the tree of each commit that was made here.
	trees sync.Map
	// diffs has what Diff has found between two ids.
	diffs sync.Map
	// ancestries has the pairs of ids for which IsAncestor holds. Each workspace asks again.
	ancestries sync.Map
}

// Open finds the repository that path is in.
func Open(ctx context.Context, path string) (*Repo, error) {
	// Starting git there would blame the program.
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		next := "put it back; if it was a linked worktree: " + shellword.Join("git", "worktree", "add", "--detach", path)
		return nil, problem.New(problem.Broken, "target_unavailable", next, "the folder %s is gone", path)
	}
	r := &Repo{Path: path, name: "tau-run", email: "tau-run@localhost"}
	if err := r.locate(ctx); err != nil {
		return nil, err
	}
	identity, _ := command{dir: path, config: []string{"user.useConfigOnly=true"}}.run(ctx, "var", "GIT_AUTHOR_IDENT")
	if match := identityLine.FindStringSubmatch(identity); match != nil {
		r.author = match[1]
		r.name = match[1]
		r.email = match[2]
	}
	return r, r.readRefs(ctx)
}

func (r *Repo) locate(ctx context.Context) error {
	question := []string{"rev-parse", "--path-format=absolute", "--git-common-dir", "--show-object-format", "--is-inside-work-tree", "--show-prefix"}
	out, err := r.user().run(ctx, append(question, "--show-toplevel")...)
	// A bare repository has no top.
	if Refused(err) {
		out, err = r.user().run(ctx, question...)
	}
	if err != nil {
		return err
	}
	lines := append(strings.Split(out, "\n"), "")
	r.Dir = lines[0]
	r.objectFormat = objectFormat(lines[1])
	r.Prefix = lines[3]
	if lines[2] == "true" {
		r.Top = lines[4]
	}
	return nil
}

func (r *Repo) readRefs(ctx context.Context) error {
	refs, err := r.shared().run(ctx, "for-each-ref", "--format=%(objectname) %(refname)", "refs/heads", "refs/remotes", "refs/tags")
	if refs != "" {
		r.refs = refs + "\n"
	}
	return err
}

// user runs git as the user would, in their checkout.
func (r *Repo) user() command { return command{dir: r.Path} }

// store runs git on the objects and refs alone, with those in quarantine.
func (r *Repo) store() command {
	c := r.shared()
	if r.quarantine != "" {
		c.config = []string{"core.fsync=none"}
		c.env = append(c.env, "GIT_OBJECT_DIRECTORY="+r.quarantine)
	}
	return c
}

// shared runs git on what the user's repository itself has. What it writes is synced, because the journal will name it.
func (r *Repo) shared() command {
	return command{
		dir:    r.Dir,
		config: []string{"core.fsync=loose-object,reference"},
		env: []string{
			"GIT_DIR=" + r.Dir,
			"GIT_AUTHOR_NAME=" + r.name,
			"GIT_AUTHOR_EMAIL=" + r.email,
			"GIT_COMMITTER_NAME=" + r.name,
			"GIT_COMMITTER_EMAIL=" + r.email,
		},
	}
}

// Fetch fetches from the default remote. lockPath keeps runs from colliding on its refs.
func (r *Repo) Fetch(ctx context.Context, lockPath string) error {
	ctx, cancel := context.WithTimeout(ctx, timeLimit)
	defer cancel()
	lock := flock.New(lockPath)
	if _, err := lock.TryLockContext(ctx, 20*time.Millisecond); err != nil {
		return err
	}
	defer lock.Close()
	if _, err := r.user().run(ctx, "fetch", "--quiet", "--no-write-fetch-head", "--no-recurse-submodules"); err != nil {
		return err
	}
	return r.readRefs(ctx)
}

// Resolve returns the commit that ref names in the user's checkout.
func (r *Repo) Resolve(ctx context.Context, ref string) (string, error) {
	return r.user().run(ctx, "rev-parse", "--verify", "--end-of-options", ref+"^{commit}")
}

// Dirty lists the paths, from Top, that differ from HEAD in the user's checkout.
func (r *Repo) Dirty(ctx context.Context) ([]string, error) {
	if r.Top == "" {
		return nil, nil
	}
	out, err := r.user().run(ctx, "status", "--porcelain", "-z", "--untracked-files=all", "--no-renames")
	paths := fields(out)
	for i, entry := range paths {
		paths[i] = strings.TrimSuffix(entry[3:], "/")
	}
	return paths, err
}

// Relative is a path from Top as seen from Path.
func (r *Repo) Relative(path string) string {
	relative, _ := filepath.Rel("/"+r.Prefix, "/"+path)
	return relative
}

// Author is the name that git gives the user's commits, or "".
func (r *Repo) Author() string { return r.author }

// Commit makes a commit of tree, on no branch. parent may be "".
func (r *Repo) Commit(ctx context.Context, tree, parent, message string) (string, error) {
	return r.commit(ctx, "--no-gpg-sign", tree, parent, message)
}

// SignedCommit is Commit with the user's signature. It fails rather than ask for a passphrase.
func (r *Repo) SignedCommit(ctx context.Context, tree, parent, message string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, signingPatience)
	defer cancel()
	return r.commit(ctx, "--gpg-sign", tree, parent, message)
}

func (r *Repo) commit(ctx context.Context, signing, tree, parent, message string) (string, error) {
	c := r.store()
	c.stdin = strings.ReplaceAll(message, "\x00", "")
	c.env = append(c.env, "SSH_ASKPASS_REQUIRE=never", "GPG_TTY=", "DISPLAY=", "WAYLAND_DISPLAY=")
	args := []string{"commit-tree", signing, tree}
	if parent != "" {
		args = append(args, "-p", parent)
	}
	commit, err := c.run(ctx, args...)
	if err == nil {
		r.trees.Store(commit, tree)
	}
	return commit, err
}

// TreeOf returns a commit's tree.
func (r *Repo) TreeOf(ctx context.Context, commit string) (string, error) {
	if tree, known := r.trees.Load(commit); known {
		return tree.(string), nil
	}
	return r.store().run(ctx, "rev-parse", "--verify", commit+"^{tree}")
}

// MergeBase returns the last commit that two have in common.
func (r *Repo) MergeBase(ctx context.Context, a, b string) (string, error) {
	return r.store().run(ctx, "merge-base", a, b)
}

// IsAncestor reports whether a commit is in the history of another. It is false if either is unknown.
func (r *Repo) IsAncestor(ctx context.Context, ancestor, commit string) bool {
	pair := [2]string{ancestor, commit}
	if _, isKnown := r.ancestries.Load(pair); isKnown {
		return true
	}
	_, err := r.store().run(ctx, "merge-base", "--is-ancestor", ancestor, commit)
	if err == nil && areIDs(ancestor, commit) {
		r.ancestries.Store(pair, true)
	}
	return err == nil
}

// Subject returns the first line of a commit's message.
func (r *Repo) Subject(ctx context.Context, commit string) (string, error) {
	return r.store().run(ctx, "log", "-1", "--no-show-signature", "--format=%s", commit, "--")
}

// Branch returns the commit of a branch, or "".
func (r *Repo) Branch(ctx context.Context, name string) (string, error) {
	out, err := r.store().run(ctx, "for-each-ref", "--format=%(refname) %(objectname)", "refs/heads/"+name)
	if commit, found := strings.CutPrefix(out, "refs/heads/"+name+" "); found {
		return commit, err
	}
	return "", err
}

// IsMerged reports whether a branch or tag other than a run's own has the commit.
func (r *Repo) IsMerged(ctx context.Context, commit string) (bool, error) {
	holders, err := r.store().run(ctx, "for-each-ref", "--format=%(refname)", "--contains", commit, "refs/heads", "refs/remotes", "refs/tags")
	return slices.ContainsFunc(strings.Fields(holders), func(ref string) bool { return !runBranch.MatchString(ref) }), err
}

// MoveBranch points a branch at commit, if it is absent or at one of ours, and not checked out.
func (r *Repo) MoveBranch(ctx context.Context, name, commit string, ours []string) error {
	// With no earlier commit of ours the branch is most likely new, and git makes it only if so.
	if len(ours) == 1 && r.setBranch(ctx, name, commit, "") == nil {
		return nil
	}
	at, err := r.Branch(ctx, name)
	if err != nil || at == commit {
		return err
	}
	if at != "" && !slices.Contains(ours, at) {
		return problem.New(problem.NotReady, "branch_moved", fmt.Sprintf("git branch -m %s my-work, then resume the run", name),
			"the branch %s has a commit that the run did not make", name)
	}
	if at != "" {
		checkout, err := r.checkoutOf(ctx, name)
		if err != nil {
			return err
		}
		if checkout != "" {
			return problem.New(problem.NotReady, "branch_checked_out", "git switch --detach, then resume the run",
				"the branch %s is checked out, and moving it would change that checkout", name)
		}
	}
	return r.setBranch(ctx, name, commit, at)
}

func (r *Repo) setBranch(ctx context.Context, name, commit, from string) error {
	return r.updateRef(ctx, "-m", "tau-run", "refs/heads/"+name, commit, from)
}

// updateRef lets git finish if tau-run is killed. A signal just after git has made its lock file would leave that in the run's way.
func (r *Repo) updateRef(ctx context.Context, args ...string) error {
	c := r.shared()
	c.finishes = true
	_, err := c.run(ctx, append([]string{"update-ref"}, args...)...)
	return err
}
