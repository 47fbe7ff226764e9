package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/tau-run/tau-run/internal/base/logs"
	"github.com/tau-run/tau-run/internal/base/problem"
	"github.com/tau-run/tau-run/pkg/runner"
	"github.com/tau-run/tau-run/pkg/runner/engine"
)

const followEvery = 200 * time.Millisecond

func (a *app) logsCommand() *cobra.Command {
	var follow, all bool
	var attempt int
	command := &cobra.Command{
		Use:     "logs RUN [NODE]",
		Short:   "Print what a run's nodes, set-up and checks printed",
		Example: "  tau-run logs last\n  tau-run logs last fix -f",
		Args:    cobra.RangeArgs(1, 2), ValidArgsFunction: completeRun,
		RunE: a.onRun(func(ctx context.Context, dir string, rest []string) error {
			reader := logReader{dir: dir, node: append(rest, "")[0], attempt: attempt, json: a.json, all: all, read: map[string]int64{}, texts: []logText{}}
			for {
				started, alive := time.Now(), runner.Alive(dir)
				if err := reader.poll(); err != nil {
					return err
				}
				if !follow || !alive || ctx.Err() != nil {
					break
				}
				time.Sleep(max(followEvery, 2*time.Since(started)))
			}
			if a.json {
				printJSON(reader.texts)
			} else if reader.last == "" {
				fmt.Fprintln(os.Stderr, "nothing was printed")
			}
			return nil
		}),
	}
	command.Flags().BoolVarP(&follow, "follow", "f", false, "keep printing until the run stops")
	command.Flags().BoolVar(&all, "all", false, "also the checks on the base, with the old tests, on mutants and run again")
	command.Flags().IntVar(&attempt, "attempt", 0, "only the attempts with this number")
	return command
}

type logText struct {
	Node string `json:"node"`
	Path string `json:"path"`
	Text string `json:"text"`
}

type logReader struct {
	dir, node string
	attempt   int
	json, all bool
	read      map[string]int64
	last      string
	texts     []logText
}

func unknownNode(run *engine.Run, id string) error {
	if id == "" || run.Node(id) != nil {
		return nil
	}
	return problem.New(problem.Invalid, "unknown_node", "tau-run status "+run.ID, "the run has no node %q", id)
}

func (l *logReader) poll() error {
	_, run, err := runner.Inspect(l.dir)
	if err == nil {
		err = unknownNode(run, l.node)
	}
	if err != nil {
		return err
	}
	var errs []error
	checkLogs := func(checks []engine.CheckRun) {
		for _, check := range checks {
			errs = append(errs, l.print(check.Node, check.Log.Path))
		}
	}
	for _, attempt := range run.History {
		if l.attempt != 0 && l.attempt != attempt.Number {
			continue
		}
		for _, name := range []string{runner.SetupName, runner.StdoutName, runner.StderrName} {
			errs = append(errs, l.print(attempt.Task.Node.ID, filepath.Join(attempt.Dir(), name)))
		}
		if attempt.Result != nil {
			checkLogs(attempt.Result.Checks)
			checkLogs(l.supporting(attempt.Result))
		}
	}
	checkLogs(run.FinalChecks)
	if l.all {
		checkLogs(run.FinalSupporting)
	}
	return errors.Join(errs...)
}

// supporting returns the runs on the base, the old tests and mutants, if they were asked for or are all that there is.
func (l *logReader) supporting(result *engine.Result) []engine.CheckRun {
	if l.all || len(result.Checks) == 0 {
		return result.Supporting
	}
	return nil
}

func (l *logReader) print(node, path string) error {
	if l.node != "" && l.node != node {
		return nil
	}
	f, err := os.OpenInRoot(l.dir, path)
	if errors.Is(err, os.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer f.Close()
	added, err := io.ReadAll(io.NewSectionReader(f, l.read[path], 2*logs.HeadBytes))
	if len(added) == 0 {
		return err
	}
	text, first := string(added), l.read[path] == 0
	l.read[path] += int64(len(added))
	switch {
	case l.json && first:
		l.texts = append(l.texts, logText{node, path, text})
		return err
	case l.json:
		l.texts[slices.IndexFunc(l.texts, func(t logText) bool { return t.Path == path })].Text += text
		return err
	case l.last != path:
		fmt.Printf("%s==> %s <==\n", strings.Repeat("\n", min(len(l.last), 1)), path)
	}
	if l.last = path; term.IsTerminal(int(os.Stdout.Fd())) {
		text = logs.Printable(logs.WithoutColours(text))
	}
	fmt.Print(text)
	return err
}
