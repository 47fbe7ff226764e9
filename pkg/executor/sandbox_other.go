//go:build !linux

package executor

import (
	"context"
	"errors"
	"os/exec"
)

// CanConfine says why this machine cannot enforce a sandbox, or returns nil.
func CanConfine(bool) error { return errors.New("the sandbox needs Landlock, which only Linux has") }

func (s *Sandbox) wrap(*exec.Cmd) error {
	return Errorf("sandbox_unavailable", "%v", CanConfine(s.Network))
}

// CanMakeViews says why a sandbox cannot have a View on this machine.
func CanMakeViews(context.Context, string) error { return errors.New("only Linux has namespaces") }
