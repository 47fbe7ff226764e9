// Package config reads the settings file.
package config

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"

	"github.com/tau-run/tau-run/internal/base/document"
	"github.com/tau-run/tau-run/internal/base/lazy"
)

var validName = lazy.Regexp(`^[A-Za-z0-9][\w.-]{0,63}$`)

// Settings is the whole file. Nothing needs it to exist.
type Settings struct {
	Executors []Executor `json:"executors"`
	Seats     []Seat     `json:"seats"`
	Budget    Budget     `json:"budget"`
	Sandbox   string     `json:"sandbox" is:"oneof=on|landlock|off"`

	// ChatSeat words the chat's answers. It is a seat, or executor:name.
	ChatSeat string `json:"chat_seat"`

	Schedules []Schedule `json:"schedules"`
	Tickets   []Tickets  `json:"tickets"`
	Watchdog  Watchdog   `json:"watchdog"`
	Retention Retention  `json:"retention"`
	// Notify is a command, and Webhook a URL, that gets each new alert as JSON.
	Notify  []string `json:"notify"`
	Webhook string   `json:"webhook"`

	Path string
	// EnvNames lists the variables that the file reads.
	EnvNames []string
	// WantsWebhook is set even if the URL is an env() that has no value here.
	WantsWebhook bool
	// Fault is why the file was refused. All is then as by default, but for the ways to tell someone.
	Fault error
}

// Executor holds one executor's defaults.
type Executor struct {
	document.Source
	Name   string         `json:"name" is:"required"`
	Price  *Price         `json:"price"`
	Config map[string]any `json:"config" is:"rest"`
}

// Seat is a named executor and config.
type Seat struct {
	document.Source
	Name          string         `json:"name" is:"required"`
	Executor      string         `json:"executor" is:"required"`
	MaxConcurrent int            `json:"max_concurrent" is:"min=1,max=1000"`
	Price         *Price         `json:"price"`
	Config        map[string]any `json:"config"`
}

// Price is in USD for a million tokens.
type Price struct {
	Input  float64 `json:"input" is:"required,min=0"`
	Output float64 `json:"output" is:"required,min=0"`
	// CachedInput is nil if it costs as much as other input.
	CachedInput *float64 `json:"cached_input" is:"min=0"`
}

// Of returns the cost of some tokens, where cached is a part of input.
func (p Price) Of(input, cached, output int64) float64 {
	cached = min(max(cached, 0), input)
	cachedPrice := *cmp.Or(p.CachedInput, &p.Input)
	return (float64(input-cached)*p.Input + float64(cached)*cachedPrice + float64(output)*p.Output) / 1e6
}

// Budget is shared by all runs.
type Budget struct {
	USDPerDay float64 `json:"usd_per_day" is:"positive"`
}

// Load reads the settings that the environment names. Its error is document.Diagnostics, and comes with settings that have a Fault.
func Load() (*Settings, error) {
	user, _ := os.UserHomeDir()
	base := cmp.Or(os.Getenv("XDG_CONFIG_HOME"), filepath.Join(user, ".config"))
	path, _ := filepath.Abs(cmp.Or(os.Getenv("TAU_CONFIG"), filepath.Join(base, "tau-run", "config.hcl")))
	s := &Settings{Path: path, Watchdog: defaultWatchdog()}
	raw, err := document.ReadFile(path)
	if errors.Is(err, os.ErrNotExist) || path == os.DevNull {
		return s, nil
	} else if err != nil {
		return s.refused(document.Read(path).Diagnostics)
	}
	name := path
	if !document.Known(name) {
		name += ".hcl"
	}
	d := document.Parse(name, raw)
	if len(d.Diagnostics) == 1 && d.Diagnostics[0].Code == "empty_file" {
		return s, nil
	}
	if d.Root != nil {
		s.decode(d)
	}
	if d.Diagnostics.HasErrors() {
		return s.refused(d.Diagnostics.Sorted(name))
	}
	return s, nil
}

func (s *Settings) refused(fault error) (*Settings, error) {
	return &Settings{
		Path:         s.Path,
		Watchdog:     defaultWatchdog(),
		Notify:       s.Notify,
		Webhook:      s.Webhook,
		WantsWebhook: s.WantsWebhook,
		EnvNames:     s.EnvNames,
		Fault:        fault,
	}, fault
}

func (s *Settings) decode(d *document.Document) {
	env := function.New(&function.Spec{
		Params: []function.Parameter{{Name: "name", Type: cty.String}},
		Type:   function.StaticReturnType(cty.String),
		Impl: func(args []cty.Value, _ cty.Type) (cty.Value, error) {
			s.EnvNames = append(s.EnvNames, args[0].AsString())
			return cty.StringVal(os.Getenv(args[0].AsString())), nil
		},
	})
	d.Scope = &hcl.EvalContext{
		Variables: map[string]cty.Value{"var": cty.EmptyObjectVal},
		Functions: map[string]function.Function{"env": env},
	}
	d.Decode(d.Root, s)
	seen := map[string]bool{}
	check := func(source document.Source, kind, name string) {
		if seen[kind+name] || !validName.MatchString(name) {
			d.Error(source.At("name"), "invalid_id", fmt.Sprintf("%q is not a valid %s name, or is used twice", name, kind),
				"Give it a name of its own, made of letters, digits, dots, - and _.")
		}
		seen[kind+name] = true
	}
	for _, e := range s.Executors {
		check(e.Source, "executor", e.Name)
	}
	for _, entry := range s.Schedules {
		check(entry.Source, "schedule", entry.Name)
	}
	s.checkWatchdog(d)
	s.checkTickets(d)
	for _, seat := range s.Seats {
		check(seat.Source, "seat", seat.Name)
		if seat.Executor == "human" || seat.Executor == "scheduler" {
			d.Error(seat.At("executor"), "invalid_value", "a seat's executor must do work", "Name a plugin, or local.")
		}
	}
}

// variables are laid over an executor's settings. Of two for one key, the later wins.
var variables = map[string][][2]string{
	"colleague": {{"base_url", "COLLEAGUE_BASE_URL"}, {"model", "COLLEAGUE_MODEL"}, {"api_key", "COLLEAGUE_API_KEY"}},
	"github":    {{"token", "GITHUB_TOKEN"}, {"token", "GH_TOKEN"}},
	"search":    {{"api_key", "BRAVE_SEARCH_API_KEY"}, {"api_key", "BRAVE_API_KEY"}},
}

// Resolve lays a seat over its executor's defaults and variables. seat may be "".
func (s *Settings) Resolve(executor, seat string) Seat {
	resolved := Seat{Name: seat, Executor: executor, Config: map[string]any{}}
	for _, e := range s.Executors {
		if e.Name == executor {
			resolved.Price = e.Price
			maps.Copy(resolved.Config, e.Config)
		}
	}
	ownToken := resolved.Config["token"]
	for _, pair := range variables[executor] {
		// The settings' token goes with their server, which may not be the one that a variable is for.
		if value := os.Getenv(pair[1]); value != "" && (pair[0] != "token" || ownToken == nil) {
			resolved.Config[pair[0]] = value
		}
	}
	for _, own := range s.Seats {
		if own.Name == seat {
			resolved.Price = cmp.Or(own.Price, resolved.Price)
			resolved.MaxConcurrent = own.MaxConcurrent
			maps.Copy(resolved.Config, own.Config)
		}
	}
	return resolved
}

// Mentions reports whether an executor has settings or variables of its own.
func (s *Settings) Mentions(executor string) bool {
	return len(s.Resolve(executor, "").Config) > 0 || slices.ContainsFunc(s.Executors, func(e Executor) bool {
		return e.Name == executor
	})
}

// SeatExecutors maps each seat to its executor.
func (s *Settings) SeatExecutors() map[string]string {
	executors := map[string]string{}
	for _, seat := range s.Seats {
		executors[seat.Name] = seat.Executor
	}
	return executors
}
