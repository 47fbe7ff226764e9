package main

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strings"

	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/contrib/envconfig"
	"go.temporal.io/sdk/log"
)

const activityName = "tau-run.attempt.v1"

// notStarted is the type of a failure before the worker has run anything.
const notStarted = "not_started"

// ticket is all that Temporal is told about an attempt.
type ticket struct {
	// Parcel is the commit that holds the parcel. Its parent is Commit, if there is one.
	Parcel, Commit string
	// Cache tells one of the runner's repositories from the others.
	Cache string
}

// environment lets Temporal's settings be read from the runner's variables, which a plugin does not inherit.
type environment []string

func (e environment) Environ() []string { return e }

func (e environment) LookupEnv(name string) (string, bool) {
	for _, pair := range slices.Backward(e) {
		if value, found := strings.CutPrefix(pair, name+"="); found {
			return value, true
		}
	}
	return "", false
}

func dial(ctx context.Context, env environment, identity string) (client.Client, error) {
	options, err := envconfig.LoadClientOptions(envconfig.LoadClientOptionsRequest{EnvLookup: env})
	if err != nil {
		return nil, fmt.Errorf("the TEMPORAL_ variables cannot be used: %w", err)
	}
	options.Identity = identity
	options.Logger = log.NewStructuredLogger(slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelWarn})))
	c, err := client.DialContext(ctx, options)
	if err != nil {
		return nil, fmt.Errorf("cannot reach Temporal: start it, or set TEMPORAL_ADDRESS (%w)", err)
	}
	return c, nil
}
