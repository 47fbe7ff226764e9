package git

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/go-git/go-billy/v5/osfs"
	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/cache"
	"github.com/go-git/go-git/v5/plumbing/object"
	"github.com/go-git/go-git/v5/storage/filesystem"
)

// libraryReader reads with go-git's storage layer. Opening the repository with go-git instead would fail on most extensions.
type libraryReader struct{ storage *filesystem.Storage }

func newLibraryReader(dir string) *libraryReader {
	options := filesystem.Options{KeepDescriptors: true, AlternatesFS: osfs.New("/")}
	return &libraryReader{filesystem.NewStorageWithOptions(osfs.New(dir), cache.NewObjectLRUDefault(), options)}
}

func (l *libraryReader) close() { _ = l.storage.Close() } // Nothing was written.

func (l *libraryReader) find(kind plumbing.ObjectType, id string) (plumbing.EncodedObject, error) {
	if !plumbing.IsHash(id) {
		return nil, plumbing.ErrObjectNotFound
	}
	found, err := l.storage.EncodedObject(kind, plumbing.NewHash(id))
	if !errors.Is(err, plumbing.ErrObjectNotFound) {
		return found, err
	}
	// A pack may have been added since the last look.
	l.storage.Reindex()
	return l.storage.EncodedObject(kind, plumbing.NewHash(id))
}

func (l *libraryReader) commit(id string) (*object.Commit, error) {
	found, err := l.find(plumbing.CommitObject, id)
	if err != nil {
		return nil, err
	}
	return object.DecodeCommit(l.storage, found)
}

func (l *libraryReader) Commit(id string) (Commit, error) {
	c, err := l.commit(id)
	if err != nil {
		return Commit{}, err
	}
	var author strings.Builder
	err = c.Author.Encode(&author)
	commit := Commit{Tree: c.TreeHash.String(), Author: author.String(), Time: c.Committer.When.UTC(), Message: c.Message}
	for _, parent := range c.ParentHashes {
		commit.Parents = append(commit.Parents, parent.String())
	}
	return commit, err
}

func (l *libraryReader) Tree(id string) (map[string]Item, error) {
	found, err := l.find(plumbing.TreeObject, id)
	if err != nil {
		return nil, err
	}
	tree, err := object.DecodeTree(l.storage, found)
	if err != nil {
		return nil, err
	}
	items := make(map[string]Item, len(tree.Entries))
	for _, entry := range tree.Entries {
		items[entry.Name] = Item{Mode: fmt.Sprintf("%06o", uint32(entry.Mode)), ID: entry.Hash.String()}
	}
	return items, nil
}

func (l *libraryReader) Blob(id string) ([]byte, error) {
	found, err := l.find(plumbing.BlobObject, id)
	if err != nil {
		return nil, err
	}
	content, err := found.Reader()
	if err != nil {
		return nil, err
	}
	defer content.Close()
	return io.ReadAll(content)
}

func (l *libraryReader) MergeBase(a, b string) (string, error) {
	first, err := l.commit(a)
	if err != nil {
		return "", err
	}
	second, err := l.commit(b)
	if err != nil {
		return "", err
	}
	bases, err := first.MergeBase(second)
	if err != nil {
		return "", err
	}
	if len(bases) == 0 {
		return "", plumbing.ErrObjectNotFound
	}
	return bases[0].Hash.String(), nil
}
