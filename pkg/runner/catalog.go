package runner

import (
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

	"github.com/tau-run/tau-run/internal/base/document"
	"github.com/tau-run/tau-run/pkg/contract"
	"github.com/tau-run/tau-run/pkg/executor"
	"github.com/tau-run/tau-run/pkg/runner/host"
)

// catalog tells the contract reader what this machine has.
type catalog struct {
	*Runner
	plugins host.Registry
}

func (c catalog) Executors() []string      { return c.plugins.Names() }
func (c catalog) BuiltIn(name string) bool { return c.plugins[name].BuiltIn }
func (c catalog) Seats() map[string]string { return c.Settings.SeatExecutors() }
func (c catalog) HasDailyBudget() bool     { return c.Settings.Budget.USDPerDay > 0 }

func (c catalog) Describe(n *contract.Node) (contract.Traits, []contract.ConfigMistake, error) {
	seat := c.Settings.Resolve(n.Executor, n.Seat)
	traits := contract.Traits{Priced: seat.Price != nil, MaxConcurrent: seat.MaxConcurrent}
	if n.Queue != "" {
		traits.MaxConcurrent = 0 // each worker keeps to its own
	}
	if n.Executor == contract.Local {
		return traits, nil, nil
	}
	d, err := c.Runner.Describe(n.Executor)
	if err != nil {
		return traits, nil, err
	}
	maps.Copy(seat.Config, n.Config)
	maps.DeleteFunc(seat.Config, func(_ string, value any) bool { return value == nil })
	traits.Model, traits.Contained, traits.RunsNothing, traits.Version, traits.SHA256 = d.Model, d.Contained, d.RunsNothing, d.Version, d.SHA256
	traits.Research, traits.Governed, traits.Online = d.Research, d.Governed, d.Online
	traits.Priced = traits.Priced || d.reportsCost.Validate(seat.Config) == nil
	failure, _ := errors.AsType[*jsonschema.ValidationError](d.schema.Validate(seat.Config))
	mistakes := slices.DeleteFunc(d.mistakes(failure, n), func(m contract.ConfigMistake) bool { return m.Message == "" && m.Known == nil })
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
	SHA256 string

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
		if what.Missing = slices.DeleteFunc(what.Missing, func(key string) bool { _, given := n.Config[key]; return given || n.Queue != "" }); len(what.Missing) == 0 {
			return []contract.ConfigMistake{{}}
		}
	}
	if found != nil {
		return found
	}
	return []contract.ConfigMistake{{Path: failure.InstanceLocation, Message: failure.ErrorKind.LocalizedString(message.NewPrinter(language.English))}}
}

// Describe starts a plugin just to ask it. The answer lasts a few seconds, so that a watcher notices a new version.
func (r *Runner) Describe(name string) (Described, error) {
	ask, known := r.descriptions.LoadOrStore(name, sync.OnceValues(func() (Described, error) { return r.ask(name) }))
	described, err := ask.(func() (Described, error))()
	if !known {
		time.AfterFunc(5*time.Second, func() { r.descriptions.Delete(name) })
	}
	return described, err
}

func (r *Runner) ask(name string) (d Described, err error) {
	plugins := host.New(r.Plugins(), rand.Text()+"/", func(s string) string { return s })
	defer plugins.Close()
	if d.Description, err = plugins.Describe(name); err != nil {
		return d, err
	}
	if plugin, err := plugins.Identify(name); err == nil && !r.Plugins()[name].BuiltIn {
		d.SHA256 = plugin().SHA256
	}
	compile := func(text []byte, otherwise any) *jsonschema.Schema {
		_ = document.UnmarshalJSON(text, &otherwise) // there may be none
		schema, invalid := document.CompileSchema(otherwise)
		if invalid != nil {
			err = fmt.Errorf("the %s plugin describes itself with an invalid JSON Schema: %w", name, invalid)
		}
		return schema
	}
	d.schema, d.reportsCost = compile(d.ConfigSchema, true), compile(d.ReportsCost, false)
	return d, err
}
