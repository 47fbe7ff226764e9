package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// memory runs a command, and returns the most megabytes that it and its plugins had together. Pages that they share count once.
// Looking slows the command, so this run is not timed. It needs Linux.
func (b bench) memory(argv ...string) (peak float64) {
	cmd := b.command(argv...)
	check(cmd.Start())
	ended := make(chan error)
	go func() { ended <- cmd.Wait() }()
	for {
		select {
		case err := <-ended:
			check(err)
			return peak
		case <-time.After(2 * time.Millisecond):
			peak = max(peak, familyMegabytes(fmt.Sprint(cmd.Process.Pid)))
		}
	}
}

func familyMegabytes(pid string) float64 {
	total := megabytesOf(pid)
	for _, thread := range must(filepath.Glob("/proc/" + pid + "/task/*/children")) {
		children, _ := os.ReadFile(thread) // A process may end at any time.
		for child := range strings.FieldsSeq(string(children)) {
			// Until it starts its own program, a child has its parent's memory.
			if command, _ := os.ReadFile("/proc/" + child + "/cmdline"); strings.Contains(string(command), "serve-plugin") {
				total += megabytesOf(child)
			}
		}
	}
	return total
}

func megabytesOf(pid string) float64 {
	text, _ := os.ReadFile("/proc/" + pid + "/smaps_rollup")
	_, rest, _ := strings.Cut(string(text), "\nPss:")
	var kibibytes float64
	_, _ = fmt.Sscan(rest, &kibibytes)
	return kibibytes * 1024 / 1e6
}
