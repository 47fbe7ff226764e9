//go:build !linux

package executor

import (
	"errors"
	"os/exec"
)

// CanConfine says why this machine cannot enforce a sandbox, or returns nil.
func CanConfine(bool) error { return errors.New("the sandbox needs Landlock, which only Linux has") }

func (s *Sandbox) wrap(*exec.Cmd) error {
	return Errorf("sandbox_unavailable", "%v", CanConfine(s.Network))
}
