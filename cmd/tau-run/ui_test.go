package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
)

// screen drives the tmux session at $SOCKET: keys KEY..., see PATTERN, lacks PATTERN, shot NAME. see and lacks wait.
func screen(ts *testscript.TestScript, _ bool, args []string) {
	tmux := func(args ...string) string {
		printed, _ := exec.Command("tmux", append([]string{"-u", "-S", ts.Getenv("SOCKET")}, args...)...).Output()
		return string(printed)
	}
	switch args[0] {
	case "keys":
		tmux(append([]string{"send-keys"}, args[1:]...)...)
	case "shot":
		if *screenshots != "" {
			ts.Check(os.WriteFile(filepath.Join(*screenshots, args[1]+".txt"), []byte(tmux("capture-pane", "-p")), 0o600))
		}
	default:
		pattern := regexp.MustCompile("(?m)" + args[1])
		for giveUp := time.Now().Add(patience); pattern.MatchString(tmux("capture-pane", "-p")) != (args[0] == "see"); time.Sleep(20 * time.Millisecond) {
			if time.Now().After(giveUp) {
				ts.Fatalf("gave up waiting, on this screen:\n%s", tmux("capture-pane", "-p"))
			}
		}
	}
}
