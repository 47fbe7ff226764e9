package workspace

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/BurntSushi/toml"

	"github.com/tau-run/tau-run/internal/base/durable"
	"github.com/tau-run/tau-run/internal/base/git"
	"github.com/tau-run/tau-run/pkg/runner/confine"
)

// cargoTargets lists the folders in which Cargo has built. What it builds names the tree's path, so that must stay the same.
func (w *Workspace) cargoTargets() (targets []string) {
	if w.Isolation != confine.Namespaces {
		return nil
	}
	for _, manifest := range w.Named([]string{"Cargo.toml"}) {
		target := path.Join(path.Dir(manifest), "target")
		isInTree := confine.Within(confine.Real(w.Tree), confine.Real(filepath.Join(w.Tree, target)))
		if isInTree && durable.Exists(filepath.Join(w.Tree, target, "CACHEDIR.TAG")) {
			targets = append(targets, target)
		}
	}
	return targets
}

// removeCargoPrograms removes the programs and libraries that a target has by their plain names. Cargo puts back those that it still builds.
func (w *Workspace) removeCargoPrograms(target string) error {
	_, err := removeIn(w.Tree, target, func(files fs.FS) []string {
		var names []string
		for _, profile := range cargoProfiles(files) {
			names = append(names, globs(files, profile+"/*", profile+"/examples/*")...)
		}
		return slices.DeleteFunc(names, func(name string) bool {
			info, err := fs.Lstat(files, name)
			return err != nil || info.IsDir() || strings.HasPrefix(path.Base(name), ".")
		})
	})
	return err
}

// cargoProfiles lists folders such as debug and x86_64-unknown-linux-gnu/release.
func cargoProfiles(target fs.FS) (profiles []string) {
	for _, lock := range globs(target, "*/.cargo-lock", "*/*/.cargo-lock") {
		profiles = append(profiles, path.Dir(lock))
	}
	return profiles
}

// outdateCrates removes what Cargo might wrongly take for current. It knows what a build script or a macro reads only if told,
// and runs a script again in the folder that has its old output. Dependencies stay built.
func (w *Workspace) outdateCrates() (err error) {
	targets := w.cargoTargets()
	if len(targets) == 0 || len(w.sinceSnapshot) == 0 {
		return nil
	}
	patterns := w.outdatedInProfile()
	for _, target := range targets {
		_, failure := removeIn(w.Tree, target, func(files fs.FS) (names []string) {
			for _, profile := range cargoProfiles(files) {
				for _, pattern := range patterns {
					names = append(names, globs(files, profile+"/"+pattern)...)
				}
			}
			return names
		})
		err = errors.Join(err, failure)
	}
	return err
}

// outdatedInProfile returns patterns for what Cargo has made of the crates that may read a file that the commit changes.
func (w *Workspace) outdatedInProfile() (patterns []string) {
	const hash = "-????????????????"
	manifests := setOf(w.Named([]string{"Cargo.toml"}))
	nearest := nearestManifests(w.sinceSnapshot, manifests)
	crates := w.crateNames(nearest)
	// Any crate may read a file that is not Rust, or that belongs to none.
	isForeign := func(e git.Entry) bool { return path.Ext(e.Path) != ".rs" }
	if len(crates) < len(nearest) || slices.ContainsFunc(w.sinceSnapshot, isForeign) {
		crates = w.crateNames(manifests)
	}
	for _, crate := range crates {
		// Cargo's newer layout has one folder for all that it makes of a crate.
		patterns = append(patterns, ".fingerprint/"+crate+hash, "build/"+crate+hash, "build/"+crate)
	}
	return patterns
}

func (w *Workspace) crateNames(manifests map[string]bool) (names []string) {
	tree, err := os.OpenRoot(w.Tree)
	if err != nil {
		return nil
	}
	defer tree.Close()
	for name := range manifests {
		var manifest struct{ Package struct{ Name string } }
		// Cargo builds nothing of a manifest that cannot be read.
		if _, err := toml.DecodeFS(tree.FS(), name, &manifest); err == nil && manifest.Package.Name != "" {
			names = append(names, manifest.Package.Name)
		}
	}
	return names
}

// nearestManifests returns those of the packages in which the files lie.
func nearestManifests(files []git.Entry, manifests map[string]bool) map[string]bool {
	nearest := map[string]bool{}
	for _, file := range files {
		dir := path.Dir(file.Path)
		for dir != "." && !manifests[path.Join(dir, "Cargo.toml")] {
			dir = path.Dir(dir)
		}
		nearest[path.Join(dir, "Cargo.toml")] = true
	}
	return nearest
}
