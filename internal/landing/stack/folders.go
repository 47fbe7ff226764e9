package stack

import (
	"path"
	"slices"

	"github.com/tau-run/tau-run/internal/base/git"
	"github.com/tau-run/tau-run/pkg/runner/grade/source"
)

// followsItsFolder reports whether a new file is of no use in a folder that has been renamed.
// Any other may be meant for that very folder, as a note is for the one that collects the unreleased notes.
func followsItsFolder(name string) bool { return source.IsCode(name) || source.IsTestSide(name) }

// mayHaveMoved reports whether a new file's folder may have been renamed since the change's base. Git's merge would have the file follow.
func (s *Stack) mayHaveMoved(dir, base, topTree string) (bool, error) {
	start, err := s.objects.Commit(base)
	if err != nil {
		return false, err
	}
	for ; dir != "."; dir = path.Dir(dir) {
		was, err := s.objects.Lookup(start.Tree, dir)
		if err != nil {
			return false, err
		}
		if was.Mode == git.Folder {
			now, err := s.objects.Lookup(topTree, dir)
			return now.Mode != git.Folder || s.thinned[dir], err
		}
	}
	return false, nil
}

// leaveInPlace takes back the moves that git's merge has made of new files which do not follow their folders.
func leaveInPlace(merged, own []git.Entry) []git.Entry {
	isNew := func(e git.Entry) bool { return e.OldMode == git.Absent }
	isMerged := map[string]bool{}
	for _, e := range merged {
		isMerged[e.Path] = true
	}
	isOwn := map[string]bool{}
	for _, e := range own {
		isOwn[e.Path] = true
	}
	for _, e := range own {
		if !isNew(e) || isMerged[e.Path] || followsItsFolder(e.Path) {
			continue
		}
		isMoved := func(other git.Entry) bool {
			return isNew(other) && !isOwn[other.Path] && other.NewID == e.NewID && path.Base(other.Path) == path.Base(e.Path)
		}
		if i := slices.IndexFunc(merged, isMoved); i >= 0 {
			merged[i].Path = e.Path
		}
	}
	return merged
}
