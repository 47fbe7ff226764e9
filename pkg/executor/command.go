package executor

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/tau-run/tau-run/internal/base/process"
	"github.com/tau-run/tau-run/pkg/executor/confiner"
)

const (
	termGrace     = time.Second
	announceAfter = 10 * time.Millisecond
	maxPipeBytes  = 1 << 20
)

type (
	// Sandbox is what a confined command may touch.
	Sandbox = confiner.Sandbox
	// View is a confined command's own file system.
	View = confiner.View
	// Mount is one folder of a View.
	Mount = confiner.Mount
)

// CanConfine says why this machine cannot enforce a sandbox, or returns nil.
func CanConfine(network bool) error { return confiner.CanConfine(network) }

// Cmd is a command that runs in the order's sandbox and in a process group of its own.
type Cmd struct {
	Argv []string
	Dir  string
	Env  []string
	// Stdin is closed after these bytes.
	Stdin          []byte
	Stdout, Stderr io.Writer

	sandbox  *Sandbox
	reporter Reporter
}

// Command prepares argv to run in the order's work folder, logging to the reporter.
func Command(order Order, reporter Reporter, argv ...string) *Cmd {
	return &Cmd{
		Argv:     argv,
		Dir:      order.Paths.Work,
		Env:      slices.Clone(order.Env),
		Stdout:   reporter.Stdout(),
		Stderr:   reporter.Stderr(),
		sandbox:  order.Sandbox,
		reporter: reporter,
	}
}

// Run returns the exit code, or 128 plus the signal that ended the command.
// Whatever the command leaves running in its group is killed. If ctx ends
// first, Run returns its error, whatever the command then exits with.
func (c *Cmd) Run(ctx context.Context) (int, error) {
	cmd, err := c.prepare()
	if err != nil {
		return 0, err
	}
	var drains []func()
	defer func() {
		for _, drain := range drains {
			drain()
		}
	}()
	for target, to := range map[*io.Writer]io.Writer{&cmd.Stdout: c.Stdout, &cmd.Stderr: c.Stderr} {
		pipe, drain, err := forward(to)
		if err != nil {
			return 0, err
		}
		*target = pipe
		drains = append(drains, drain)
	}
	if err := ctx.Err(); err != nil {
		return 0, err
	}
	if err := cmd.Start(); err != nil {
		return 0, Errorf("command_failed", "cannot start %s: %v", c.Argv[0], err)
	}
	group := cmd.Process.Pid
	// The host also sweeps the plugin's session, so a brief command is spared the two messages.
	announced := make(chan func(), 1)
	announcing := time.AfterFunc(announceAfter, func() { announced <- c.announce(group) })
	exited := make(chan struct{})
	stopWatching := context.AfterFunc(ctx, func() {
		_ = syscall.Kill(-group, syscall.SIGTERM)
		select {
		case <-exited:
		case <-time.After(termGrace):
			_, _ = cmd.Process.Kill(), syscall.Kill(-group, syscall.SIGKILL)
		}
	})
	_ = cmd.Wait() // The state below says all that matters.
	close(exited)
	if !stopWatching() {
		err = ctx.Err()
	}
	_ = syscall.Kill(-group, syscall.SIGKILL)
	if !announcing.Stop() {
		(<-announced)()
	}
	return process.ExitCode(cmd.ProcessState.Sys().(syscall.WaitStatus)), err
}

// announce tells the runner of a process group, if there is a runner to tell.
func (c *Cmd) announce(group int) (ended func()) {
	if c.reporter == nil {
		return func() {}
	}
	return c.reporter.Group(group)
}

func (c *Cmd) prepare() (*exec.Cmd, error) {
	if len(c.Argv) == 0 {
		return nil, Errorf("command_failed", "there is no command to run")
	}
	cmd := &exec.Cmd{
		Path:        c.lookPath(),
		Args:        c.Argv,
		Dir:         c.Dir,
		Env:         append(slices.Clone(c.Env), "PWD="+c.Dir),
		SysProcAttr: &syscall.SysProcAttr{Setpgid: true},
		WaitDelay:   termGrace,
	}
	if cmd.Path == "" {
		return nil, Errorf("command_failed", "cannot start %s: it is not on PATH", c.Argv[0])
	}
	if c.Stdin != nil {
		cmd.Stdin = bytes.NewReader(c.Stdin)
	}
	if c.sandbox == nil {
		return cmd, nil
	}
	if err := confiner.Wrap(cmd, c.sandbox); err != nil {
		return nil, Errorf("sandbox_unavailable", "%v", err)
	}
	return cmd, nil
}

// lookPath searches the command's PATH, where exec.LookPath would search the plugin's.
func (c *Cmd) lookPath() string {
	if strings.Contains(c.Argv[0], "/") {
		return c.Argv[0]
	}
	search := "/usr/bin:/bin"
	for _, pair := range c.Env {
		if value, isPath := strings.CutPrefix(pair, "PATH="); isPath {
			search = value
		}
	}
	for _, dir := range filepath.SplitList(search) {
		if !filepath.IsAbs(dir) {
			dir = filepath.Join(c.Dir, dir)
		}
		if path, err := exec.LookPath(filepath.Join(dir, c.Argv[0])); err == nil {
			return path
		}
	}
	return ""
}

var buffers = sync.Pool{New: func() any { return new([32 << 10]byte) }}

// forward copies a new pipe to w. Once the command has exited, drain takes what
// is left without waiting for a daemon that may still hold the pipe open.
func forward(w io.Writer) (pipe *os.File, drain func(), err error) {
	r, pipe, err := os.Pipe()
	if err != nil {
		return nil, nil, err
	}
	copied := make(chan struct{})
	go func() {
		defer close(copied)
		defer r.Close()
		reused := buffers.Get().(*[32 << 10]byte)
		defer buffers.Put(reused)
		buffer := reused[:]
		if _, err := io.CopyBuffer(w, struct{ io.Reader }{r}, buffer); !errors.Is(err, os.ErrDeadlineExceeded) {
			return
		}
		raw, _ := r.SyscallConn()
		_ = raw.Control(func(fd uintptr) {
			for left := maxPipeBytes; left > 0; {
				n, _ := syscall.Read(int(fd), buffer)
				if n <= 0 {
					return
				}
				_, _ = w.Write(buffer[:n])
				left -= n
			}
		})
	}()
	return pipe, func() {
		_ = pipe.Close()
		_ = r.SetReadDeadline(time.Now())
		<-copied
	}, nil
}
