// Command tau-benchmark measures the tau-run on PATH, beside its rivals. docs/speed.md has the results.
package main

import (
	"flag"
	"fmt"
	"io/fs"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"syscall"
	"time"
)

var (
	rounds = flag.Int("rounds", 7, "how often each is run; the median is printed")
	keep   = flag.Bool("keep", false, "leave the files behind, to profile with")
)

func main() {
	parts := map[string]func(){
		"workspaces": workspaces,
		"landing":    landing,
		"graphs":     graphs,
		"inbox":      inbox,
		"breadth":    breadth,
		"growth":     growth,
		"watching":   watching,
		"printing":   printing,
	}
	flag.Parse()
	names := flag.Args()
	if len(names) == 0 {
		names = []string{"workspaces", "landing", "graphs", "inbox", "breadth", "growth", "watching", "printing"}
	}
	root = must(os.MkdirTemp("", "tau-benchmark"))
	if *keep {
		log.Println("the files stay in", root)
	} else {
		defer os.RemoveAll(root)
	}
	for _, name := range names {
		if parts[name] == nil {
			log.Panicf("there is no part %q: name workspaces, landing, graphs, inbox, breadth, growth, watching or printing", name)
		}
		parts[name]()
		fmt.Println()
	}
}

// root is removed only at the end, as removing files slows the disk for what is measured next.
var root string

func check(err error) {
	if err != nil {
		log.Panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

// bench is a folder with a home of its own.
type bench string

func newBench() bench { return bench(must(os.MkdirTemp(root, ""))) }

func (b bench) path(name string) string { return filepath.Join(string(b), name) }

func (b bench) write(name, text string) {
	check(os.MkdirAll(filepath.Dir(b.path(name)), 0o700))
	check(os.WriteFile(b.path(name), []byte(text), 0o600))
}

func (b bench) command(argv ...string) *exec.Cmd {
	cmd := exec.Command(argv[0], argv[1:]...)
	// go-task takes twice as long in a usual shell's environment as in this bare one.
	cmd.Dir, cmd.Env = string(b), []string{"PATH=" + os.Getenv("PATH"), "HOME=" + string(b), "TAU_HOME=" + b.path("home")}
	return cmd
}

// cost is one run's time, and the peak memory of its largest process.
type cost struct {
	seconds, megabytes float64
}

func (b bench) run(argv ...string) cost {
	cmd := b.command(argv...)
	log := must(os.Create(b.path("log")))
	defer log.Close()
	cmd.Stdout = log
	cmd.Stderr = log
	start := time.Now()
	if err := cmd.Run(); err != nil {
		check(fmt.Errorf("%v: %w\n%.2000s", argv, err, must(os.ReadFile(log.Name()))))
	}
	peak := float64(cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss) / 1e6
	if runtime.GOOS == "linux" {
		peak *= 1024
	}
	return cost{time.Since(start).Seconds(), peak}
}

func (b bench) storedBytes() (total float64) {
	check(filepath.WalkDir(b.path("home"), func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			total += float64(must(entry.Info()).Size())
		}
		return err
	}))
	return total
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }
