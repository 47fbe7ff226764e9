package process

import "syscall"

// ExitCode is a process's exit code or, as a shell would say, 128 plus the signal that ended it.
func ExitCode(status syscall.WaitStatus) int {
	if status.Signaled() {
		return 128 + int(status.Signal())
	}
	return status.ExitStatus()
}
