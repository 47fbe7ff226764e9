package host

import (
	"os"
	"os/exec"
	"strconv"
	"time"

	"github.com/tau-run/tau-run/internal/base/process"
)

// sweeper is the argument with which a sentinel starts this program again.
const sweeper = "tau-sweep"

// sentinelScript waits for the host's end. The program is named by a variable, so that `pkill -f` does not find the shell by it.
const sentinelScript = `read -r _; exec "$PROGRAM" ` + sweeper + ` "$1" "$2"`

func init() {
	if len(os.Args) != 4 || os.Args[1] != sweeper {
		return
	}
	tag := os.Args[2]
	plugin, _ := strconv.Atoi(os.Args[3])
	process.SweepAround(tag, plugin)
	// A plugin that is alive has its usual time to tidy up.
	for giveUp := time.Now().Add(exitGrace); len(process.Find(tag, plugin)) > 0 && time.Now().Before(giveUp); {
		time.Sleep(10 * time.Millisecond)
	}
	process.Sweep(tag, plugin)
	os.Exit(0)
}

// sentinel is a shell that ends a plugin's commands if the host dies. The plugin would do so too, but it may be killed with the host.
type sentinel struct {
	shell    *exec.Cmd
	lifeline *os.File
}

// postSentinel guards the plugin's session, and the processes that carry tag. The sentinel itself carries ownTag.
func postSentinel(ownTag, tag string, plugin int) (*sentinel, error) {
	program, err := os.Executable()
	if err != nil {
		return nil, err
	}
	theirEnd, lifeline, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer theirEnd.Close()
	shell := exec.Command("/bin/sh", "-c", sentinelScript, "sentinel", tag, strconv.Itoa(plugin))
	shell.Dir = "/"
	shell.Env = []string{"PROGRAM=" + program, process.TagVar + "=" + ownTag}
	shell.Stdin = theirEnd
	shell.SysProcAttr = process.Apart()
	if err := shell.Start(); err != nil {
		_ = lifeline.Close()
		return nil, err
	}
	return &sentinel{shell, lifeline}, nil
}

func (s *sentinel) dismiss() {
	_ = s.shell.Process.Kill()
	_ = s.shell.Wait()
	_ = s.lifeline.Close()
}
