package workspace

import (
	"errors"
	"io/fs"
	"path/filepath"
	"slices"

	"github.com/tau-run/tau-run/internal/base/durable"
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

// pythonCopiesIn returns the folders of Python packages in which a copy of a folder is installed, as uv and Poetry do with a path dependency.
func pythonCopiesIn(dir string) (found []string) {
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.Name() != originRecord {
			return nil //nolint:nilerr // What cannot be read cannot be imported.
		}
		var installed pythonInstalls
		installed.add(path)
		if len(installed.copied) > 0 {
			found = append(found, filepath.Dir(filepath.Dir(path)))
		}
		return nil
	})
	return found
}

// hasPythonCopy looks at the files and folders that the set-up has left in the tree.
func (w *Workspace) hasPythonCopy(output []string) bool {
	return slices.ContainsFunc(output, func(name string) bool { return len(pythonCopiesIn(filepath.Join(w.Tree, name))) > 0 })
}

// removePythonCopiesFromHome reports whether there were any. Poetry keeps its virtual environments there, and installs nothing twice.
func (w *Workspace) removePythonCopiesFromHome() (found bool, err error) {
	copies := pythonCopiesIn(w.Home)
	for _, packages := range copies {
		doomed := packages
		if environment := filepath.Join(packages, "../../.."); isEnvironment(environment) {
			doomed = environment
		}
		err = errors.Join(err, durable.RemoveAll(doomed))
	}
	return len(copies) > 0, err
}
