package app

import (
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"
)

// Detached is a command of tau-run's that goes on whatever becomes of the process that started it.
type Detached struct {
	// Log is the file that has all that it prints.
	Log string
	// Ended gives its exit code.
	Ended <-chan int
}

// Detach starts tau-run with some arguments, in a session of its own.
func (s *Service) Detach(args ...string) (*Detached, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	dir, err := s.Runner.Home.Make("detached")
	if err != nil {
		return nil, err
	}
	removeOldLogs(dir)
	log, err := os.CreateTemp(dir, args[0]+"-*.log")
	if err != nil {
		return nil, err
	}
	defer log.Close()
	cmd := exec.Command(self, args...)
	cmd.Stdout = log
	cmd.Stderr = log
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	ended := make(chan int, 1)
	go func() {
		_ = cmd.Wait() // The exit code says it.
		ended <- cmd.ProcessState.ExitCode()
	}()
	return &Detached{Log: log.Name(), Ended: ended}, nil
}

// removeOldLogs loses nothing, as each run has its own record.
func removeOldLogs(dir string) {
	const kept = 7 * 24 * time.Hour
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > kept {
			_ = os.Remove(filepath.Join(dir, entry.Name()))
		}
	}
}
