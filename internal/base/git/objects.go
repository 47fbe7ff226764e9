package git

import (
	"context"
	"time"
)

// Folder is the mode of a tree in a tree.
const Folder = "040000"

// Commit is a commit as it is stored.
type Commit struct {
	Tree    string
	Parents []string
	// Author is in git's own form: a name, an address in angle brackets, seconds and a zone.
	Author  string
	Time    time.Time
	Message string
}

// Item is what a tree has under one name. The zero value is nothing.
type Item struct{ Mode, ID string }

// Reader reads a repository's objects by their whole ids.
type Reader interface {
	Commit(id string) (Commit, error)
	Tree(id string) (map[string]Item, error)
	Blob(id string) ([]byte, error)
	MergeBase(a, b string) (string, error)
}

// Objects is a Reader that reads in this process where it can, and through the git program where it cannot. It is for one goroutine.
type Objects struct {
	library *libraryReader
	program Reader
	commits map[string]Commit
	trees   map[string]map[string]Item
}

// Objects opens the objects that the user's repository itself has.
func (r *Repo) Objects(ctx context.Context) *Objects {
	return &Objects{
		library: newLibraryReader(r.Dir),
		program: programReader{ctx, r},
		commits: map[string]Commit{},
		trees:   map[string]map[string]Item{},
	}
}

// Close releases the packs that are open.
func (o *Objects) Close() { o.library.close() }

// either asks the program whenever the library fails, as it does with SHA-256 and with the objects that a partial clone lacks.
func either[T any](o *Objects, read func(Reader) (T, error)) (T, error) {
	if value, err := read(o.library); err == nil {
		return value, nil
	}
	return read(o.program)
}

func remembered[T any](o *Objects, known map[string]T, id string, read func(Reader, string) (T, error)) (T, error) {
	if value, isKnown := known[id]; isKnown {
		return value, nil
	}
	value, err := either(o, func(r Reader) (T, error) { return read(r, id) })
	if err == nil {
		known[id] = value
	}
	return value, err
}

// Commit implements Reader.
func (o *Objects) Commit(id string) (Commit, error) {
	return remembered(o, o.commits, id, Reader.Commit)
}

// Tree implements Reader. The map must not be changed.
func (o *Objects) Tree(id string) (map[string]Item, error) {
	return remembered(o, o.trees, id, Reader.Tree)
}

// Blob implements Reader.
func (o *Objects) Blob(id string) ([]byte, error) {
	return either(o, func(r Reader) ([]byte, error) { return r.Blob(id) })
}

// MergeBase implements Reader.
func (o *Objects) MergeBase(a, b string) (string, error) {
	return either(o, func(r Reader) (string, error) { return r.MergeBase(a, b) })
}
