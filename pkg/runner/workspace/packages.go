package workspace

import (
	"encoding/xml"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/tau-run/tau-run/internal/base/pom"
	"github.com/tau-run/tau-run/pkg/executor"
	"github.com/tau-run/tau-run/pkg/runner/confine"
)

// The caches of uv and Maven know a package only by its name and version, or by its manifest's time.
// An earlier build of the project that is in one would answer for a change.

// mavenInstalls is the file in which Maven lists the versions of an artifact that `mvn install` has put in a repository.
const mavenInstalls = "maven-metadata-local.xml"

// dropOwnPackages takes the project's own packages out of what the workspace's commands have added to the caches.
// wereInstalled is set if a later command would have looked for them there.
func (w *Workspace) dropOwnPackages() (wereInstalled bool, err error) {
	builtHere := func(cache fs.FS) []string {
		return append(globs(cache, "sdists-*/path", "sdists-*/editable"), wheelsFromFolders(cache)...)
	}
	if _, err := removeIn(w.dir, w.cacheName("uv"), builtHere); err != nil {
		return false, err
	}
	return removeIn(w.dir, w.cacheName("maven"), installedByMaven)
}

// coverOwnPackages hides the builds of the project that are in the user's own caches. Only a view shows those caches.
func (w *Workspace) coverOwnPackages() error {
	if w.Isolation != confine.Namespaces {
		return nil
	}
	if w.snapshot.HasPython {
		if err := w.cover("uv", wheelsFromFolders); err != nil {
			return err
		}
	}
	return w.cover("maven", w.ownArtifacts)
}

// cover puts a whiteout, which an overlay takes for a removed file, over each name that is found in one of the user's caches.
func (w *Workspace) cover(cache string, find func(fs.FS) []string) error {
	for _, name := range find(os.DirFS(w.source.Machine().Caches[cache])) {
		whiteout := filepath.Join(w.Layers, confine.CoverLayer, cache, name)
		if err := os.MkdirAll(filepath.Dir(whiteout), 0o700); err != nil {
			return err
		}
		if err := unix.Mknod(whiteout, unix.S_IFCHR, 0); err != nil && !os.IsExist(err) {
			return &fs.PathError{Op: "mknod", Path: whiteout, Err: err}
		}
	}
	return nil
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

// wheelsFromFolders lists uv's entries for the wheels that it has taken from a folder, as with --find-links. Those of a registry end in .http.
func wheelsFromFolders(cache fs.FS) []string { return globs(cache, "wheels-*/index/*/*/*.rev") }

// ownArtifacts lists the installed versions of the commit's modules, and of those that it has renamed or removed.
func (w *Workspace) ownArtifacts(repository fs.FS) (versions []string) {
	var changed []string
	for _, e := range w.sinceSnapshot {
		changed = append(changed, e.Path)
	}
	for _, module := range slices.Concat(w.snapshot.MavenModules, mavenModules(w.Tree, changed)) {
		versions = append(versions, installedVersions(repository, module)...)
	}
	return versions
}

// mavenModules returns, for each pom among a tree's files, the folder that its module has in a repository.
func mavenModules(tree string, files []string) (modules []string) {
	for _, name := range files {
		if path.Base(name) != "pom.xml" {
			continue
		}
		if text, err := executor.ReadWithin(tree, name, pom.MostBytes); err == nil {
			modules = append(modules, pom.Parse(text).InRepository())
		}
	}
	return modules
}

// installedByMaven lists the installed versions of every artifact in a repository.
func installedByMaven(repository fs.FS) (versions []string) {
	_ = fs.WalkDir(repository, ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Name() == mavenInstalls {
			versions = append(versions, installedVersions(repository, path.Dir(name))...)
		}
		return nil
	})
	return versions
}

// installedVersions lists the folders, in that of an artifact, that `mvn install` has filled.
func installedVersions(repository fs.FS, artifact string) (versions []string) {
	var listed struct {
		Versions []string `xml:"versioning>versions>version"`
	}
	text, _ := fs.ReadFile(repository, path.Join(artifact, mavenInstalls))
	_ = xml.Unmarshal(text, &listed) // Those of a group and of one version list none.
	for _, version := range listed.Versions {
		versions = append(versions, path.Join(artifact, version))
	}
	return versions
}
