package runner

import (
	"context"
	"slices"
	"sync"

	"github.com/tau-run/tau-run/internal/base/git"
)

// Batch is what the runs that one command starts have in common. The zero value is ready, and safe for concurrent use.
type Batch struct {
	mu    sync.Mutex
	dirty map[string][]string
}

// dirtyFiles looks at a checkout once for the whole batch, as that reads every folder of it. b may be nil.
func (b *Batch) dirtyFiles(ctx context.Context, repo *git.Repo, commit string) ([]string, error) {
	if b == nil {
		return editsOf(ctx, repo, commit)
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	key := commit + repo.Top
	if files, known := b.dirty[key]; known {
		return slices.Clone(files), nil
	}
	files, err := editsOf(ctx, repo, commit)
	if err != nil {
		return nil, err
	}
	if b.dirty == nil {
		b.dirty = map[string][]string{}
	}
	b.dirty[key] = files
	return slices.Clone(files), nil
}

// editsOf lists the files that differ from a commit in the user's checkout, if that is the commit which is checked out.
func editsOf(ctx context.Context, repo *git.Repo, commit string) ([]string, error) {
	if head, _ := repo.Resolve(ctx, "HEAD"); head != commit {
		return nil, nil
	}
	return repo.Dirty(ctx)
}
