package workspace

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/tau-run/tau-run/internal/base/digest"
	"github.com/tau-run/tau-run/internal/base/git"
	"github.com/tau-run/tau-run/internal/base/secret"
	"github.com/tau-run/tau-run/pkg/contract"
	"github.com/tau-run/tau-run/pkg/executor"
	"github.com/tau-run/tau-run/pkg/runner/confine"
)

// includeFile names, in the form of .gitignore, the ignored files that workspaces get.
const includeFile = ".worktreeinclude"

// Target is a repository, and how its workspaces are prepared. It is safe for concurrent use. The zero value is no repository.
type Target struct {
	Repo *git.Repo
	// Origin is the commit that work starts from. It is the only one whose set-up and build are kept.
	Origin      string
	Setup       string
	SetupInputs contract.Patterns
	// Cache is a lasting folder for the repository.
	Cache string

	// Checkout is the path of the user's own files.
	Checkout string
	// Borrowed is the path at which workspaces find the user's git directory, and Objects the folder of new objects.
	Borrowed, Objects string
	Git               git.Settings
	// Secrets has the NAME=value pairs of the included files.
	Secrets []string

	// included has paths from the top of the checkout, and includedState changes whenever one of their files does.
	included      []string
	includedState digest.Sum
}

// OpenTarget prepares for workspaces of a repository. New objects are kept in temp, a private folder, from now on.
func OpenTarget(ctx context.Context, repo *git.Repo, spec contract.Target, origin, cache, temp string) (t *Target, err error) {
	temp = confine.Real(temp)
	t = &Target{
		Repo:        repo,
		Origin:      origin,
		Setup:       string(spec.Setup),
		SetupInputs: spec.SetupInputs,
		Cache:       cache,
		Checkout:    confine.Real(cmp.Or(repo.Top, repo.Dir)),
		Borrowed:    filepath.Join(temp, "borrowed"),
		Objects:     filepath.Join(temp, "objects"),
	}
	if err := repo.Quarantine(t.Objects, t.Borrowed); err != nil {
		return nil, err
	}
	if t.Git, err = repo.Settings(ctx); err != nil {
		return nil, err
	}
	if t.included, err = t.findIncluded(ctx, spec.Include); err != nil {
		return nil, err
	}
	return t, t.readIncluded()
}

// Identity is the same for targets whose workspaces of one commit are the same.
func (t *Target) Identity() string {
	return fmt.Sprintf("%q", []string{t.Repo.Dir, t.Checkout, t.Repo.Prefix, t.Setup, t.Git.Checkout, t.includedState.String()})
}

// Borrowings returns the parts of the user's git directory that a confined command may read.
func (t *Target) Borrowings() (mounts []executor.Mount) {
	for _, name := range git.Borrowable {
		if info, err := os.Stat(filepath.Join(t.Repo.Dir, name)); err == nil && info.IsDir() {
			mounts = append(mounts, executor.Mount{At: filepath.Join(t.Borrowed, name), From: filepath.Join(t.Repo.Dir, name)})
		}
	}
	return mounts
}

func (t *Target) findIncluded(ctx context.Context, patterns contract.Patterns) (included []string, err error) {
	var listed []string
	list := filepath.Join(t.Checkout, includeFile)
	if _, err := os.Stat(list); err == nil {
		if listed, err = t.Repo.Matching(ctx, list); err != nil {
			return nil, err
		}
	}
	if len(patterns) == 0 && len(listed) == 0 {
		return nil, nil
	}
	ignored, err := t.Repo.Ignored(ctx)
	for _, entry := range ignored {
		entry = path.Clean(entry)
		if patterns.Covers(t.Repo.Relative(entry)) {
			included = append(included, entry)
			continue
		}
		for _, name := range listed {
			if confine.Within(entry, path.Clean(name)) {
				included = append(included, path.Clean(name))
			}
		}
		// A folder that is ignored as a whole is searched only for a pattern that names it.
		for _, pattern := range patterns {
			pattern = t.Repo.Prefix + pattern
			if confine.Within(entry, pattern) {
				found, _ := doublestar.Glob(os.DirFS(t.Checkout), pattern, doublestar.WithNoFollow())
				included = append(included, found...)
			}
		}
	}
	slices.Sort(included)
	return slices.Compact(included), err
}

func (t *Target) readIncluded() error {
	const mostSettingsBytes, mostSettingsFiles = 64 << 10, 100
	var state strings.Builder
	for _, name := range t.included {
		var small []string
		err := filepath.WalkDir(t.includedSource(name), func(file string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() {
				return err
			}
			info, err := entry.Info()
			if err != nil {
				return err
			}
			fmt.Fprintln(&state, file, info.Size(), info.ModTime().UnixNano(), info.Mode())
			if info.Mode().IsRegular() && info.Size() <= mostSettingsBytes {
				small = append(small, file)
			}
			return nil
		})
		if err != nil {
			return err
		}
		// A large folder, such as node_modules, is full of words like "token" that are no secrets.
		for i := 0; i < len(small) && len(small) <= mostSettingsFiles; i++ {
			text, _ := os.ReadFile(small[i]) // Copying it will say what is wrong.
			t.Secrets = append(t.Secrets, secret.Settings(string(text))...)
		}
	}
	t.includedState = digest.Of([]byte(state.String()))
	return nil
}

// includedSource follows a link, as a .env often is one.
func (t *Target) includedSource(name string) string {
	return confine.Real(filepath.Join(t.Checkout, name))
}

func (t *Target) copyIncluded(tree string) error {
	root, err := os.OpenRoot(tree)
	if err != nil {
		return err
	}
	defer root.Close()
	for _, name := range t.included {
		if _, err := root.Lstat(name); err == nil {
			continue // The commit has it, or so does a folder that was included.
		}
		if err := root.MkdirAll(path.Dir(name), 0o755); err != nil {
			return err
		}
		if err := copyTree(t.includedSource(name), filepath.Join(tree, name)); err != nil {
			return err
		}
	}
	return nil
}

// CopyFolder copies a folder of the user's checkout to another place, without its ignored files.
func (t *Target) CopyFolder(ctx context.Context, dir, to string, except func(path string) bool) error {
	relative, err := filepath.Rel(t.Checkout, dir)
	if err != nil {
		return err
	}
	files, err := t.Repo.NotIgnoredIn(ctx, relative)
	if err != nil {
		return err
	}
	for _, file := range slices.Compact(files) {
		from := filepath.Join(t.Checkout, file)
		if info, err := os.Lstat(from); err != nil || info.IsDir() || except(from) {
			continue
		}
		copied := filepath.Join(to, strings.TrimPrefix(from, dir))
		if err := os.MkdirAll(filepath.Dir(copied), 0o755); err != nil {
			return err
		}
		if err := copyTree(from, copied); err != nil {
			return err
		}
	}
	return nil
}
