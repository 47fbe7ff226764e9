package workspace

import (
	"context"
	"encoding/json"
	"net/url"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/tau-run/tau-run/internal/base/durable"
	"github.com/tau-run/tau-run/internal/base/environ"
	"github.com/tau-run/tau-run/internal/base/lazy"
	"github.com/tau-run/tau-run/pkg/runner/confine"
)

// This file deals with what leads from a project to the files around it, and from those back into the user's checkout.

var climbingPath = lazy.Regexp(`(?:\.\./)+[\w@][\w@./-]*`)

// findPathDependencies returns what the manifests name outside the checkout, as a go.mod's replace or a Cargo path does.
func (s *Source) findPathDependencies(tree string, manifests []string) (found []string) {
	for _, manifest := range manifests {
		if strings.Contains(manifest, "lock") {
			continue
		}
		text, _ := os.ReadFile(filepath.Join(tree, manifest))
		for _, named := range climbingPath.FindAllString(string(text), -1) {
			dependency := filepath.Join(s.Checkout, path.Dir(manifest), named)
			isAround := confine.Within(dependency, s.Checkout) || confine.Within(dependency, s.Machine().Home)
			if !isAround && !confine.Within(s.Checkout, dependency) && !strings.Contains(strings.ReplaceAll(named, "../", "/"), "/.") {
				found = append(found, dependency)
			}
		}
	}
	slices.Sort(found)
	return slices.Compact(found)
}

// linkPathDependencies makes ../dep work for a tree that is not at the checkout's path.
func (w *Workspace) linkPathDependencies() {
	if w.Isolation == confine.Namespaces {
		return
	}
	for _, dependency := range w.snapshot.PathDependencies {
		if rest, isSibling := strings.CutPrefix(dependency, filepath.Dir(w.Checkout)+"/"); isSibling {
			name, _, _ := strings.Cut(rest, "/")
			_ = os.Symlink(
				filepath.Join(filepath.Dir(w.Checkout), name),
				filepath.Join(filepath.Dir(w.Tree), name),
			) // An earlier use may have made it.
		}
	}
}

// Readable lists what the workspace's commands need from outside it.
func (w *Workspace) Readable() []string {
	if w.snapshot == nil {
		return nil
	}
	s := w.source
	readable := slices.Concat(w.snapshot.PathDependencies, s.Git.Files, s.Repo.Alternates(), []string{s.Objects})
	readable = slices.DeleteFunc(readable, func(name string) bool {
		return confine.Within(w.Checkout, name) && name != s.Objects
	})
	// A virtual environment in the checkout holds dependencies. A set-up makes its own.
	for _, bin := range filepath.SplitList(environ.Get(s.Environment(w.Purpose), "PATH")) {
		if dir := confine.Real(filepath.Dir(bin)); s.Setup == "" && dir != w.Checkout && confine.Within(w.Checkout, dir) && isEnvironment(dir) {
			readable = append(readable, dir)
		}
	}
	return readable
}

func isEnvironment(dir string) bool { return durable.Exists(filepath.Join(dir, "pyvenv.cfg")) }

// Redirect points the variables that lead into the user's checkout at the workspace, and has Python look there first.
func (w *Workspace) Redirect(env []string) []string {
	if w.snapshot == nil {
		return env
	}
	moved := func(dir string) string {
		return filepath.Join(w.Seen(w.Tree), strings.TrimPrefix(confine.Real(dir), w.Checkout))
	}
	isInCheckout := func(dir string) bool { return filepath.IsAbs(dir) && confine.Within(w.Checkout, confine.Real(dir)) }
	for _, name := range []string{"PATH", "PYTHONPATH", "NODE_PATH"} {
		dirs := filepath.SplitList(environ.Get(env, name))
		for i, dir := range dirs {
			if isInCheckout(dir) && !isEnvironment(filepath.Dir(dir)) {
				dirs[i] = moved(dir)
			}
		}
		if len(dirs) > 0 {
			env = append(env, name+"="+strings.Join(dirs, ":"))
		}
	}
	if !w.snapshot.HasPython {
		return env
	}
	// The Python that is asked is the user's own, and no program of the workspace.
	installed := installedPython(w.source.Environ)
	dirs := installed.copied
	if w.Isolation != confine.Namespaces {
		dirs = slices.Concat(dirs, installed.editable)
	}
	for _, dir := range dirs {
		if isInCheckout(dir) {
			env = environ.Prepend(env, "PYTHONPATH", ":", moved(dir))
		}
	}
	return env
}

// originRecord is the file in which an installer says where a Python package came from (PEP 610).
const originRecord = "direct_url.json"

// pythonInstalls has the folders from which projects have been installed into the Python on PATH.
type pythonInstalls struct{ editable, copied []string }

// pythons remembers what each Python has installed, by the path of its program.
var pythons sync.Map

func installedPython(env []string) pythonInstalls {
	python := environ.LookPath(environ.Get(env, "PATH"), "/", "python3")
	ask, _ := pythons.LoadOrStore(python, sync.OnceValue(func() pythonInstalls { return askPython(python, env) }))
	return ask.(func() pythonInstalls)()
}

func askPython(python string, env []string) (found pythonInstalls) {
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	cmd := exec.CommandContext(ctx, python, "-c", "import sys; print(*sys.path, sep='\\n')")
	cmd.Dir = "/"
	cmd.Env = env
	out, _ := cmd.Output() // With no Python there is nothing to redirect.
	for line := range strings.Lines(string(out)) {
		dir := strings.TrimSpace(line)
		if !strings.HasSuffix(dir, "-packages") {
			found.editable = append(found.editable, dir)
			continue
		}
		records, _ := filepath.Glob(filepath.Join(dir, "*.dist-info", originRecord))
		for _, record := range records {
			found.add(record)
		}
	}
	return found
}

func (p *pythonInstalls) add(record string) {
	var origin struct {
		URL     string
		DirInfo *struct{ Editable bool } `json:"dir_info"`
	}
	text, _ := os.ReadFile(record)
	if json.Unmarshal(text, &origin) != nil || origin.DirInfo == nil {
		return
	}
	from, err := url.Parse(origin.URL)
	if err != nil {
		return
	}
	list := &p.copied
	if origin.DirInfo.Editable {
		list = &p.editable
	}
	*list = append(*list, from.Path, filepath.Join(from.Path, "src"))
}
