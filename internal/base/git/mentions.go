package git

import (
	"context"
	"strings"
	"sync"

	lru "github.com/hashicorp/golang-lru/v2"
)

const mostMentionsKept = 256

type mentionQuery struct{ repository, commit, pattern, files string }

// mention is the answer to a query. It is locked during the search, so that rows which start together share that.
type mention struct {
	sync.Mutex
	isKnown, found bool
}

// mentions spares each row of a batch a search of every file. A commit never changes, so neither does the answer.
var mentions, _ = lru.New[mentionQuery, *mention](mostMentionsKept)

// Mentions reports whether any text file of a commit, which is named by its id, matches an extended regular expression.
// Pathspecs, if there are any, narrow the search.
func (r *Repo) Mentions(ctx context.Context, commit, pattern string, pathspecs ...string) (bool, error) {
	answer := &mention{}
	if earlier, wasAsked, _ := mentions.PeekOrAdd(mentionQuery{r.Dir, commit, pattern, strings.Join(pathspecs, "\x00")}, answer); wasAsked {
		answer = earlier
	}
	answer.Lock()
	defer answer.Unlock()
	if answer.isKnown {
		return answer.found, nil
	}
	search := []string{"grep", "--quiet", "-I", "--extended-regexp", "-e", pattern, commit, "--"}
	_, err := r.store().run(ctx, append(search, pathspecs...)...)
	if err != nil && !answeredNo(err) {
		return false, err
	}
	answer.isKnown = true
	answer.found = err == nil
	return answer.found, nil
}
