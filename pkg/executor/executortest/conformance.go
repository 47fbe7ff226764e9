// Package executortest tests a plugin, in any language, over the wire.
package executortest

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/tau-run/tau-run/internal/base/durable"
	"github.com/tau-run/tau-run/pkg/executor"
	"github.com/tau-run/tau-run/pkg/runner/host"
)

const subject, patience = "tested", time.Minute

// Outcome is how one test went.
type Outcome struct {
	Name string `json:"name"`
	// Status is PASS, FAIL or SKIP.
	Status  string `json:"status"`
	Message string `json:"message,omitempty"`
}

type skip string

func (s skip) Error() string { return string(s) }

// Kit is one plugin under test.
type Kit struct {
	Plugin host.Entry
	// Config replaces the plugin's example_config.
	Config executor.Config
	// HostCommand is a command that calls Hold on the same plugin, given a folder and a tag.
	HostCommand []string

	dir, tag    string
	plugins     *host.Host
	description executor.Description
}

func (k *Kit) open(dir, tag string) {
	k.dir = dir
	k.tag = tag
	k.plugins = host.New(host.Registry{subject: k.Plugin}, os.Environ(), tag, func(s string) string { return s })
}

// Run makes every test, and tells report of each. It stops early only if the plugin cannot describe itself.
func (k *Kit) Run(ctx context.Context, report func(Outcome)) error {
	dir, err := os.MkdirTemp("", "tau-plugin-test")
	if err != nil {
		return err
	}
	defer durable.RemoveAll(dir) //nolint:errcheck // It is only scratch.
	k.open(dir, rand.Text()+"/")
	defer k.plugins.Close()
	for i, test := range tests {
		limited, cancel := context.WithTimeout(ctx, patience)
		err := test.run(k, limited)
		cancel()
		outcome := Outcome{Name: test.name, Status: executor.Pass}
		if err != nil {
			outcome.Status = executor.Fail
			outcome.Message = err.Error()
		}
		if _, skipped := errors.AsType[skip](err); skipped {
			outcome.Status = "SKIP"
		}
		report(outcome)
		if ctx.Err() != nil || i == 0 && err != nil {
			break
		}
	}
	return ctx.Err()
}

// trial is one call, and what came back on it.
type trial struct {
	host.Call
	stdout, stderr bytes.Buffer
}

func (k *Kit) trial() *trial {
	dir, _ := os.MkdirTemp(k.dir, "") // If this fails, so does the call.
	t := &trial{}
	t.Stdout = &t.stdout
	t.Stderr = &t.stderr
	t.Order = executor.Order{
		RunID:          "test",
		DagID:          "test",
		NodeID:         "test",
		Attempt:        1,
		IdempotencyKey: rand.Text(),
		Env:            append(os.Environ(), "SHARED="+k.dir),
		Goal: map[string]any{
			"goal_id":      "test",
			"goal_version": 1,
			"goal_hash":    "sha256:test",
			"summary":      "The plugin conforms.",
		},
		Paths: executor.Paths{
			Work:      dir,
			Artifacts: dir,
			Deps:      dir,
			Scratch:   dir,
			Contract:  dir,
			WorkOrder: filepath.Join(dir, "order.json"),
		},
	}
	if k.description.ReadsEnvironment {
		t.Order.HostEnv = os.Environ()
	}
	_ = os.WriteFile(t.Order.Paths.WorkOrder, []byte("{}"), 0o600)
	return t
}

func (k *Kit) drill(script string) *trial {
	t := k.trial()
	t.Order.Drill = &executor.Drill{Command: []string{"sh", "-c", script}}
	return t
}

// pass makes a call that must claim PASS, and exit 0 if it gives an exit code.
func (k *Kit) pass(ctx context.Context, t *trial) (executor.Result, error) {
	result, err := k.plugins.Execute(ctx, subject, t.Call)
	switch {
	case err != nil:
	case result.Status != executor.Pass:
		err = fmt.Errorf("the result is %q: %s", result.Status, result.Summary)
	case t.Order.Drill != nil && (result.ExitCode == nil || *result.ExitCode != 0):
		err = errors.New("the drill's command was not run, or did not exit 0")
	}
	return result, err
}

func await(ctx context.Context, what string, happened func() bool) error {
	for !happened() {
		select {
		case <-ctx.Done():
			return errors.New("gave up waiting for " + what)
		case <-time.After(10 * time.Millisecond):
		}
	}
	return nil
}

func (k *Kit) awaitFile(ctx context.Context, name string) error {
	return await(ctx, "the drill's command to start", func() bool {
		_, err := os.Stat(filepath.Join(k.dir, name))
		return err == nil
	})
}

// Hold is the host that the kit kills: it starts a long drill, and waits.
func (k *Kit) Hold(ctx context.Context, dir, tag string) error {
	k.open(dir, tag)
	defer k.plugins.Close()
	_, err := k.pass(ctx, k.drill(`sleep 600 & touch "$SHARED/held"; wait`))
	return err
}
