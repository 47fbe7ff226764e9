package host

import "syscall"

// attributes wake a plugin that was suspended with its runner if that is killed, so that it sees its lifeline end.
func attributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setsid: true, Pdeathsig: syscall.SIGCONT}
}
