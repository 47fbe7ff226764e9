package git

import (
	"context"

	lru "github.com/hashicorp/golang-lru/v2"
)

const mostMentionsKept = 256

type mentionQuery struct{ repository, commit, pattern string }

// mentions spares each row of a batch a search of every file. A commit never changes, so neither does the answer.
var mentions, _ = lru.New[mentionQuery, bool](mostMentionsKept)

// Mentions reports whether any text file of a commit, which is named by its id, matches an extended regular expression.
func (r *Repo) Mentions(ctx context.Context, commit, pattern string) (bool, error) {
	query := mentionQuery{r.Dir, commit, pattern}
	if found, known := mentions.Get(query); known {
		return found, nil
	}
	_, err := r.store().run(ctx, "grep", "--quiet", "-I", "--extended-regexp", "-e", pattern, commit, "--")
	if err != nil && !answeredNo(err) {
		return false, err
	}
	found := err == nil
	mentions.Add(query, found)
	return found, nil
}
