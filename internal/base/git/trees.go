package git

import (
	"cmp"
	"path"
	"slices"
	"strings"
)

// Old is what the path was.
func (e Entry) Old() Item { return itemOf(e.OldMode, e.OldID) }

// New is what the path has become.
func (e Entry) New() Item { return itemOf(e.NewMode, e.NewID) }

func itemOf(mode, id string) Item {
	if mode == Absent {
		return Item{}
	}
	return Item{Mode: mode, ID: id}
}

// Lookup returns what a tree has at a path. If a file is in the place of one of the path's folders, it returns that file.
func (o *Objects) Lookup(tree, path string) (Item, error) {
	item := Item{Mode: Folder, ID: tree}
	for name := range strings.SplitSeq(path, "/") {
		if item.Mode != Folder {
			break
		}
		items, err := o.Tree(item.ID)
		if err != nil {
			return Item{}, err
		}
		item = items[name]
	}
	return item, nil
}

// Changes lists what differs between two commits.
func (o *Objects) Changes(from, to string) ([]Entry, error) {
	before, err := o.Commit(from)
	if err != nil {
		return nil, err
	}
	after, err := o.Commit(to)
	if err != nil {
		return nil, err
	}
	return o.Diff(before.Tree, after.Tree)
}

// Diff lists what differs between two trees, by path. It reads only the folders that differ.
func (o *Objects) Diff(from, to string) ([]Entry, error) {
	entries, err := o.diff(nil, "", Item{Mode: Folder, ID: from}, Item{Mode: Folder, ID: to})
	slices.SortFunc(entries, func(a, b Entry) int { return cmp.Compare(a.Path, b.Path) })
	return entries, err
}

func (o *Objects) diff(entries []Entry, name string, old, now Item) ([]Entry, error) {
	if old == now {
		return entries, nil
	}
	oldFile, oldItems, err := o.open(old)
	if err != nil {
		return nil, err
	}
	newFile, newItems, err := o.open(now)
	if err != nil {
		return nil, err
	}
	if oldFile != newFile {
		entries = append(entries, Entry{
			Path:    name,
			OldMode: cmp.Or(oldFile.Mode, Absent),
			OldID:   oldFile.ID,
			NewMode: cmp.Or(newFile.Mode, Absent),
			NewID:   newFile.ID,
		})
	}
	for child, was := range oldItems {
		if is := newItems[child]; is != was && err == nil {
			entries, err = o.diff(entries, path.Join(name, child), was, is)
		}
	}
	for child, is := range newItems {
		if _, existed := oldItems[child]; !existed && err == nil {
			entries, err = o.diff(entries, path.Join(name, child), Item{}, is)
		}
	}
	return entries, err
}

// open returns either the item itself or, for a folder, what is in it.
func (o *Objects) open(item Item) (Item, map[string]Item, error) {
	if item.Mode != Folder {
		return item, nil, nil
	}
	items, err := o.Tree(item.ID)
	return Item{}, items, err
}
