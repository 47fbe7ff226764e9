package attempt

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"slices"
	"sync"

	"github.com/tau-run/tau-run/internal/base/config"
	"github.com/tau-run/tau-run/internal/base/durable"
	"github.com/tau-run/tau-run/internal/base/environ"
	"github.com/tau-run/tau-run/internal/base/home"
	"github.com/tau-run/tau-run/internal/base/problem"
	"github.com/tau-run/tau-run/pkg/contract"
	"github.com/tau-run/tau-run/pkg/executor"
	"github.com/tau-run/tau-run/pkg/executor/confiner"
	"github.com/tau-run/tau-run/pkg/runner/confine"
	"github.com/tau-run/tau-run/pkg/runner/grade"
	"github.com/tau-run/tau-run/pkg/runner/host"
)

// Machine is what the attempts of every run in a process share. It is safe for concurrent use.
type Machine struct {
	Home     home.Home
	Settings *config.Settings
	// Environ is the environment that contracts read and that commands inherit from.
	Environ []string
	// Outputs has the files that the program's own output goes to, which are no change of a node's.
	Outputs []fs.FileInfo
	// Plugins is asked afresh each time, so that a watcher finds what has been installed since it started.
	Plugins func() host.Registry
	// ClosedPorts, if set, lists the services that would let a confined command out of its sandbox.
	ClosedPorts func() []uint16

	bases  grade.Bases
	probed sync.Once
	// noViews says why confined commands get no namespaces.
	noViews error
}

// Getenv returns the value of a variable, or "".
func (m *Machine) Getenv(name string) string { return environ.Get(m.Environ, name) }

// SandboxIsOff reports whether the settings have switched the sandbox off.
func (m *Machine) SandboxIsOff() bool { return m.Settings.Sandbox == "off" }

// CanRun refuses a contract that this machine, or this environment, cannot run as written.
func (m *Machine) CanRun(c *contract.Contract) error {
	for _, name := range c.Bound.EnvNames {
		if !environ.Has(m.Environ, name) && !c.ReadOnlyByWorkers(name) {
			return problem.New(
				problem.Invalid,
				"missing_variable",
				"set it, and try again",
				"the contract reads the environment variable %s, which is not set",
				name,
			)
		}
	}
	confinesAll := c.ConfinesAll()
	seats := m.Settings.SeatExecutors()
	for _, n := range c.Nodes {
		for _, seat := range append([]string{n.Seat}, n.Fallback...) {
			if seat != "" && seats[seat] != n.Executor {
				next := "put it back in " + m.Settings.Path
				return problem.New(problem.Invalid, "unknown_seat", next, "the settings no longer have the seat %s for %s", seat, n.Executor)
			}
		}
		if err := m.canConfine(n, confinesAll); err != nil {
			next := `to run it unconfined, put sandbox = "off" in ` + m.Settings.Path
			return problem.New(problem.Broken, "sandbox_unavailable", next, "node %s must be confined, and %v", n.ID, err)
		}
	}
	return nil
}

func (m *Machine) canConfine(n *contract.Node, confinesAll bool) error {
	heldOut := slices.ContainsFunc(n.Checks, func(check *contract.Check) bool { return check.HeldOut != "" })
	runsNothingHere := n.Queue != "" && len(n.Checks) == 0
	if m.SandboxIsOff() || runsNothingHere || !n.Confined(confinesAll) && !heldOut {
		return nil
	}
	byDefault := !n.Traits.Model || n.Traits.Online
	return executor.CanConfine(!heldOut && *cmp.Or(n.Network, &byDefault))
}

// Isolation says how confined commands are kept apart on this machine and, if that is not with namespaces, why not.
func (m *Machine) Isolation() (confine.Isolation, error) {
	m.probed.Do(func() { m.noViews = m.tryView() })
	if m.noViews != nil {
		return confine.Landlock, m.noViews
	}
	return confine.Namespaces, nil
}

// tryView makes one on the file system that will hold the layers.
func (m *Machine) tryView() error {
	if m.Settings.Sandbox == string(confine.Landlock) {
		return errors.New(`the settings say sandbox = "landlock"`)
	}
	tmp, err := m.Home.Make("tmp")
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp(tmp, "probe")
	if err != nil {
		return err
	}
	defer durable.RemoveAll(dir) //nolint:errcheck // Prune removes what is left.
	return confiner.CanMakeViews(context.Background(), confine.Real(dir))
}
