package host

import (
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"slices"
	"strconv"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/go-plugin"
	"github.com/hashicorp/go-plugin/runner"

	"github.com/tau-run/tau-run/internal/base/headstart"
)

// useHeadStart has go-plugin take over a process that is there already. sockets is a folder that the caller removes.
func useHeadStart(config *plugin.ClientConfig, waiting *headstart.Plugin, env []string, sockets string) {
	config.UnixSocketConfig = &plugin.UnixSocketConfig{TempDir: sockets}
	config.RunnerFunc = func(_ hclog.Logger, asked *exec.Cmd, _ string) (runner.Runner, error) {
		return startedRunner{waiting, slices.Concat(asked.Env, env)}, nil
	}
}

// startedRunner is go-plugin's runner.Runner for such a process.
type startedRunner struct {
	plugin *headstart.Plugin
	env    []string
}

func (r startedRunner) Start(context.Context) error     { return r.plugin.Release(r.env) }
func (r startedRunner) Wait(context.Context) error      { return r.plugin.Cmd.Wait() }
func (r startedRunner) Diagnose(context.Context) string { return "" }
func (r startedRunner) Stdout() io.ReadCloser           { return r.plugin.Stdout }
func (r startedRunner) Stderr() io.ReadCloser           { return r.plugin.Stderr }
func (r startedRunner) Name() string                    { return r.plugin.Cmd.Path }
func (r startedRunner) ID() string                      { return strconv.Itoa(r.plugin.Cmd.Process.Pid) }

func (r startedRunner) Kill(context.Context) error {
	if err := r.plugin.Cmd.Process.Kill(); !errors.Is(err, os.ErrProcessDone) {
		return err
	}
	return nil
}

func (startedRunner) PluginToHost(network, address string) (string, string, error) {
	return network, address, nil
}

func (startedRunner) HostToPlugin(network, address string) (string, string, error) {
	return network, address, nil
}
