package host

import (
	"context"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/go-plugin"
	"google.golang.org/grpc"
	"google.golang.org/grpc/health/grpc_health_v1"

	"github.com/tau-run/tau-run/internal/base/digest"
	"github.com/tau-run/tau-run/internal/base/environ"
	"github.com/tau-run/tau-run/internal/base/headstart"
	"github.com/tau-run/tau-run/internal/base/lazy"
	"github.com/tau-run/tau-run/internal/base/logs"
	"github.com/tau-run/tau-run/internal/base/process"
	"github.com/tau-run/tau-run/pkg/executor"
	"github.com/tau-run/tau-run/pkg/executor/wire"
	"github.com/tau-run/tau-run/pkg/runner/engine"
)

const (
	startTimeout = 15 * time.Second
	exitGrace    = time.Second
	pingInterval = 5 * time.Second
	pingMisses   = 3
	stderrBytes  = 2 << 10
	// A socket's path may have about 100 bytes.
	maxSocketDir = 40
)

// pluginVariable is what a plugin's own process inherits. Commands get their environment from the order.
var pluginVariable = lazy.Regexp(`^(PATH|HOME|USER|LOGNAME|LANG|LC_\w+|TZ|TMPDIR|SSL_CERT_(FILE|DIR)|(?i:(HTTPS?|NO|ALL)_PROXY))=`)

type pluginProcess struct {
	name, token string
	entry       Entry
	// inherited has the variables that it got from its host, and ownTag is the tag that it carries itself.
	inherited   []string
	ownTag      string
	description executor.Description
	sha256      func() digest.Sum

	// tag and mask are those of the latest lease. lease is nil while the plugin is spare.
	tag   string
	mask  func(string) string
	lease atomic.Pointer[lease]

	cmd            *exec.Cmd
	hadHeadStart   bool
	client         *plugin.Client
	conn           wire.Connection
	lifeline       *os.File
	stderr         logs.Tail
	calls, running atomic.Int64
	groups         sync.Map

	// alive ends, with the cause, when the plugin is found dead or hung.
	alive    context.Context
	lose     context.CancelCauseFunc
	stopOnce sync.Once
}

func socketPlace(env []string, tag string) (parent, prefix string) {
	parent = environ.Get(env, "TMPDIR")
	if parent == "" || len(parent) > maxSocketDir {
		parent = "/tmp"
	}
	return parent, fmt.Sprintf("tau-%.12s-", strings.ReplaceAll(tag, "/", "-"))
}

// Sweep ends the processes of a host that has died, and removes the socket of a plugin that it was starting.
func Sweep(env []string, tag string) {
	process.Sweep(tag, 0)
	parent, prefix := socketPlace(env, tag)
	left, _ := fs.Glob(os.DirFS(parent), prefix+"*")
	for _, name := range left {
		_ = os.RemoveAll(filepath.Join(parent, name))
	}
}

// launch starts the plugin for its first lease.
func (p *pluginProcess) launch(first *lease) (err error) {
	if p.sha256, err = p.entry.check(p.name); err != nil {
		return err
	}
	sockets, err := os.MkdirTemp(socketPlace(p.inherited, first.tag))
	if err != nil {
		return err
	}
	// Once the host is connected, nobody else needs to find the socket.
	defer os.RemoveAll(sockets)

	p.mask = first.mask
	p.alive, p.lose = context.WithCancelCause(context.Background())
	config := p.clientConfig()
	if waiting := p.takeHeadStart(); waiting != nil {
		useHeadStart(config, waiting, p.environment(sockets), sockets)
	} else {
		theirEnd, err := p.prepareCommand(sockets)
		if err != nil {
			return err
		}
		defer theirEnd.Close()
		config.Cmd = p.cmd
	}
	if err := p.connect(config); err != nil {
		p.stop()
		return p.failure("plugin_failed", "did not start: "+strings.Join(strings.Fields(startProblem(err)), " "))
	}
	go p.watch()
	return nil
}

// takeHeadStart returns the process that was started ahead for this plugin, or nil. Only one that may be spare can do with its tag.
func (p *pluginProcess) takeHeadStart() *headstart.Plugin {
	if p.entry.Spares == nil {
		return nil
	}
	waiting := headstart.Take(p.name)
	if waiting != nil {
		p.hadHeadStart = true
		p.cmd = waiting.Cmd
		p.lifeline = waiting.Lifeline
		p.ownTag = waiting.Tag
	}
	return waiting
}

// prepareCommand returns the plugin's end of its lifeline, which must be closed once the plugin has started.
func (p *pluginProcess) prepareCommand(sockets string) (theirEnd *os.File, err error) {
	theirEnd, p.lifeline, err = os.Pipe()
	p.cmd = exec.Command(p.entry.Argv[0], p.entry.Argv[1:]...)
	p.cmd.Dir = "/"
	p.cmd.ExtraFiles = []*os.File{theirEnd}
	p.cmd.SysProcAttr = process.Apart()
	p.cmd.Env = p.environment(sockets)
	return theirEnd, err
}

func (p *pluginProcess) environment(sockets string) []string {
	own := []string{plugin.EnvUnixSocketDir + "=" + sockets, wire.TokenVar + "=" + p.token, process.TagVar + "=" + p.ownTag}
	return append(own, p.inherited...)
}

// startProblem drops go-plugin's guesses about a first line that is not the handshake.
func startProblem(err error) string {
	line, found := strings.CutPrefix(err.Error(), "Unrecognized remote plugin message: ")
	switch {
	case strings.Contains(line, "timeout while waiting"):
		return fmt.Sprintf("it was silent: no handshake came within %s", startTimeout)
	case !found && strings.Contains(strings.ToLower(line), "incompatible"),
		!found && strings.Contains(strings.ToLower(line), "unsupported plugin protocol"):
		return fmt.Sprintf("protocol mismatch: tau-run speaks version %d over gRPC (%s)", wire.Handshake.ProtocolVersion, line)
	case !found:
		return err.Error()
	}
	line, _, _ = strings.Cut(line, "\n")
	if line == "" {
		return "it exited before the handshake"
	}
	return fmt.Sprintf("it printed %.200q before the handshake", line)
}

func (p *pluginProcess) clientConfig() *plugin.ClientConfig {
	return &plugin.ClientConfig{
		HandshakeConfig:  wire.Handshake,
		Plugins:          plugin.PluginSet{wire.Name: &wire.Plugin{}},
		AllowedProtocols: []plugin.Protocol{plugin.ProtocolGRPC},
		GRPCDialOptions: []grpc.DialOption{
			grpc.WithIdleTimeout(0),
			grpc.WithStaticStreamWindowSize(wire.WindowBytes),
			grpc.WithStaticConnWindowSize(wire.WindowBytes),
		},
		SkipHostEnv:  true,
		StartTimeout: startTimeout,
		Logger:       hclog.NewNullLogger(),
		Stderr:       &p.stderr,
		SyncStdout:   &p.stderr,
		SyncStderr:   &p.stderr,
	}
}

func (p *pluginProcess) connect(config *plugin.ClientConfig) error {
	p.client = plugin.NewClient(config)
	protocol, err := p.client.Client()
	if err != nil {
		return err
	}
	dispensed, err := protocol.Dispense(wire.Name)
	if err != nil {
		return err
	}
	p.conn = dispensed.(wire.Connection)
	ctx, cancel := context.WithTimeout(p.alive, startTimeout)
	defer cancel()
	described, err := wire.NewExecutorClient(p.conn).Describe(ctx, &wire.Json{})
	if err != nil {
		return err
	}
	return json.Unmarshal(described.GetValue(), &p.description)
}

// watch notices a plugin that dies or freezes, with or without an attempt in flight.
func (p *pluginProcess) watch() {
	defer p.stop()
	health := grpc_health_v1.NewHealthClient(p.conn)
	ticks := time.Tick(pingInterval)
	for misses := 0; misses < pingMisses; {
		select {
		case <-p.alive.Done():
			return
		case <-p.conn.Exited:
			return
		case <-ticks:
		}
		ctx, cancel := context.WithTimeout(p.alive, pingInterval)
		if _, err := health.Check(ctx, &grpc_health_v1.HealthCheckRequest{Service: plugin.GRPCServiceName}); err != nil {
			misses++
		} else {
			misses = 0
		}
		cancel()
	}
	p.lose(executor.Errorf(string(engine.PluginHung), "stopped answering"))
}

func (p *pluginProcess) isLost() bool { return p.alive.Err() != nil }

// stop ends the plugin and all it started, and returns once they are gone.
func (p *pluginProcess) stop() {
	p.stopOnce.Do(func() {
		p.lose(executor.Errorf(string(engine.PluginCrashed), "crashed"))
		if p.entry.BuiltIn && p.cmd.Process != nil && p.running.Load() == 0 {
			_ = p.cmd.Process.Kill() // It has nothing to tidy, and the sweep below would only repeat its own.
		}
		_ = p.lifeline.Close()
		if p.cmd.Process == nil {
			return
		}
		p.groups.Range(func(group, _ any) bool {
			_ = syscall.Kill(-group.(int), syscall.SIGKILL)
			return true
		})
		if p.conn.Exited != nil {
			select {
			case <-p.conn.Exited:
			case <-time.After(exitGrace):
			}
		}
		process.Sweep(p.ownTag, p.cmd.Process.Pid)
		p.endLease(p.sweepLease)
		// Kill only tidies up by now, but it waits for ever on a pipe that a stranger holds.
		tidied := make(chan struct{})
		go func() {
			p.client.Kill()
			close(tidied)
		}()
		select {
		case <-tidied:
		case <-time.After(exitGrace):
		}
	})
}

func (p *pluginProcess) sweepLease(tag string) {
	if tag != p.ownTag {
		process.Sweep(tag, 0)
	}
}

func (p *pluginProcess) failure(code, what string) error {
	message := fmt.Sprintf("the %s plugin %s", p.name, p.mask(what))
	if tail := logs.Last(p.mask(p.stderr.String()), stderrBytes); tail != "" {
		message += "; its stderr ends:\n" + tail
	}
	return &executor.Error{Code: code, Message: message}
}
