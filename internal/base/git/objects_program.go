package git

import (
	"bytes"
	"context"
	"fmt"
	"strings"
	"time"
)

// programReader reads with the git program, which opens every kind of repository.
type programReader struct {
	ctx  context.Context
	repo *Repo
}

func (p programReader) run(args ...string) ([]byte, error) {
	var out bytes.Buffer
	c := p.repo.shared()
	c.stdout = &out
	// An id must mean the same to both readers.
	c.env = append(c.env, "GIT_NO_REPLACE_OBJECTS=1")
	_, err := c.run(p.ctx, args...)
	return out.Bytes(), err
}

func (p programReader) Commit(id string) (commit Commit, err error) {
	text, err := p.run("cat-file", "commit", id)
	head, message, _ := strings.Cut(string(text), "\n\n")
	commit.Message = message
	for line := range strings.SplitSeq(head, "\n") {
		switch key, value, _ := strings.Cut(line, " "); key {
		case "tree":
			commit.Tree = value
		case "parent":
			commit.Parents = append(commit.Parents, value)
		case "author":
			commit.Author = value
		case "committer":
			var seconds int64
			_, _ = fmt.Sscan(value[strings.LastIndex(value, ">")+1:], &seconds) // Git takes a broken time for 0 too.
			commit.Time = time.Unix(seconds, 0).UTC()
		}
	}
	return commit, err
}

func (p programReader) Tree(id string) (map[string]Item, error) {
	listing, err := p.run("ls-tree", "-z", "--full-tree", id)
	items := map[string]Item{}
	for _, line := range fields(string(listing)) {
		about, name, _ := strings.Cut(line, "\t")
		words := strings.Fields(about)
		items[name] = Item{Mode: words[0], ID: words[2]}
	}
	return items, err
}

func (p programReader) Blob(id string) ([]byte, error) { return p.run("cat-file", "blob", id) }

func (p programReader) MergeBase(a, b string) (string, error) {
	out, err := p.run("merge-base", a, b)
	return strings.TrimSpace(string(out)), err
}
