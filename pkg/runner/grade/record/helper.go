package record

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/tau-run/tau-run/pkg/runner/grade/results"
)

// helperArgument is the argument with which a shim starts our program in the place of go or cargo.
const helperArgument = "tau-record"

// cannotRun is the shell's exit code for a program that could not be started.
const cannotRun = 126

// Serve does not return if the program was started by a shim.
func Serve() {
	if len(os.Args) < 3 || os.Args[1] != helperArgument {
		return
	}
	program := os.Args[2]
	args := os.Args[3:]
	exit, err := serve(program, args)
	if err != nil {
		fmt.Fprintf(os.Stderr, "tau-run cannot record the tests of %s: %v\n", program, err)
		exit = cannotRun
	}
	os.Exit(exit)
}

func serve(program string, args []string) (exit int, err error) {
	var run func(*recorder) (int, error)
	switch program {
	case "go":
		run = goTest(args)
	case "cargo":
		run = cargoTest(args)
	}
	planFile := os.Getenv(planVariable)
	if run == nil || planFile == "" {
		return 0, become(program, args)
	}
	if err := os.Unsetenv(planVariable); err != nil {
		return 0, err
	}
	r, err := newRecorder(planFile)
	if err != nil {
		return 0, err
	}
	if exit, err = run(r); err != nil {
		return 0, err
	}
	r.write(results.Event{Type: results.End})
	if r.failures > 0 && r.unexcused == 0 {
		exit = 0
	}
	return exit, r.err
}

func become(program string, args []string) error {
	path, err := exec.LookPath(program)
	if err != nil {
		return err
	}
	return syscall.Exec(path, append([]string{program}, args...), os.Environ())
}

// recorder writes one runner's events.
type recorder struct {
	plan    Plan
	encoder *json.Encoder
	// err is the first failure to write.
	err                 error
	failures, unexcused int
}

func newRecorder(planFile string) (*recorder, error) {
	text, err := os.ReadFile(planFile)
	if err != nil {
		return nil, err
	}
	r := &recorder{}
	if err := json.Unmarshal(text, &r.plan); err != nil {
		return nil, err
	}
	// The names sort by time, so that tests of one name keep their order from run to run.
	events, err := os.Create(filepath.Join(r.plan.Events, fmt.Sprintf("%d-%d.jsonl", time.Now().UnixMilli(), os.Getpid())))
	r.encoder = json.NewEncoder(events)
	return r, err
}

func (r *recorder) write(e results.Event) {
	if r.err == nil {
		r.err = r.encoder.Encode(e)
	}
}

func (r *recorder) result(t results.Test) {
	r.write(results.Event{Type: results.Result, Test: t})
	if !t.Status.IsFailure() {
		return
	}
	r.failures++
	if !r.plan.ExcusesAll && !slices.Contains(r.plan.Excused, t.Key()) {
		r.unexcused++
	}
}

// eachLine runs a command, and passes on each line of its stdout, and of its stderr if that is not set.
func eachLine(cmd *exec.Cmd, read func(line string)) (exit int, err error) {
	out, in := io.Pipe()
	cmd.Stdin = os.Stdin
	cmd.Stdout = in
	if cmd.Stderr == nil {
		cmd.Stderr = in
	}
	// A server that a test has left running may hold the pipe open.
	cmd.WaitDelay = time.Second
	if err := cmd.Start(); err != nil {
		return 0, err
	}
	go func() {
		_ = cmd.Wait() // The state below says how it ended.
		_ = in.Close()
	}()
	for lines := bufio.NewReader(out); err == nil; {
		var line string
		line, err = lines.ReadString('\n')
		if line != "" {
			read(line)
		}
	}
	if !errors.Is(err, io.EOF) {
		return 0, err
	}
	if status := cmd.ProcessState.Sys().(syscall.WaitStatus); status.Signaled() {
		return 0, fmt.Errorf("it was ended by the signal %q", status.Signal())
	}
	return cmd.ProcessState.ExitCode(), nil
}
