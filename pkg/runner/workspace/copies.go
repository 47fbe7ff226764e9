package workspace

import (
	"io/fs"
	"path/filepath"

	"github.com/tau-run/tau-run/internal/base/lazy"
)

// An installer may copy a package that lies in the project. The copy would go on answering for code that a change has edited.
var (
	nodePathDependency = lazy.Regexp(`"file:`)
	// lockedNodeCopy also finds a path without "file:", and a workspace's package that pnpm injects.
	lockedNodeCopy = lazy.Regexp(`[ @](file:|\.\.?/)`)
)

// copiesNodePackage reports whether the manifests have a dependency that npm, pnpm or Yarn may copy from the project.
func copiesNodePackage(tree string, manifests []string) bool {
	return len(inManifests(tree, manifests, "package.json", nodePathDependency)) > 0 ||
		len(inManifests(tree, manifests, "pnpm-lock.yaml", lockedNodeCopy)) > 0 ||
		len(inManifests(tree, manifests, "yarn.lock", lockedNodeCopy)) > 0
}

// hasPythonCopy reports whether the set-up has installed a copy of a folder, as uv and Poetry do with a path dependency.
// output is what it left in the tree. Poetry keeps its virtual environments in the home.
func (w *Workspace) hasPythonCopy(output []string) bool {
	var installed pythonInstalls
	note := func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Name() == originRecord {
			installed.add(path)
		}
		return nil
	}
	_ = filepath.WalkDir(w.Home, note)
	for _, name := range output {
		_ = filepath.WalkDir(filepath.Join(w.Tree, name), note)
	}
	return len(installed.copied) > 0
}
