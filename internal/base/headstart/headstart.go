// Package headstart starts a built-in plugin's process before it is asked for, so that it is initialised beside the runner, and not after it.
// The process then waits for its environment. It ends by itself if the runner does without taking it.
package headstart

import (
	"errors"
	"io"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/tau-run/tau-run/internal/base/process"
)

// ServePlugin is the argument with which a program starts itself as a built-in plugin. The plugin's name and the home follow it.
const ServePlugin = "serve-plugin"

// waitsVariable tells the process that its environment will come on its standard input.
const waitsVariable = "TAU_PLUGIN_WAITS"

// Plugin is a process that waits to become a plugin.
type Plugin struct {
	Cmd *exec.Cmd
	// Tag is what it carries. Lifeline is the host's end of its descriptor 3.
	Tag            string
	Lifeline       *os.File
	Stdout, Stderr io.ReadCloser

	stdin io.WriteCloser
}

// waiting has the plugins that have not been taken, by their names.
var waiting sync.Map

// Give starts the process for a plugin that needs no home. If that fails, the plugin is started in the usual way.
func Give(name string) {
	if p, err := start(name); err == nil {
		waiting.Store(name, p)
	}
}

func start(name string) (*Plugin, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	theirEnd, lifeline, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer theirEnd.Close()
	p := &Plugin{
		Cmd:      exec.Command(self, ServePlugin, name, ""),
		Tag:      strconv.Itoa(os.Getpid()) + "-" + strconv.FormatInt(time.Now().UnixNano(), 36) + "/",
		Lifeline: lifeline,
	}
	p.Cmd.Dir = "/"
	p.Cmd.Env = []string{waitsVariable + "=1", process.TagVar + "=" + p.Tag}
	p.Cmd.ExtraFiles = []*os.File{theirEnd}
	p.Cmd.SysProcAttr = process.Apart()
	var failures [3]error
	p.stdin, failures[0] = p.Cmd.StdinPipe()
	p.Stdout, failures[1] = p.Cmd.StdoutPipe()
	p.Stderr, failures[2] = p.Cmd.StderrPipe()
	if err := errors.Join(failures[:]...); err != nil {
		return nil, err
	}
	return p, p.Cmd.Start()
}

// Take returns the process that waits to become the plugin, or nil.
func Take(name string) *Plugin {
	taken, _ := waiting.LoadAndDelete(name)
	p, _ := taken.(*Plugin)
	return p
}

// Release lets the process go on, with this environment.
func (p *Plugin) Release(env []string) error {
	_, err := io.WriteString(p.stdin, strings.Join(env, "\x00"))
	return errors.Join(err, p.stdin.Close())
}

// Dismiss ends the processes that were not taken, and returns once they are gone.
func Dismiss() {
	for name := range waiting.Range {
		if p := Take(name.(string)); p != nil {
			_ = p.Cmd.Process.Kill()
			_ = p.Cmd.Wait()
			_ = p.Lifeline.Close()
		}
	}
}

// Await is for the start of a plugin. If that had a head start, it returns once the plugin has been released.
func Await() {
	if os.Getenv(waitsVariable) == "" {
		return
	}
	env, err := io.ReadAll(os.Stdin)
	if err != nil || len(env) == 0 {
		os.Exit(0)
	}
	os.Clearenv()
	for pair := range strings.SplitSeq(string(env), "\x00") {
		name, value, _ := strings.Cut(pair, "=")
		_ = os.Setenv(name, value) // The pairs come from an environment.
	}
}
