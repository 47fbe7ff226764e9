// Package runner takes a contract to a receipt. It is the loop that joins the
// engine, the journal, the guards and the plugins.
package runner

import (
	"context"
	"crypto/rand"
	"maps"
	"os"
	"sync"
	"time"

	"github.com/tau-run/tau-run/internal/base/config"
	"github.com/tau-run/tau-run/internal/base/home"
	"github.com/tau-run/tau-run/internal/base/secret"
	"github.com/tau-run/tau-run/pkg/contract"
	"github.com/tau-run/tau-run/pkg/executor"
	"github.com/tau-run/tau-run/pkg/runner/grade"
	"github.com/tau-run/tau-run/pkg/runner/host"
)

// Runner runs contracts. It is safe for concurrent use.
type Runner struct {
	Home     home.Home
	Settings *config.Settings
	// Plugins is asked afresh each time, so that a watcher finds what has been installed since it started.
	Plugins func() host.Registry
	// ClosedPorts, if set, lists the services that would let a confined command out of its sandbox.
	ClosedPorts func() []uint16
	// Observe, if set, hears of each run's progress, from that run's goroutines.
	Observe func(Update)

	descriptions sync.Map
	bases        grade.Bases
	probed       sync.Once
	// noViews says why confined commands get no namespaces.
	noViews error
}

// Update is a step in a run: its start if Task is empty, or else the start, progress or end of an attempt.
type Update struct {
	RunID, Task     string
	Attempt         int
	Status, Summary string
	Elapsed         time.Duration
}

func (r *Runner) observe(u Update) {
	if r.Observe != nil {
		r.Observe(u)
	}
}

// Options returns the options with which this runner's contracts are read.
func (r *Runner) Options() contract.Options {
	return contract.Options{Catalog: catalog{r, r.Plugins()}, SpecsDir: r.Home.Path("specs")}
}

// Probe asks an executor, or a seat of it, whether its backend is there. config is laid over the settings.
func (r *Runner) Probe(ctx context.Context, name, seat string, config executor.Config) executor.Health {
	resolved, mask := r.Settings.Resolve(name, seat).Config, secret.FromEnvironment(os.Environ(), nil, r.Settings.EnvNames)
	maps.Copy(resolved, config)
	for key, value := range resolved {
		if text, isText := value.(string); isText && secret.LooksSecret(key) {
			mask = mask.With(text)
		}
	}
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	plugins := host.New(r.Plugins(), rand.Text()+"/", mask.String)
	defer plugins.Close()
	health, err := plugins.Probe(ctx, name, resolved)
	if err != nil {
		health = executor.Health{Message: err.Error()}
	}
	health.Message = mask.String(health.Message)
	return health
}
