// Package runner takes a contract to a receipt. It is the loop that joins the
// engine, the journal, the guards and the plugins, and it owns worktrees and checks.
package runner

import (
	"crypto/rand"
	"sync"
	"time"

	"github.com/tau-run/tau-run/internal/config"
	"github.com/tau-run/tau-run/internal/home"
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
	var d executor.Description
	if name != contract.Local {
		var err error
		if d, err = c.describe(name); err != nil {
			return contract.Traits{}, err
		}
	}
	seat := c.Settings.Resolve(name, seatName)
	return contract.Traits{Model: d.Model, Contained: d.Contained, Priced: d.ReportsCost || seat.Price != nil, MaxConcurrent: seat.MaxConcurrent}, nil
}

// describe starts a plugin just to ask it. The answer lasts a minute, so that a watcher notices a new version.
func (r *Runner) describe(name string) (executor.Description, error) {
	ask, known := r.descriptions.LoadOrStore(name, sync.OnceValues(func() (executor.Description, error) {
		plugins := host.New(r.Plugins, rand.Text()+"/", func(s string) string { return s })
		defer plugins.Close()
		return plugins.Describe(name)
	}))
	if !known {
		time.AfterFunc(time.Minute, func() { r.descriptions.Delete(name) })
	}
	return ask.(func() (executor.Description, error))()
}
