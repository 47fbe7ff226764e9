// Package runner takes a contract to a receipt. It is the loop that joins the
// engine, the journal, the guards and the plugins, and it owns worktrees and checks.
package runner

import (
	"context"
	"crypto/rand"
	"maps"
	"os"
	"sync"
	"time"

	"github.com/tau-run/tau-run/internal/config"
	"github.com/tau-run/tau-run/internal/home"
	"github.com/tau-run/tau-run/internal/secret"
	"github.com/tau-run/tau-run/pkg/contract"
	"github.com/tau-run/tau-run/pkg/executor"
	"github.com/tau-run/tau-run/pkg/runner/host"
)

// Runner runs contracts. It is safe for concurrent use.
type Runner struct {
	Home     home.Home
	Settings *config.Settings
	Plugins  host.Registry
	// Observe, if set, hears of each run's progress, from that run's goroutines.
	Observe func(Update)

	descriptions sync.Map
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
	return contract.Options{Catalog: catalog{r}, SpecsDir: r.Home.Path("specs")}
}

type catalog struct{ *Runner }

func (c catalog) Executors() []string      { return c.Plugins.Names() }
func (c catalog) Seats() map[string]string { return c.Settings.SeatExecutors() }
func (c catalog) HasDailyBudget() bool     { return c.Settings.Budget.USDPerDay > 0 }

func (c catalog) Traits(name, seatName string) (contract.Traits, error) {
	var d described
	if name != contract.Local {
		var err error
		if d, err = c.describe(name); err != nil {
			return contract.Traits{}, err
		}
	}
	seat := c.Settings.Resolve(name, seatName)
	return contract.Traits{
		Model: d.Model, Contained: d.Contained, RunsNothing: d.RunsNothing,
		Priced: d.ReportsCost || seat.Price != nil, MaxConcurrent: seat.MaxConcurrent,
		Version: d.Version, SHA256: d.sha256,
	}, nil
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
	plugins := host.New(r.Plugins, rand.Text()+"/", mask.String)
	defer plugins.Close()
	health, err := plugins.Probe(ctx, name, resolved)
	if err != nil {
		health = executor.Health{Message: err.Error()}
	}
	health.Message = mask.String(health.Message)
	return health
}

type described struct {
	executor.Description
	sha256 string
}

// describe starts a plugin just to ask it. The answer lasts a minute, so that a watcher notices a new version.
func (r *Runner) describe(name string) (described, error) {
	ask, known := r.descriptions.LoadOrStore(name, sync.OnceValues(func() (described, error) {
		plugins := host.New(r.Plugins, rand.Text()+"/", func(s string) string { return s })
		defer plugins.Close()
		description, err := plugins.Describe(name)
		return described{description, r.Plugins.Digest(name)}, err
	}))
	if !known {
		time.AfterFunc(time.Minute, func() { r.descriptions.Delete(name) })
	}
	return ask.(func() (described, error))()
}
