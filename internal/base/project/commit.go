package project

import (
	"context"

	"github.com/tau-run/tau-run/internal/base/git"
)

// InCommit reads a project as a commit has it, from the folder at which the repository was opened.
func InCommit(ctx context.Context, repo *git.Repo, commit string) (Files, error) {
	paths, err := repo.Files(ctx, commit)
	present := map[string]bool{}
	for _, path := range paths {
		present[path] = true
	}
	return func(name string) (string, bool) {
		if !present[repo.Prefix+name] {
			return "", false
		}
		content, err := repo.Blob(ctx, commit+":"+repo.Prefix+name)
		return content, err == nil
	}, err
}
