package process

import "syscall"

// Apart gives a child a session of its own. If the child is suspended with its parent and that is killed, it wakes, and so sees its lifeline end.
func Apart() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setsid: true, Pdeathsig: syscall.SIGCONT}
}
