package workspace

import (
	"encoding/json"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/tau-run/tau-run/internal/base/digest"
	"github.com/tau-run/tau-run/internal/base/durable"
	"github.com/tau-run/tau-run/pkg/runner/confine"
)

// mostBuilds is how many commands may each add their build to a snapshot.
const mostBuilds = 4

// build is what one command, run on a snapshot's own commit, left in the toolchains' caches. Its folder is laid out as the snapshot's.
type build struct {
	Command digest.Sum
	// Grafts has the folders that take the place of a slot's own. The rest of a build is layers.
	Grafts []string

	dir string
}

func (snap *snapshot) buildDir(number int) string {
	return filepath.Join(snap.dir, "build-"+strconv.Itoa(number))
}

func (snap *snapshot) readBuilds() {
	for {
		b := build{dir: snap.buildDir(len(snap.builds))}
		text, err := os.ReadFile(filepath.Join(b.dir, factsName))
		if err != nil || json.Unmarshal(text, &b) != nil {
			return
		}
		snap.builds = append(snap.builds, b)
	}
}

// layers lists the folders of layers, the latest first.
func (snap *snapshot) layers() (dirs []string) {
	for _, b := range slices.Backward(snap.builds) {
		dirs = append(dirs, filepath.Join(b.dir, layersName))
	}
	return append(dirs, filepath.Join(snap.dir, layersName))
}

// KeepBuild lets later workspaces start from what a command has built, if it ran on the snapshot's own commit.
// It is for a command that has ended, and nothing may be run in the workspace after it. A failure only costs time.
func (w *Workspace) KeepBuild(command string) {
	snap := w.snapshot
	if snap == nil || w.spoilt || !w.KeepsCaches || w.Isolation == confine.None {
		return
	}
	b := build{Command: digest.Of([]byte(command))}
	if len(snap.builds) >= mostBuilds || slices.ContainsFunc(snap.builds, func(other build) bool {
		return other.Command == b.Command
	}) {
		return
	}
	if _, err := w.dropOwnPackages(); err != nil {
		return
	}
	kept := filepath.Join(w.dir, "build")
	isEmpty := true
	move := func(from, name string) bool {
		info, err := os.Lstat(from)
		if err != nil || !info.IsDir() || confine.Real(from) != filepath.Join(confine.Real(w.dir), from[len(w.dir):]) || durable.IsEmptyFolder(from) {
			return false
		}
		moved := os.MkdirAll(filepath.Dir(filepath.Join(kept, name)), 0o755) == nil && os.Rename(from, filepath.Join(kept, name)) == nil
		isEmpty = isEmpty && !moved
		return moved
	}
	for _, c := range confine.Caches {
		if w.Isolation == confine.Namespaces {
			move(filepath.Join(w.Layers, c.Name), path.Join(layersName, c.Name))
		} else if name := path.Join(homeName, c.InHome); move(filepath.Join(w.Home, c.InHome), name) {
			b.Grafts = append(b.Grafts, name)
		}
	}
	for _, target := range w.cargoTargets() {
		_ = durable.RemoveAll(filepath.Join(w.Tree, target, "tmp")) // That is the tests' own.
		isSetupOutput := covers(setOf(snap.Ignored), target)
		if !isSetupOutput && w.removeCargoPrograms(target) != nil {
			return
		}
		if name := path.Join(treeName, target); move(filepath.Join(w.Tree, target), name) {
			b.Grafts = append(b.Grafts, name)
		}
	}
	text, err := json.Marshal(b)
	if !isEmpty && err == nil && os.WriteFile(filepath.Join(kept, factsName), text, 0o600) == nil {
		_ = os.Rename(kept, snap.buildDir(len(snap.builds))) // Another process may have been quicker.
	}
}
