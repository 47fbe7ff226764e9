package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"syscall"

	"golang.org/x/term"

	"github.com/tau-run/tau-run/internal/base/document"
	"github.com/tau-run/tau-run/internal/base/problem"
)

// exitOnClosedPipe is what a shell reports of a program that SIGPIPE has ended.
const exitOnClosedPipe = 128 + int(syscall.SIGPIPE)

// stdout is where every command prints. An answer that nobody got must not exit 0, so it remembers its first failure.
var stdout = &checkedWriter{to: os.Stdout}

type checkedWriter struct {
	to      io.Writer
	failure error
}

func (w *checkedWriter) Write(p []byte) (n int, err error) {
	if w.failure == nil {
		n, w.failure = w.to.Write(p)
	}
	return n, w.failure
}

func stdoutIsTerminal() bool { return term.IsTerminal(int(os.Stdout.Fd())) }

func printJSON(value any) {
	text, err := document.Encode(value)
	if err != nil {
		stdout.failure = cmp.Or(stdout.failure, err)
		return
	}
	_, _ = stdout.Write(text) // It remembers a failure.
}

// exitAfterPrinting returns a command's exit code, unless what it printed was lost.
func exitAfterPrinting(exit int) int {
	switch {
	case stdout.failure == nil:
		return exit
	case errors.Is(stdout.failure, syscall.EPIPE):
		return exitOnClosedPipe
	}
	const next = "print to another place; a run's receipt is in its folder"
	fmt.Fprintln(os.Stderr, describeProblem(problem.New(problem.Broken, "output_failed", next, "cannot print: %v", stdout.failure)))
	return problem.Broken
}
