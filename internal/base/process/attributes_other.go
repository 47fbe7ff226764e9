//go:build !linux

package process

import "syscall"

// Apart gives a child a session of its own.
func Apart() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }
