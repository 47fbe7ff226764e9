//go:build !linux

package confiner

import (
	"context"
	"errors"
	"os/exec"
)

// CanConfine says why this machine cannot enforce a sandbox, or returns nil.
func CanConfine(bool) error { return errors.New("the sandbox needs Landlock, which only Linux has") }

// Wrap fails, as no sandbox can be enforced on this machine.
func Wrap(_ *exec.Cmd, s *Sandbox) error { return CanConfine(s.Network) }

// CanMakeViews says why a sandbox cannot have a View on this machine.
func CanMakeViews(context.Context, string) error { return errors.New("only Linux has namespaces") }
