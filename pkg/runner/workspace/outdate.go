package workspace

import (
	"os"
	"path"
	"slices"
	"time"

	"github.com/tau-run/tau-run/internal/base/environ"
	"github.com/tau-run/tau-run/internal/base/git"
	"github.com/tau-run/tau-run/internal/base/lazy"
)

// outdateBuilds keeps what was built for the base from answering for a change that its tool would not notice.
func (w *Workspace) outdateBuilds() {
	// uv takes a package's build from its cache until one of these files is newer.
	w.renew(w.Named([]string{"pyproject.toml", "setup.py", "setup.cfg"}))
	w.renew(w.rustToBuildAgain())
}

// rustToBuildAgain lists the files that Cargo must take for edited. It knows what a build script or a macro reads only if told.
func (w *Workspace) rustToBuildAgain() (files []string) {
	manifests := w.Named([]string{"Cargo.toml"})
	if len(manifests) == 0 {
		return nil
	}
	isForeign := func(e git.Entry) bool { return path.Ext(e.Path) != ".rs" && path.Ext(e.Path) != ".md" }
	if slices.ContainsFunc(w.sinceSnapshot, isForeign) {
		for _, file := range w.slot.index.Tracked() {
			if path.Ext(file.Path) == ".rs" {
				files = append(files, file.Path)
			}
		}
		return files
	}
	isPackage := setOf(manifests)
	for _, e := range w.sinceSnapshot {
		dir := path.Dir(e.Path)
		for dir != "." && !isPackage[path.Join(dir, "Cargo.toml")] {
			dir = path.Dir(dir)
		}
		files = append(files, path.Join(dir, "build.rs"))
	}
	return files
}

var includableByC = lazy.Regexp(`\.(c|cc|cpp|cxx|h|hh|hpp|hxx|inc|inl|def|a|o)$`)

// OutdateCgo has Go compile C again if the commit edits some. Its cache goes only by the files in a package's own folder, and by the flags.
func (w *Workspace) OutdateCgo(env []string) []string {
	isC := func(e git.Entry) bool { return includableByC.MatchString(e.Path) }
	if !slices.ContainsFunc(w.sinceSnapshot, isC) {
		return env
	}
	return environ.Prepend(env, "CGO_CPPFLAGS", " ", "-DTAU_COMMIT_"+w.commit)
}

// renew makes files of the tree as new as a fresh clone's.
func (w *Workspace) renew(names []string) {
	root, err := os.OpenRoot(w.Tree)
	if err != nil {
		return
	}
	defer root.Close()
	now := time.Now()
	for _, name := range names {
		_ = root.Chtimes(name, now, now) // The commit may have removed it.
	}
}
