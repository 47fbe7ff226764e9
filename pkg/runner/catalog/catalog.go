// Package catalog says which executors and seats a machine has, and what they declare of themselves.
package catalog

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"
	"golang.org/x/text/language"
	"golang.org/x/text/message"

	"github.com/tau-run/tau-run/internal/base/config"
	"github.com/tau-run/tau-run/internal/base/digest"
	"github.com/tau-run/tau-run/internal/base/document"
	"github.com/tau-run/tau-run/internal/base/secret"
	"github.com/tau-run/tau-run/pkg/contract"
	"github.com/tau-run/tau-run/pkg/executor"
	"github.com/tau-run/tau-run/pkg/runner/host"
)

// Catalog is safe for concurrent use.
type Catalog struct {
	Settings *config.Settings
	Plugins  func() host.Registry
	Environ  []string

	descriptions sync.Map
}

// Now returns the catalog for reading contracts, with the plugins that are installed at this moment.
func (c *Catalog) Now() contract.Catalog { return installed{c, c.Plugins()} }

type installed struct {
	*Catalog
	plugins host.Registry
}

func (c installed) Executors() []string      { return c.plugins.Names() }
func (c installed) BuiltIn(name string) bool { return c.plugins[name].BuiltIn }
func (c installed) Seats() map[string]string { return c.Settings.SeatExecutors() }
func (c installed) HasDailyBudget() bool     { return c.Settings.Budget.USDPerDay > 0 }

func (c installed) Describe(n *contract.Node) (contract.Traits, []contract.ConfigMistake, error) {
	seat := c.Settings.Resolve(n.Executor, n.Seat)
	traits := contract.Traits{Priced: seat.Price != nil, MaxConcurrent: seat.MaxConcurrent}
	if n.Queue != "" {
		traits.MaxConcurrent = 0 // Each worker keeps to its own.
	}
	if n.RunsCommand() {
		return traits, nil, nil
	}
	d, err := c.Catalog.Describe(n.Executor)
	if err != nil {
		return traits, nil, err
	}
	maps.Copy(seat.Config, n.Config)
	maps.DeleteFunc(seat.Config, func(_ string, value any) bool { return value == nil })
	traits.Model = d.Model
	traits.Contained = d.Contained
	traits.RunsNothing = d.RunsNothing
	traits.Version = d.Version
	traits.SHA256 = d.SHA256
	traits.Research = d.Research
	traits.Governed = d.Governed
	traits.Online = d.Online
	traits.Continues = d.Continues
	traits.SeatKeys = d.SeatKeys
	traits.Priced = traits.Priced || d.reportsCost.Validate(seat.Config) == nil
	failure, _ := errors.AsType[*jsonschema.ValidationError](d.schema.Validate(seat.Config))
	mistakes := slices.DeleteFunc(d.mistakes(failure, n), func(m contract.ConfigMistake) bool {
		return m.Message == "" && m.Known == nil
	})
	for _, key := range slices.Sorted(maps.Keys(n.Config)) {
		if property := d.schema.Properties[key]; property != nil && property.ReadOnly {
			mistakes = append(mistakes, contract.ConfigMistake{Path: []string{key}, Message: "only the settings may give this"})
		}
	}
	return traits, mistakes, nil
}

// Described is what a plugin says of itself. SHA256 is that of a third party's file.
type Described struct {
	executor.Description
	SHA256 digest.Sum

	schema, reportsCost *jsonschema.Schema
}

// Keys lists the keys of its config.
func (d Described) Keys() []string {
	return append([]string{}, slices.Sorted(maps.Keys(d.schema.Properties))...)
}

func (d Described) mistakes(failure *jsonschema.ValidationError, n *contract.Node) (found []contract.ConfigMistake) {
	if failure == nil {
		return nil
	}
	for _, cause := range failure.Causes {
		found = append(found, d.mistakes(cause, n)...)
	}
	switch what := failure.ErrorKind.(type) {
	case *kind.AdditionalProperties:
		if len(failure.InstanceLocation) > 0 {
			break
		}
		for _, key := range slices.Sorted(slices.Values(what.Properties)) {
			found = append(found, contract.ConfigMistake{Path: []string{key}, Known: d.Keys()})
		}
	case *kind.Required:
		// A value that is not known yet, such as a missing variable's or a worker's setting, has been given all the same.
		what.Missing = slices.DeleteFunc(what.Missing, func(key string) bool {
			_, given := n.Config[key]
			return given || n.Queue != ""
		})
		if len(what.Missing) == 0 {
			return []contract.ConfigMistake{{}}
		}
	}
	if found != nil {
		return found
	}
	return []contract.ConfigMistake{{
		Path:    failure.InstanceLocation,
		Message: failure.ErrorKind.LocalizedString(message.NewPrinter(language.English)),
	}}
}

// Describe starts a plugin just to ask it. The answer lasts a few seconds, so that a watcher notices a new version.
func (c *Catalog) Describe(name string) (Described, error) {
	ask, known := c.descriptions.LoadOrStore(name, sync.OnceValues(func() (Described, error) { return c.ask(name) }))
	described, err := ask.(func() (Described, error))()
	if !known {
		time.AfterFunc(5*time.Second, func() { c.descriptions.Delete(name) })
	}
	return described, err
}

func (c *Catalog) ask(name string) (d Described, err error) {
	plugins := host.New(c.Plugins(), c.Environ, rand.Text()+"/", func(s string) string { return s })
	defer plugins.Close()
	if d.Description, err = plugins.Describe(name); err != nil {
		return d, err
	}
	if plugin, err := plugins.Identify(name); err == nil && !c.Plugins()[name].BuiltIn {
		d.SHA256 = plugin().SHA256
	}
	compile := func(text []byte, otherwise any) *jsonschema.Schema {
		_ = document.UnmarshalJSON(text, &otherwise) // There may be none.
		schema, invalid := document.CompileSchema(otherwise)
		if invalid != nil {
			err = fmt.Errorf("the %s plugin describes itself with an invalid JSON Schema: %w", name, invalid)
		}
		return schema
	}
	d.schema, d.reportsCost = compile(d.ConfigSchema, true), compile(d.ReportsCost, false)
	return d, err
}

// Probe asks an executor, or a seat of it, whether its backend is there. config is laid over the settings.
func (c *Catalog) Probe(ctx context.Context, name, seat string, config executor.Config) executor.Health {
	resolved := c.Settings.Resolve(name, seat).Config
	maps.Copy(resolved, config)
	mask := secret.FromEnvironment(c.Environ, nil, c.Settings.EnvNames)
	for key, value := range resolved {
		if text, isText := value.(string); isText && secret.LooksSecret(key) {
			mask = mask.With(text)
		}
	}
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	plugins := host.New(c.Plugins(), c.Environ, rand.Text()+"/", mask.String)
	defer plugins.Close()
	health, err := plugins.Probe(ctx, name, resolved)
	if err != nil {
		health = executor.Health{Message: err.Error()}
	}
	health.Message = mask.String(health.Message)
	return health
}
