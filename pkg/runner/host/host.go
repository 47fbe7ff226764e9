// Package host finds, launches, reuses and reaps executor plugins.
package host

import (
	"context"
	"encoding/json"
	"strconv"
	"sync"

	"github.com/tau-run/tau-run/pkg/executor"
	"github.com/tau-run/tau-run/pkg/executor/wire"
	"github.com/tau-run/tau-run/pkg/runner/engine"
)

// Host keeps one process for each executor in use.
type Host struct {
	registry Registry
	environ  []string
	tag      string
	mask     func(string) string

	mu       sync.Mutex
	slots    map[string]*slot
	launches int
	// early waits for the plugins that Prepare is starting.
	early sync.WaitGroup
}

type slot struct {
	sync.Mutex
	plugin *pluginProcess
}

// New makes a host whose processes all carry tag, and inherit a few variables of environ. mask is applied to what plugins print.
func New(registry Registry, environ []string, tag string, mask func(string) string) *Host {
	return &Host{registry: registry, environ: environ, tag: tag, mask: mask, slots: map[string]*slot{}}
}

// running returns the executor's process, starting it if it is not running.
func (h *Host) running(name string) (*pluginProcess, error) {
	h.mu.Lock()
	if h.slots[name] == nil {
		h.slots[name] = &slot{}
	}
	h.launches++
	s := h.slots[name]
	number := strconv.Itoa(h.launches)
	h.mu.Unlock()

	s.Lock()
	defer s.Unlock()
	if s.plugin != nil && !s.plugin.isLost() {
		return s.plugin, nil
	}
	if h.registry[name].Argv == nil {
		return nil, executor.Errorf("plugin_failed", "there is no executor %q: add it with tau-run plugin install", name)
	}
	if s.plugin != nil {
		s.plugin.release()
	}
	var err error
	s.plugin, err = h.acquire(name, number)
	return s.plugin, err
}

// Prepare starts a built-in plugin while the caller does other things. The plugin's first use tries again if that fails.
func (h *Host) Prepare(name string) {
	if h.registry[name].BuiltIn {
		h.early.Go(func() { _, _ = h.running(name) })
	}
}

// Describe asks an executor about itself.
func (h *Host) Describe(name string) (executor.Description, error) {
	p, err := h.running(name)
	if err != nil {
		return executor.Description{}, err
	}
	return p.description, nil
}

// Identify returns the version and the digest of the plugin that is serving an executor. The digest may take a while.
func (h *Host) Identify(name string) (func() *engine.Plugin, error) {
	p, err := h.running(name)
	if err != nil {
		return nil, err
	}
	return func() *engine.Plugin {
		return &engine.Plugin{Name: name, Version: p.description.Version, SHA256: p.sha256()}
	}, nil
}

// Probe asks an executor whether its backend is there.
func (h *Host) Probe(ctx context.Context, name string, config executor.Config) (health executor.Health, err error) {
	p, err := h.running(name)
	if err != nil {
		return health, err
	}
	request, err := json.Marshal(config)
	if err != nil {
		return health, err
	}
	answer, err := wire.NewExecutorClient(p.conn).Probe(ctx, &wire.Json{Value: request})
	if err != nil {
		return health, p.broken(err)
	}
	err = p.decode(answer.GetValue(), &health)
	return health, err
}

// Execute has an executor make one attempt. When it returns after ctx has
// ended, or for an order with Thorough set, none of the attempt's processes is left.
func (h *Host) Execute(ctx context.Context, name string, call Call) (executor.Result, error) {
	p, err := h.running(name)
	if err != nil {
		return executor.Result{}, err
	}
	return p.execute(ctx, call)
}

// Close ends whatever the plugins have started, and lets go of them.
func (h *Host) Close() {
	h.early.Wait()
	var stopping sync.WaitGroup
	for _, s := range h.slots {
		if s.plugin != nil {
			stopping.Go(s.plugin.release)
		}
	}
	stopping.Wait()
	clear(h.slots)
}
