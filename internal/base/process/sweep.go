// Package process finds and ends what a run has started.
package process

import (
	"bytes"
	"os"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// TagVar marks a process as a run's. Children inherit it, even those that leave their group and session.
const TagVar = "TAU_PROCESS_TAG"

// SentinelTag follows a run's tag in that of a process which ends the run's others, if its runner dies.
const SentinelTag = "sentinel/"

const maxRounds = 100

type entry struct{ pid, parent int }

// Sweep kills every other process whose tag starts with tag or whose session
// is session, with its descendants, and returns once they are gone.
func Sweep(tag string, session int) { sweep(tag, session, 0) }

// SweepAround is Sweep, but it spares the session's leader.
func SweepAround(tag string, session int) { sweep(tag, session, session) }

func sweep(tag string, session, spared int) {
	for range maxRounds {
		found := slices.DeleteFunc(Find(tag, session), func(pid int) bool { return pid == spared })
		if len(found) == 0 {
			return
		}
		for _, pid := range found {
			_ = syscall.Kill(pid, syscall.SIGKILL)
		}
		time.Sleep(2 * time.Millisecond)
	}
}

// Find lists the live processes that Sweep would kill.
func Find(tag string, session int) []int {
	if tag == "" {
		return find("", session)
	}
	return find(TagVar+"="+tag, session)
}

// FindByVariable lists the live processes whose environment has a pair that starts as given, with their descendants.
func FindByVariable(pair string) []int { return find(pair, 0) }

func find(pair string, session int) (found []int) {
	mark := []byte("\x00" + pair)
	self := os.Getpid()
	children := map[int][]int{}
	for _, p := range list() {
		sid, _ := unix.Getsid(p.pid)
		switch {
		case p.pid == self:
		case session > 0 && (sid == session || p.parent == session), pair != "" && bytes.Contains(append([]byte{0}, environment(p.pid)...), mark):
			found = append(found, p.pid)
		default:
			children[p.parent] = append(children[p.parent], p.pid)
		}
	}
	for i := 0; i < len(found); i++ {
		found = append(found, children[found[i]]...)
	}
	return found
}
