package process

import (
	"os"
	"syscall"
)

// StopDescendants suspends every process below this one, and returns a function that lets them go on.
func StopDescendants() (resume func()) {
	stopped := map[int]bool{}
	// One may start another before its signal has come.
	for range maxRounds {
		before := len(stopped)
		for _, pid := range descendants(os.Getpid()) {
			stopped[pid] = true
			_ = syscall.Kill(pid, syscall.SIGSTOP)
		}
		if len(stopped) == before {
			break
		}
	}
	return func() {
		for pid := range stopped {
			_ = syscall.Kill(pid, syscall.SIGCONT)
		}
	}
}

func descendants(pid int) []int {
	children := map[int][]int{}
	for _, p := range list() {
		children[p.parent] = append(children[p.parent], p.pid)
	}
	found := children[pid]
	for i := 0; i < len(found); i++ {
		found = append(found, children[found[i]]...)
	}
	return found
}
