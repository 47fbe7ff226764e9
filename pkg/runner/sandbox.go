package runner

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/tau-run/tau-run/internal/base/document"
	"github.com/tau-run/tau-run/internal/base/durable"
	"github.com/tau-run/tau-run/internal/base/git"
	"github.com/tau-run/tau-run/internal/base/logs"
	"github.com/tau-run/tau-run/internal/base/problem"
	"github.com/tau-run/tau-run/pkg/contract"
	"github.com/tau-run/tau-run/pkg/executor"
	"github.com/tau-run/tau-run/pkg/runner/confine"
	"github.com/tau-run/tau-run/pkg/runner/receipt"
	"github.com/tau-run/tau-run/pkg/runner/workspace"
)

// outerRunVariable would mislead a node of a run that another run's node has started.
var outerRunVariable = regexp.MustCompile(`^TAU_(IN|HANDOFF|GENERIC_DAG)_`)

func inheritable() []string { return slices.DeleteFunc(git.Environ(), outerRunVariable.MatchString) }

// canRun refuses a contract that this machine, or this environment, cannot run as written.
func (r *Runner) canRun(c *contract.Contract) error {
	for _, name := range c.Bound.EnvNames {
		if _, set := os.LookupEnv(name); !set && !c.ReadOnlyByWorkers(name) {
			return problem.New(problem.Invalid, "missing_variable", "set it, and try again", "the contract reads the environment variable %s, which is not set", name)
		}
	}
	all, seats := c.ConfinesAll(), r.Settings.SeatExecutors()
	for _, n := range c.Nodes {
		if n.Seat != "" && seats[n.Seat] != n.Executor {
			return problem.New(problem.Invalid, "unknown_seat", "put it back in "+r.Settings.Path, "the settings no longer have the seat %s for %s", n.Seat, n.Executor)
		}
		heldOut := slices.ContainsFunc(n.Checks, func(check *contract.Check) bool { return check.HeldOut != "" })
		if r.Settings.Sandbox == "off" || !n.Confined(all) && !heldOut || n.Queue != "" && len(n.Checks) == 0 {
			continue
		}
		if err := executor.CanConfine(!heldOut && *cmp.Or(n.Network, new(!n.Traits.Model || n.Traits.Online))); err != nil {
			return problem.New(problem.Broken, "sandbox_unavailable", `to run it unconfined, put sandbox = "off" in `+r.Settings.Path,
				"node %s must be confined, and %v", n.ID, err)
		}
	}
	return nil
}

// Isolation says how confined commands are kept apart on this machine and, if that is not with namespaces, why not.
func (r *Runner) Isolation() (confine.Isolation, error) {
	r.probed.Do(func() {
		r.noViews = errors.New(`the settings say sandbox = "landlock"`)
		if r.Settings.Sandbox != string(confine.Landlock) {
			r.noViews = r.tryView()
		}
	})
	if r.noViews != nil {
		return confine.Landlock, r.noViews
	}
	return confine.Namespaces, nil
}

// tryView makes one on the file system that will hold the layers.
func (r *Runner) tryView() error {
	tmp, err := r.Home.Make("tmp")
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp(tmp, "probe")
	if err != nil {
		return err
	}
	defer durable.RemoveAll(dir) //nolint:errcheck // Prune removes what is left.
	return executor.CanMakeViews(context.Background(), confine.Real(dir))
}

func (j *job) isolation(purpose workspace.Purpose) confine.Isolation {
	confined := j.confined || purpose == workspace.HeldOutCheck && j.Settings.Sandbox != "off"
	if !confined || purpose == workspace.Work && j.node.Traits.Governed {
		return confine.None
	}
	isolation, _ := j.Isolation()
	return isolation
}

// role is what a command is to its workspace.
type role int

const (
	// ownCommand is the node's, and may write artifacts.
	ownCommand role = iota
	setupCommand
	checkCommand
)

func (j *job) hasNetwork(purpose workspace.Purpose, r role) bool {
	byDefault := r != ownCommand || !j.node.Traits.Model
	return r == setupCommand || purpose != workspace.HeldOutCheck && *cmp.Or(j.node.Network, &byDefault)
}

// furnished is what a command runs with.
type furnished struct {
	env []string
	// sandbox is nil for an unconfined command.
	sandbox *executor.Sandbox
	request confine.Request
}

// furnish returns a command's environment and sandbox. w is nil for an unconfined command without a target.
func (j *job) furnish(w *workspace.Workspace, r role) (f furnished, err error) {
	if w == nil {
		return furnished{env: j.inherited(false)}, nil
	}
	f.env = j.inherited(w.Isolation != confine.None)
	var added []string
	if w.Isolation != confine.None {
		f.request = j.request(w, r, f.env)
		f.sandbox, added = confine.Policy(j.machine(), f.request)
		err = w.LinkInHome(slices.Concat(j.node.Readable, j.node.Writable))
	} else if j.repo != nil {
		added = []string{"TAU_CACHE_DIR=" + filepath.Join(w.Home, confine.OwnCache)}
	}
	if j.repo != nil {
		// Docker Compose would name a project after its folder, which every run has in common.
		added = append(added, "COMPOSE_PROJECT_NAME="+strings.TrimLeft(strings.ToLower(notInID.ReplaceAllString(j.order.RunID, "-")), "_-"))
	}
	f.env = w.Redirect(slices.Concat(f.env, added, j.nodeVariables(w.Isolation != confine.None)))
	return f, err
}

// hint says how the sandbox may have caused a command's failure, or returns "".
func (j *job) hint(f furnished, printed string) string {
	if f.sandbox == nil {
		return ""
	}
	return confine.Hint(j.machine(), f.request, f.sandbox, logs.Last(printed, detailBytes))
}

// inherited is the part of a command's environment that comes from the runner's and from the node.
func (j *job) inherited(confined bool) []string {
	if confined {
		return append(confine.Inherit(j.environ), j.nodeVariables(true)...)
	}
	return slices.Concat(j.environ, j.nodeVariables(false))
}

func (j *job) nodeVariables(confined bool) (env []string) {
	for _, name := range j.node.PassEnv {
		if value, set := os.LookupEnv(name); set && confined {
			env = append(env, name+"="+value)
		}
	}
	for name, value := range j.node.Env {
		env = append(env, name+"="+document.ExpandEnv(value, os.Getenv))
	}
	return env
}

func (j *job) request(w *workspace.Workspace, r role, env []string) confine.Request {
	c, n, paths := j.contract, j.node, j.order.Paths
	request := confine.Request{
		Folders: w.Folders, Isolation: w.Isolation, Env: env,
		Readable: slices.Concat(w.Readable(), n.Readable, j.contractFiles(), []string{paths.Artifacts, paths.Deps, paths.WorkOrder, j.temp(registryDir)}),
		Hidden:   slices.Concat(j.heldOutPlaces(), []string{string(j.home), j.dir, j.Settings.Path, shortTemps()}),
		Network:  j.hasNetwork(w.Purpose, r), Loopback: r == checkCommand,
	}
	// Also without the network, which a coding agent's plugin turns on.
	if j.ClosedPorts != nil {
		request.ClosedPorts = j.ClosedPorts()
	}
	// A check's pipelines and test runners call on our own program.
	if self, err := os.Executable(); err == nil {
		request.Readable = append(request.Readable, self)
	}
	if n.Spec != nil {
		request.Readable = append(request.Readable, filepath.Join(j.dir, receipt.AdmittedName(c)))
	}
	if failure := j.order.LastFailure; failure != nil && failure.Patch != "" {
		request.Readable = append(request.Readable, failure.Patch)
	}
	if argv := j.command(); r == ownCommand && len(argv) > 0 && filepath.IsAbs(argv[0]) && !confine.Within(w.Checkout, argv[0]) {
		request.Readable = append(request.Readable, j.machine().Program(argv[0])...)
	}
	switch {
	case j.repo != nil:
		_, err := os.Stat(filepath.Join(w.Work, "pnpm-lock.yaml"))
		request.UsesPnpm, request.Borrowed = err == nil, j.target.Borrowings()
		// A remote's URL may hold a token. The main checkout of a linked worktree is the user's too.
		request.Hidden = append(request.Hidden, strings.TrimSuffix(j.repo.Dir, "/.git"))
	case n.Mutates || c.Bound.Loose:
		request.Writable = append(request.Writable, w.Work)
	default:
		request.Readable = append(request.Readable, w.Work)
	}
	if r == ownCommand {
		request.Writable = append(request.Writable, paths.Artifacts, paths.Scratch)
	}
	// Code under a held-out test may write nowhere that a later attempt could read.
	if w.Purpose != workspace.HeldOutCheck {
		request.Writable = append(request.Writable, n.Writable...)
	}
	return request
}

// contractFiles is what is shown of the contract's folder. If that is the home, its dot files stay hidden.
func (j *job) contractFiles() []string {
	dir := j.order.Paths.Contract
	if j.contract.Bound.Loose {
		return nil
	}
	if confine.Real(dir) != j.machine().Home {
		return []string{dir}
	}
	var shown []string
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), ".") {
			shown = append(shown, filepath.Join(dir, entry.Name()))
		}
	}
	return shown
}

// heldOutPlaces lists the held-out folders, and the repositories whose history may have them.
func (s *session) heldOutPlaces() []string {
	s.heldOutOnce.Do(func() {
		s.heldOut = s.contract.HeldOut()
		for _, folder := range s.contract.HeldOut() {
			repo, err := git.Open(context.Background(), folder)
			if err != nil || s.repo != nil && repo.Dir == s.repo.Dir {
				continue
			}
			s.heldOut = append(s.heldOut, repo.Dir)
			if repo.Top != "" && confine.Real(repo.Top) != confine.Real(s.contract.Bound.Dir) {
				s.heldOut = append(s.heldOut, repo.Top)
			}
		}
	})
	return s.heldOut
}
