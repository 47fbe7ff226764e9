// Package fleet has attempts made on other machines. A Courier sends them from the runner, and Work makes them on a worker.
// The parcels between the two travel through a carrier plugin.
package fleet

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tau-run/tau-run/internal/base/digest"
	"github.com/tau-run/tau-run/internal/base/durable"
	"github.com/tau-run/tau-run/pkg/executor"
	"github.com/tau-run/tau-run/pkg/runner/attempt"
	"github.com/tau-run/tau-run/pkg/runner/engine"
	"github.com/tau-run/tau-run/pkg/runner/host"
)

// awayDir has a folder for each attempt that may be on a worker. It keeps the reply until the result is in the journal.
const awayDir = "away"

const recallPatience = 30 * time.Second

// Courier sends the attempts of one run to workers.
type Courier struct {
	Site *attempt.Site
	// Carrier names the plugin that carries them.
	Carrier string
}

// ID is the name under which workers know an attempt.
func ID(run *engine.Run, a *engine.Attempt) string {
	return digest.Of(fmt.Appendln(nil, run.ID, run.Started.UnixNano(), a.Dir())).Short(32)
}

func (c Courier) dir(id string) string { return filepath.Join(c.Site.Dir, awayDir, id) }

// carry gives the carrier an order, with its settings and the runner's environment.
func (c Courier) carry(ctx context.Context, remote executor.Remote, call host.Call) (executor.Result, error) {
	call.Order.Remote = &remote
	call.Order.Config = c.Site.Machine.Settings.Resolve(c.Carrier, "").Config
	call.Order.HostEnv = c.Site.Environ
	call.Order.Paths.Scratch = c.dir(remote.ID)
	return c.Site.Plugins.Execute(ctx, c.Carrier, call)
}

// Forget removes the reply of an attempt whose result is in the journal. What stays goes when the run stops.
func (c Courier) Forget(id string) { _ = durable.RemoveAll(c.dir(id)) }

// recall ends an attempt on its worker, and removes what was sent.
func (c Courier) recall(id string) error {
	ctx, cancel := context.WithTimeout(context.Background(), recallPatience)
	defer cancel()
	if _, err := c.carry(ctx, executor.Remote{ID: id, Recall: true}, host.Call{Stdout: io.Discard, Stderr: io.Discard}); err != nil {
		return err
	}
	return durable.RemoveAll(c.dir(id))
}

// RecallAll leaves on workers only what a resume will attach to. It returns the first failure.
func (c Courier) RecallAll(run *engine.Run) error {
	awaited := map[string]bool{}
	for _, a := range run.Awaited() {
		awaited[ID(run, a)] = true
	}
	var recalls errgroup.Group
	entries, _ := os.ReadDir(c.dir(""))
	for _, entry := range entries {
		if !awaited[entry.Name()] {
			recalls.Go(func() error { return c.recall(entry.Name()) })
		}
	}
	return recalls.Wait()
}
