package attempt

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tau-run/tau-run/internal/base/document"
	"github.com/tau-run/tau-run/internal/base/environ"
	"github.com/tau-run/tau-run/internal/base/lazy"
	"github.com/tau-run/tau-run/internal/base/logs"
	"github.com/tau-run/tau-run/pkg/executor"
	"github.com/tau-run/tau-run/pkg/runner/confine"
	"github.com/tau-run/tau-run/pkg/runner/scratch"
	"github.com/tau-run/tau-run/pkg/runner/workspace"
)

// sandbox decides what each command of an attempt may see, and which variables it gets.
type sandbox struct{ *frame }

// commandKind is what a command is to its workspace.
type commandKind int

const (
	// ownCommand is the node's, and may write artifacts.
	ownCommand commandKind = iota
	setupCommand
	checkCommand
)

// launch is what a command runs with.
type launch struct {
	env []string
	// sandbox is nil for an unconfined command.
	sandbox *executor.Sandbox
	request confine.Request
}

var notInProjectName = lazy.Regexp(`[^a-z0-9_-]+`)

func (s sandbox) isolation(purpose workspace.Purpose) confine.Isolation {
	confined := s.Confined || purpose == workspace.HeldOutCheck && !s.site.Machine.SandboxIsOff()
	if !confined || purpose == workspace.Work && s.Node.Traits.Governed {
		return confine.None
	}
	isolation, _ := s.site.Machine.Isolation()
	return isolation
}

func (s sandbox) hasNetwork(purpose workspace.Purpose, kind commandKind) bool {
	byDefault := kind != ownCommand || !s.Node.Traits.Model
	return kind == setupCommand || purpose != workspace.HeldOutCheck && *cmp.Or(s.Node.Network, &byDefault)
}

// prepare returns a command's environment and sandbox. w is nil for an unconfined command without a target.
func (s sandbox) prepare(w *workspace.Workspace, kind commandKind) (l launch, err error) {
	if w == nil {
		return launch{env: s.inherited(false)}, nil
	}
	confined := w.Isolation != confine.None
	l.env = s.inherited(confined)
	var added []string
	if confined {
		l.request = s.request(w, kind, l.env)
		l.sandbox, added = confine.Policy(s.site.survey(), l.request)
		err = w.LinkInHome(slices.Concat(s.Node.Readable, s.Node.Writable))
	} else if s.site.Repo != nil {
		added = []string{"TAU_CACHE_DIR=" + filepath.Join(w.Home, confine.OwnCache)}
	}
	if s.site.Repo != nil {
		// Docker Compose would name a project after its folder, which every run has in common.
		project := notInProjectName.ReplaceAllString(strings.ToLower(s.Order.RunID), "-")
		added = append(added, "COMPOSE_PROJECT_NAME="+strings.TrimLeft(project, "_-"))
	}
	l.env = w.Redirect(slices.Concat(l.env, added, s.nodeVariables(confined)))
	l.env = w.OutdateCgo(l.env)
	return l, err
}

// hint says how the sandbox may have caused a command's failure, or returns "".
func (s sandbox) hint(l launch, printed string) string {
	if l.sandbox == nil {
		return ""
	}
	return confine.Hint(s.site.survey(), l.request, l.sandbox, logs.Last(printed, detailBytes))
}

// inherited is the part of a command's environment that comes from the runner's and from the node.
func (s sandbox) inherited(confined bool) []string {
	if confined {
		return slices.Concat(s.site.inheritable(), s.nodeVariables(true))
	}
	return slices.Concat(s.site.Environ, s.nodeVariables(false))
}

func (s sandbox) nodeVariables(confined bool) (env []string) {
	m := s.site.Machine
	for _, name := range s.Node.PassEnv {
		if confined && environ.Has(m.Environ, name) {
			env = append(env, name+"="+m.Getenv(name))
		}
	}
	for name, value := range s.Node.Env {
		env = append(env, name+"="+document.ExpandEnv(value, m.Getenv))
	}
	return env
}

func (s sandbox) request(w *workspace.Workspace, kind commandKind, env []string) confine.Request {
	site := s.site
	m := s.site.Machine
	request := confine.Request{
		Folders:   w.Folders,
		Isolation: w.Isolation,
		Env:       env,
		Readable:  s.readable(w, kind),
		Hidden:    slices.Concat(site.heldOut(), []string{string(m.Home), site.Dir, m.Settings.Path, scratch.ShortRoot()}),
		Network:   s.hasNetwork(w.Purpose, kind),
		Loopback:  kind == checkCommand,
	}
	// They are closed also without the network, which a coding agent's plugin turns on.
	if m.ClosedPorts != nil {
		request.ClosedPorts = m.ClosedPorts()
	}
	switch {
	case site.Repo != nil:
		_, err := os.Stat(filepath.Join(w.Work, "pnpm-lock.yaml"))
		request.UsesPnpm = err == nil
		request.Borrowed = site.target.Borrowings()
		// A remote's URL may hold a token. The main checkout of a linked worktree is the user's too.
		request.Hidden = append(request.Hidden, strings.TrimSuffix(site.Repo.Dir, "/.git"))
	case s.Node.Mutates || site.Contract.Bound.Loose:
		request.Writable = append(request.Writable, w.Work)
	default:
		request.Readable = append(request.Readable, w.Work)
	}
	if kind == ownCommand {
		request.Writable = append(request.Writable, s.Order.Paths.Artifacts, s.Order.Paths.Scratch)
	}
	// Code under a held-out test may write nowhere that a later attempt could read.
	if w.Purpose != workspace.HeldOutCheck {
		request.Writable = append(request.Writable, s.Node.Writable...)
	}
	return request
}

func (s sandbox) readable(w *workspace.Workspace, kind commandKind) []string {
	site := s.site
	paths := s.Order.Paths
	readable := slices.Concat(w.Readable(), s.Node.Readable, s.contractFiles())
	readable = append(readable, paths.Artifacts, paths.Deps, paths.WorkOrder, site.Temp.Path(registryDir))
	// The policy knows the home only by its real path.
	for _, path := range s.Node.Readable {
		readable = append(readable, filepath.Join(confine.Real(filepath.Dir(path)), filepath.Base(path)))
	}
	// A check's pipelines and test runners call on our own program.
	if self, err := os.Executable(); err == nil {
		readable = append(readable, self)
	}
	if s.Node.Spec != nil {
		readable = append(readable, filepath.Join(site.Dir, site.Contract.AdmittedName()))
	}
	if failure := s.Order.LastFailure; failure != nil && failure.Patch != "" {
		readable = append(readable, failure.Patch)
	}
	argv := site.argv(s.Node)
	if kind == ownCommand && len(argv) > 0 && filepath.IsAbs(argv[0]) && !confine.Within(w.Checkout, argv[0]) {
		readable = append(readable, site.survey().Program(argv[0])...)
	}
	return readable
}

// contractFiles is what is shown of the contract's folder. If that is the home, its dot files stay hidden.
func (s sandbox) contractFiles() (shown []string) {
	dir := s.Order.Paths.Contract
	if s.site.Contract.Bound.Loose {
		return nil
	}
	if confine.Real(dir) != s.site.survey().Home {
		return []string{dir}
	}
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), ".") {
			shown = append(shown, filepath.Join(dir, entry.Name()))
		}
	}
	return shown
}
