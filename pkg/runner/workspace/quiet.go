package workspace

import (
	"path/filepath"
	"slices"
)

// quietFolders returns the folders, as "" or "sub/", in which no entry and no file has been touched since the slot was put back.
// Their subfolders may have been. Without a watch it returns nil, as finding out would cost as much as git's own look.
func (s *slot) quietFolders() map[string]bool {
	watch := s.currentWatch()
	if watch == nil {
		return nil
	}
	quiet := map[string]bool{}
	mayHaveChanged := func(n *node) bool { return !n.IsFolder && !watch.vouchesFor(n) }
	var visit func(name string, folder *node)
	visit = func(name string, folder *node) {
		stat, err := placeOf(filepath.Join(s.dir, treeName, name)).stat()
		// A link in a folder's place may lead to the very files that were in it.
		if err != nil || !isFolder(&stat) {
			return
		}
		quiet[name] = folder.matches(&stat) && !slices.ContainsFunc(folder.Children, mayHaveChanged)
		for _, child := range folder.Children {
			if child.IsFolder {
				visit(name+child.Name+"/", child)
			}
		}
	}
	for _, part := range s.manifest.Root.Children {
		if part.Name == treeName {
			visit("", part)
		}
	}
	return quiet
}

// quietTrees returns the folders, as "." or "sub", that are quiet together with all the folders in them.
func (s *slot) quietTrees() map[string]bool {
	folders := s.quietFolders()
	trees := map[string]bool{}
	for name := range folders {
		trees[filepath.Clean(name)] = true
	}
	for name, isQuiet := range folders {
		for dir := filepath.Clean(name); !isQuiet && trees[dir]; dir = filepath.Dir(dir) {
			delete(trees, dir)
		}
	}
	return trees
}
