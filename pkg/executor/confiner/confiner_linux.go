package confiner

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/tau-run/tau-run/internal/base/process"
)

const cannotExecute = 126

const self = "/proc/self/exe"

// inView is confineArgument for a process that has been started in the namespaces which its sandbox needs.
const inView = "tau-confine-in-view"

func init() {
	if len(os.Args) < 5 || os.Args[1] != confineArgument && os.Args[1] != inView {
		return
	}
	exit, err := confine(os.Args[1] == inView, os.Args[2], os.Args[3], os.Args[4:])
	if err != nil {
		fmt.Fprintf(os.Stderr, "cannot start %s in the sandbox: %v\n", os.Args[4], err)
		exit = cannotExecute
	}
	os.Exit(exit)
}

// confine runs in init, and so on one thread, which is the one that loses its capabilities and starts the command.
func confine(hasNamespaces bool, policy, path string, argv []string) (exit int, err error) {
	var s Sandbox
	if err := json.Unmarshal([]byte(policy), &s); err != nil {
		return 0, err
	}
	if s.View != nil && !hasNamespaces {
		attributes := &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
		s.View.namespaces(attributes)
		return supervise(self, append([]string{self, inView, policy, path}, argv...), attributes)
	}
	if s.View != nil {
		if err := s.enterView(); err != nil {
			return 0, err
		}
	}
	if path == "" {
		if path, err = exec.LookPath(argv[0]); err != nil {
			return 0, err
		}
	}
	if err := s.enforce(); err != nil {
		return 0, err
	}
	if err := dropCapabilities(); err != nil {
		return 0, err
	}
	// The command shares this process's sandbox, and could otherwise steer it.
	if err := unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0); err != nil {
		return 0, err
	}
	return supervise(path, argv, nil)
}

// supervise runs a command, and then ends all that it has left running. A daemon could otherwise write to a workspace that a later check uses.
func supervise(path string, argv []string, attributes *syscall.SysProcAttr) (exit int, err error) {
	if err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); err != nil {
		return 0, err
	}
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP)
	child, err := syscall.ForkExec(path, argv, &syscall.ProcAttr{
		Env:   os.Environ(),
		Files: []uintptr{0, 1, 2},
		Sys:   attributes,
	})
	if err != nil {
		return 0, err
	}
	go func() {
		for received := range signals {
			// A group's leader is signalled with its group, and so with the command.
			if syscall.Getpgrp() != os.Getpid() {
				_ = syscall.Kill(child, received.(syscall.Signal))
			}
		}
	}()
	var status syscall.WaitStatus
	for ended := 0; ended != child; {
		if ended, err = syscall.Wait4(-1, &status, 0, nil); err != nil && !errors.Is(err, syscall.EINTR) {
			return 0, err
		}
	}
	process.EndOrphans()
	return process.ExitCode(status), nil
}

// Wrap makes a command that has not started run in the sandbox. It fails if this machine cannot enforce that.
func Wrap(cmd *exec.Cmd, s *Sandbox) error {
	if err := CanConfine(s.Network || s.View != nil && s.View.Loopback); err != nil {
		return err
	}
	prefix := s.prefix(self, cmd.Path)
	if s.View != nil {
		s.View.namespaces(cmd.SysProcAttr)
		prefix[1] = inView
		// What is on PATH in the view need not be what is there outside.
		if !strings.Contains(cmd.Args[0], "/") {
			prefix[len(prefix)-1] = ""
		}
	}
	cmd.Path = self
	cmd.Args = append(prefix, cmd.Args...)
	return nil
}

// CanMakeViews says why a sandbox cannot have a View on this machine, or returns nil. It tries one out in dir, a new folder.
func CanMakeViews(ctx context.Context, dir string) error {
	upper := filepath.Join(dir, "upper")
	lower := filepath.Join(dir, "lower")
	if err := os.MkdirAll(lower, 0o700); err != nil {
		return err
	}
	view := &View{Work: dir, Mounts: []Mount{{At: lower, From: upper, Lower: []string{lower}, Writable: true}}}
	cmd := exec.CommandContext(ctx, "/bin/sh", "-c", `: >"$0/probe"`, lower)
	cmd.Dir = "/"
	cmd.Env = []string{}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := Wrap(cmd, &Sandbox{View: view, Network: true}); err != nil {
		return err
	}
	said, err := cmd.CombinedOutput()
	if err != nil && len(said) > 0 {
		return errors.New(strings.TrimSpace(string(said)))
	}
	return err
}
