package workspace

import (
	"maps"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/tau-run/tau-run/pkg/runner/confine"
)

// testsExpire makes Go take every test result in its cache for too old, as `go clean -testcache` does. It is a time in nanoseconds.
const testsExpire = "9000000000000000000\n"

// fillHome fills the home folder that the workspace's commands get in the place of the user's.
func (w *Workspace) fillHome() error {
	if w.Isolation == confine.None {
		return os.MkdirAll(filepath.Join(w.Home, confine.OwnCache), 0o700)
	}
	files := maps.Clone(w.source.Machine().Settings)
	files[".gitconfig"] = w.source.Git.Global
	files[confine.OwnCache+"/"] = ""
	if err := writeFiles(w.Home, files); err != nil {
		return err
	}
	if w.Isolation == confine.Namespaces {
		return writeFiles(filepath.Join(w.Layers, "go-build"), map[string]string{"testexpire.txt": testsExpire})
	}
	if err := w.LinkInHome(w.source.Machine().Toolchains); err != nil {
		return err
	}
	return writeFiles(w.Home, map[string]string{".cache/go-build/testexpire.txt": testsExpire})
}

// AddToHome writes more files, by their paths in it, in the home folder that the workspace's commands get.
func (w *Workspace) AddToHome(files map[string]string) error { return writeFiles(w.Home, files) }

// writeFiles follows no link out of dir, where an earlier command may have left one. A name that ends in a slash is a folder.
func writeFiles(dir string, files map[string]string) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	for name, content := range files {
		if err := root.MkdirAll(path.Dir(name), 0o700); err != nil {
			return err
		}
		if strings.HasSuffix(name, "/") {
			continue
		}
		_ = root.Remove(name)
		if err := root.WriteFile(name, []byte(content), 0o600); err != nil {
			return err
		}
	}
	return nil
}

// LinkInHome gives those of the paths that are in the user's home their usual names, for commands that have no view in which to mount them.
func (w *Workspace) LinkInHome(paths []string) error {
	if w.Isolation != confine.Landlock {
		return nil
	}
	root, err := os.OpenRoot(w.Home)
	if err != nil {
		return err
	}
	defer root.Close()
	home := w.source.Machine().Home
	for _, target := range paths {
		name, inHome := strings.CutPrefix(target, home+"/")
		// Either may fail because a folder above is such a link already.
		if inHome && home != "" && root.MkdirAll(path.Dir(name), 0o700) == nil {
			_ = root.Symlink(target, name)
		}
	}
	return nil
}

// withRegistrySettings lends the home the files that may hold tokens.
func (w *Workspace) withRegistrySettings(run func() (Ending, error)) (Ending, error) {
	if w.Isolation == confine.None {
		return run()
	}
	settings := w.source.Machine().SetupSettings
	if err := writeFiles(w.Home, settings); err != nil {
		return Ending{}, err
	}
	ending, err := run()
	if err != nil {
		return ending, err
	}
	root, err := os.OpenRoot(w.Home)
	if err != nil {
		return ending, err
	}
	defer root.Close()
	for name := range settings {
		_ = root.RemoveAll(name) // Only what the set-up has done to the file itself can make this fail.
	}
	return ending, nil
}
