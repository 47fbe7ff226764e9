// Package runner takes a contract to a receipt. It is the loop that joins the engine, the store and the attempts.
// It reads neither the process's environment nor its standard streams: all that it needs comes in Options.
package runner

import (
	"context"
	"io/fs"
	"time"

	"github.com/tau-run/tau-run/internal/base/config"
	"github.com/tau-run/tau-run/internal/base/home"
	"github.com/tau-run/tau-run/pkg/contract"
	"github.com/tau-run/tau-run/pkg/executor"
	"github.com/tau-run/tau-run/pkg/runner/attempt"
	"github.com/tau-run/tau-run/pkg/runner/catalog"
	"github.com/tau-run/tau-run/pkg/runner/confine"
	"github.com/tau-run/tau-run/pkg/runner/engine"
	"github.com/tau-run/tau-run/pkg/runner/fleet"
	"github.com/tau-run/tau-run/pkg/runner/host"
	"github.com/tau-run/tau-run/pkg/runner/store"
)

// Options is all that a runner knows of the world.
type Options struct {
	Home     home.Home
	Settings *config.Settings
	// Environ is the environment that contracts read and that commands inherit from.
	Environ []string
	// Outputs has the files that the program's own output goes to, which are no change of a node's.
	Outputs []fs.FileInfo
	// Plugins is asked afresh each time, so that a watcher finds what has been installed since it started.
	Plugins func() host.Registry
	// Spares, if set, is where those plugins wait between runs.
	Spares *host.Spares
	// Carrier names the executor that takes attempts to workers.
	Carrier string
	// Searcher, if set, returns the executor that looks up what blocks a stuck agent, or "" if the settings have none.
	Searcher func(*config.Settings) string
	// ClosedPorts, if set, lists the services that would let a confined command out of its sandbox.
	ClosedPorts func() []uint16
	// Observe, if set, hears of each run's progress, from that run's goroutines. No limit is checked while it blocks.
	Observe func(Update)
}

// Runner runs contracts. It is safe for concurrent use.
type Runner struct {
	// Options must not be changed. For others, make another runner.
	Options
	Store   store.Store
	Catalog *catalog.Catalog

	machine *attempt.Machine
}

// New returns a runner. It touches no file.
func New(o Options) *Runner {
	return &Runner{
		Options: o,
		Store:   store.Store{Home: o.Home},
		Catalog: &catalog.Catalog{Settings: o.Settings, Plugins: o.Plugins, Environ: o.Environ},
		machine: &attempt.Machine{
			Home:        o.Home,
			Settings:    o.Settings,
			Environ:     o.Environ,
			Outputs:     o.Outputs,
			Plugins:     o.Plugins,
			ClosedPorts: o.ClosedPorts,
		},
	}
}

// Close ends the plugins that wait for another run. Without it they end after a few seconds, or with the program.
func (r *Runner) Close() { r.Spares.Close() }

// Update is a step in a run: its start if Task is empty, or else the start, progress or end of an attempt.
type Update struct {
	RunID, Task string
	// Row is set for a run of a batch.
	Row     *engine.Row
	Attempt int
	Status  engine.Status
	Summary string
	Elapsed time.Duration
}

func (r *Runner) observe(u Update) {
	if r.Observe != nil {
		r.Observe(u)
	}
}

// ContractOptions returns the options with which this runner's contracts are read.
func (r *Runner) ContractOptions() contract.Options {
	return contract.Options{Catalog: r.Catalog.Now(), SpecsDir: r.Home.Path("specs"), Environ: r.Environ}
}

// Isolation says how confined commands are kept apart on this machine and, if that is not with namespaces, why not.
func (r *Runner) Isolation() (confine.Isolation, error) { return r.machine.Isolation() }

// Work makes another machine's attempt with this machine's settings, secrets and sandbox. The arguments are those of a fleet.Job.
func (r *Runner) Work(ctx context.Context, live host.Call, fetch func(dir string) (executor.Remote, error), send func(reply string) error) error {
	return fleet.Work(ctx, r.machine, fleet.Job{Live: live, Fetch: fetch, Send: send})
}

func (r *Runner) searcher() string {
	if r.Searcher == nil {
		return ""
	}
	return r.Searcher(r.Settings)
}
