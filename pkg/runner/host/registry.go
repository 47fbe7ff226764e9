package host

import (
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/renameio/v2"

	"github.com/tau-run/tau-run/internal/base/digest"
	"github.com/tau-run/tau-run/internal/base/durable"
	"github.com/tau-run/tau-run/pkg/executor"
)

// Prefix starts the name of a plugin's file.
const Prefix = "tau-executor-"

const pinsDir = "pins"

// Entry is how to start one plugin.
type Entry struct {
	Argv    []string
	BuiltIn bool
	// SHA256 gives a built-in plugin's digest.
	SHA256 func() digest.Sum
	// Pin is the digest that it was installed with, or "" for one that was put there by hand.
	Pin string
	// Spares, if set, keeps the plugin for another run if it has taken no order, or if it is Stateless.
	Spares *Spares
	// Stateless is set if the plugin keeps nothing of an order that has ended.
	Stateless bool
}

// Registry maps each executor to its plugin.
type Registry map[string]Entry

// Discover adds the plugins in dir to the built-in ones. It looks nowhere else.
func Discover(builtIn Registry, dir string) Registry {
	registry := Registry{}
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if name, isPlugin := strings.CutPrefix(entry.Name(), Prefix); isPlugin {
			pin, err := os.ReadFile(filepath.Join(dir, pinsDir, name))
			if !errors.Is(err, os.ErrNotExist) && len(pin) == 0 {
				pin = []byte("unreadable")
			}
			registry[name] = Entry{Argv: []string{filepath.Join(dir, entry.Name())}, Pin: strings.TrimSpace(string(pin))}
		}
	}
	maps.Copy(registry, builtIn)
	return registry
}

// Names lists the executors.
func (r Registry) Names() []string { return slices.Sorted(maps.Keys(r)) }

// Install copies a plugin into dir and pins it. The pin goes first, so that a crash leaves no plugin unpinned.
func Install(dir, name string, program []byte) error {
	if err := os.MkdirAll(filepath.Join(dir, pinsDir), 0o700); err != nil {
		return err
	}
	if err := durable.WriteFile(filepath.Join(dir, pinsDir, name), []byte(digest.Of(program).String()+"\n")); err != nil {
		return err
	}
	return renameio.WriteFile(filepath.Join(dir, Prefix+name), program, 0o700, renameio.WithTempDir(dir))
}

// Remove deletes a plugin from dir, and then its pin.
func Remove(dir, name string) error {
	if err := os.Remove(filepath.Join(dir, Prefix+name)); err != nil {
		return err
	}
	return os.RemoveAll(filepath.Join(dir, pinsDir, name))
}

// check hashes the plugin's file before each launch, and holds it to its pin.
func (e Entry) check(name string) (sha256 func() digest.Sum, err error) {
	if e.BuiltIn {
		go e.SHA256() // This is done while the plugin starts.
		return e.SHA256, nil
	}
	now, err := digest.OfFile(e.Argv[0])
	if err != nil {
		return nil, executor.Errorf("plugin_failed", "cannot read the %s plugin: %v", name, err)
	}
	if e.Pin != "" && !now.Is(e.Pin) {
		return nil, executor.Errorf(
			"plugin_changed",
			"the %s plugin has changed since it was installed: if you trust it, run tau-run plugin install %s",
			name,
			e.Argv[0],
		)
	}
	return func() digest.Sum { return now }, nil
}
