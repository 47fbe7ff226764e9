package workspace

import (
	"encoding/xml"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tau-run/tau-run/internal/base/lazy"
	"github.com/tau-run/tau-run/pkg/runner/confine"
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

// dropOwnPackages takes the project's own packages out of the caches that know them only by name and version, or by a manifest's time.
// wereInstalled is set if a later command would have looked for them there.
func (w *Workspace) dropOwnPackages() (wereInstalled bool, err error) {
	builtByUv := func(cache fs.FS) []string { return globs(cache, "sdists-*/path", "sdists-*/editable") }
	if _, err := removeIn(w.dir, w.cacheName("uv"), builtByUv); err != nil {
		return false, err
	}
	return removeIn(w.dir, w.cacheName("maven"), installedByMaven)
}

// cacheName is the path, in the workspace's folder, of what its commands have written to a cache.
func (w *Workspace) cacheName(name string) string {
	dir := filepath.Join(w.Layers, name)
	if w.Isolation != confine.Namespaces {
		at := slices.IndexFunc(confine.Caches, func(c confine.Cache) bool { return c.Name == name })
		dir = filepath.Join(w.Home, confine.Caches[at].InHome)
	}
	return strings.TrimPrefix(dir, w.dir+"/")
}

// installedByMaven lists the versions that `mvn install` has put in a repository. Maven notes each in a list of its artifact's.
func installedByMaven(repository fs.FS) (versions []string) {
	_ = fs.WalkDir(repository, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.Name() != "maven-metadata-local.xml" {
			return nil //nolint:nilerr // What cannot be read cannot be used.
		}
		var listed struct {
			Versions []string `xml:"versioning>versions>version"`
		}
		text, _ := fs.ReadFile(repository, name)
		_ = xml.Unmarshal(text, &listed) // Those of a group and of one version list none.
		for _, version := range listed.Versions {
			versions = append(versions, path.Join(path.Dir(name), version))
		}
		return nil
	})
	return versions
}
