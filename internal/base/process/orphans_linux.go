package process

import (
	"errors"
	"os"
	"syscall"
	"time"
)

// EndOrphans kills and reaps every child of this process, and theirs as they fall to it. It is for a subreaper.
func EndOrphans() {
	for range maxRounds * 10 {
		ended, err := syscall.Wait4(-1, nil, syscall.WNOHANG, nil)
		if errors.Is(err, syscall.ECHILD) {
			return
		}
		if ended > 0 {
			continue
		}
		for _, p := range list() {
			if p.parent == os.Getpid() {
				_ = syscall.Kill(p.pid, syscall.SIGKILL)
			}
		}
		time.Sleep(time.Millisecond)
	}
}
