// Package stack puts changes on top of each other, one commit for each, without a checkout.
package stack

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"path"
	"slices"

	"github.com/tau-run/tau-run/internal/base/git"
	"github.com/tau-run/tau-run/pkg/runner/guard"
)

// Change is what the commit Tip has changed since its ancestor Base.
type Change struct {
	Base, Tip string
	Message   string
}

// ErrEmpty says that the stack has all of a change already.
var ErrEmpty = errors.New("the change is there already")

// Conflict is the error for a change that does not go with what is below it.
type Conflict struct {
	Paths []string
	// Tree is the stack with the change, and with markers in those files.
	Tree string
}

func (c *Conflict) Error() string { return "it conflicts in " + guard.Some(c.Paths) }

// Stack is a commit and the changes that have been put on it. It is for one goroutine.
type Stack struct {
	repo    *git.Repo
	objects *git.Objects
	// commits starts with the bottom. The drafts come after them, and edits has their net effect on each path.
	commits []string
	drafts  []git.Draft
	edits   map[string]git.Item
	// thinned has the folders from which the drafts have taken a file.
	thinned map[string]bool
}

// New returns an empty stack on a commit.
func New(repo *git.Repo, objects *git.Objects, bottom string) *Stack {
	return &Stack{repo: repo, objects: objects, commits: []string{bottom}, edits: map[string]git.Item{}, thinned: map[string]bool{}}
}

// Add puts a change on top. After ErrEmpty, a *Conflict or a *Namesake the stack is as it was.
func (s *Stack) Add(ctx context.Context, change Change) error {
	entries, err := s.objects.Changes(change.Base, change.Tip)
	if err != nil {
		return err
	}
	tip, err := s.objects.Commit(change.Tip)
	if err != nil {
		return err
	}
	fits, err := s.fits(entries, change.Base)
	if err == nil && !fits {
		entries, err = s.merge(ctx, change, entries)
	}
	if err == nil && !fits {
		err = s.refuseNamesakes(entries, tip.Tree)
	}
	if err != nil {
		return err
	}
	if len(entries) == 0 {
		return ErrEmpty
	}
	s.drafts = append(s.drafts, git.Draft{Author: tip.Author, Message: change.Message, Entries: entries})
	for _, e := range entries {
		for dir := path.Dir(e.Path); dir != "."; dir = path.Dir(dir) {
			if e.NewMode == git.Absent {
				s.thinned[dir] = true
			} else {
				s.edits[dir] = git.Item{Mode: git.Folder}
			}
		}
		if e.NewMode != git.Absent || s.edits[e.Path].Mode != git.Folder {
			s.edits[e.Path] = e.New()
		}
	}
	return nil
}

// fits reports whether each path is as the change found it, so that there is nothing to merge.
func (s *Stack) fits(entries []git.Entry, base string) (bool, error) {
	top, err := s.objects.Commit(s.commits[len(s.commits)-1])
	if err != nil {
		return false, err
	}
	for _, e := range entries {
		now, isEdited := s.edits[e.Path]
		if !isEdited {
			now, err = s.objects.Lookup(top.Tree, e.Path)
		}
		if err != nil || now != e.Old() || s.hasFileAbove(e.Path) {
			return false, err
		}
		if e.OldMode != git.Absent || !followsItsFolder(e.Path) {
			continue
		}
		if moved, err := s.mayHaveMoved(path.Dir(e.Path), base, top.Tree); moved || err != nil {
			return false, err
		}
	}
	return true, nil
}

func (s *Stack) hasFileAbove(name string) bool {
	for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
		if edit, isEdited := s.edits[dir]; isEdited && edit.Mode != git.Folder {
			return true
		}
	}
	return false
}

// merge returns what git's own merge of the change does to the top. own is what the change itself does.
func (s *Stack) merge(ctx context.Context, change Change, own []git.Entry) ([]git.Entry, error) {
	tip, err := s.Tip(ctx)
	if err != nil {
		return nil, err
	}
	top, err := s.objects.Commit(tip)
	if err != nil {
		return nil, err
	}
	merged, conflicts, err := s.repo.Merge(ctx, top.Tree, change.Base, change.Tip)
	if err != nil {
		return nil, err
	}
	settled := map[string]string{}
	var open []string
	for _, conflict := range conflicts {
		settled[conflict.Path], err = s.keepBoth(ctx, conflict)
		if err != nil {
			return nil, err
		}
		if settled[conflict.Path] == "" {
			open = append(open, conflict.Path)
		}
	}
	if len(open) > 0 {
		return nil, &Conflict{Paths: slices.Sorted(maps.Keys(settled)), Tree: merged}
	}
	entries, err := s.objects.Diff(top.Tree, merged)
	for i, e := range entries {
		entries[i].NewID = cmp.Or(settled[e.Path], e.NewID)
	}
	return leaveInPlace(entries, own), err
}

// Commits writes what has been added, and returns the commit of each change in order.
func (s *Stack) Commits(ctx context.Context) ([]string, error) {
	if len(s.drafts) > 0 {
		written, err := s.repo.WriteSeries(ctx, s.commits[len(s.commits)-1], s.drafts)
		if err != nil {
			return nil, err
		}
		s.commits = append(s.commits, written...)
		s.drafts = nil
		clear(s.edits)
		clear(s.thinned)
	}
	return s.commits[1:], nil
}

// Tip writes what has been added, and returns the top commit.
func (s *Stack) Tip(ctx context.Context) (string, error) {
	_, err := s.Commits(ctx)
	return s.commits[len(s.commits)-1], err
}
