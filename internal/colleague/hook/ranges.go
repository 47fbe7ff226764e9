package hook

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/tau-run/tau-run/internal/base/durable"
	"github.com/tau-run/tau-run/internal/base/git"
)

// Range is one change to review. Base is a commit that Head follows, or the empty tree.
type Range struct {
	Name, Base, Head string
	// Drops is set when a forced push also takes commits away.
	Drops bool
}

// Ranges says what git is about to do, or has just done. remote and input are pre-push's.
func Ranges(ctx context.Context, repo *git.Repo, name, remote string, input io.Reader) ([]Range, error) {
	switch name {
	case PrePush:
		return pushed(ctx, repo, remote, input)
	case PreCommit:
		return staged(ctx, repo)
	}
	// A rebase makes commits of changes that have been seen before.
	for _, sign := range []string{"rebase-merge", "rebase-apply"} {
		if path, err := repo.GitPath(ctx, sign); err != nil || durable.Exists(path) {
			return nil, err
		}
	}
	head, err := repo.Resolve(ctx, "HEAD")
	if err != nil {
		return nil, err
	}
	base, err := repo.ResolveOrEmpty(ctx, head+"^")
	return []Range{{fmt.Sprintf("commit %.12s", head), base, head, false}}, err
}

func staged(ctx context.Context, repo *git.Repo) ([]Range, error) {
	// This is the one use of what a hook inherits from git.
	index, err := filepath.Abs(os.Getenv("GIT_INDEX_FILE"))
	if os.Getenv("GIT_INDEX_FILE") == "" {
		index, err = repo.GitPath(ctx, "index")
	}
	if err != nil {
		return nil, err
	}
	head, err := repo.Staged(ctx, index)
	if err != nil {
		return nil, err
	}
	base, err := repo.ResolveOrEmpty(ctx, "HEAD")
	return []Range{{"what is staged", base, head, false}}, err
}

func pushed(ctx context.Context, repo *git.Repo, remote string, input io.Reader) (ranges []Range, err error) {
	// The pre-commit tool keeps git's input to itself, and passes on one range.
	if local := os.Getenv("PRE_COMMIT_LOCAL_BRANCH"); local != "" {
		remote = os.Getenv("PRE_COMMIT_REMOTE_NAME")
		input = strings.NewReader(
			fmt.Sprintln(local, cmp.Or(os.Getenv("PRE_COMMIT_TO_REF"), local), local, cmp.Or(os.Getenv("PRE_COMMIT_FROM_REF"), "0")),
		)
	}
	lines := bufio.NewScanner(input)
	for lines.Scan() {
		// The local name comes first and may hold spaces, as in HEAD@{1 day ago}.
		words := strings.Fields(lines.Text())
		if len(words) < 4 {
			continue
		}
		local := words[len(words)-3]
		name := words[len(words)-2]
		theirs := words[len(words)-1]
		if strings.Trim(local, "0") == "" {
			continue // The ref is being deleted.
		}
		head, err := repo.Resolve(ctx, local)
		if git.Refused(err) {
			continue // It is a tag of something other than a commit.
		} else if err != nil {
			return nil, err
		}
		if strings.Trim(theirs, "0") == "" {
			theirs = ""
		}
		base, err := repo.Unpushed(ctx, head, theirs, remote)
		if err != nil {
			return nil, err
		}
		ranges = append(ranges, Range{strings.TrimPrefix(name, "refs/heads/"), base, head, theirs != "" && base != theirs})
	}
	return ranges, lines.Err()
}
