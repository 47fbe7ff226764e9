package repository

import (
	"cmp"
	"io"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/tau-run/tau-run/internal/base/lazy"
	"github.com/tau-run/tau-run/internal/base/logs"
	"github.com/tau-run/tau-run/internal/base/project"
	"github.com/tau-run/tau-run/pkg/executor"
	"github.com/tau-run/tau-run/plugins/internal/rounds"
)

var (
	testFile = lazy.Regexp(`(?i)(^|/)(tests?|__tests__|specs?|t)/|(^|/)(test_[^/]*|tests?)\.\w+$|[_.-](test|spec)s?\.\w+$`)
	// Runners exit 0 when they find no test, or skip them all, so only their output tells.
	onePassed = lazy.Regexp(`(?m)^--- PASS: |\b[1-9]\d* (passed|passing)|^\W+pass +[1-9]`)
	ranNone   = lazy.Regexp(`\[no test files\]|\[no tests to run\]|\b0 (passed|passing)|Ran 0 tests|(?m)^\W+tests 0$|No tests? (files )?found`)
	link      = lazy.Regexp(`\]\(([^)\s]+)[^)]*\)|(?m)^\[[^^\]][^\]]*\]: +(\S+)|<(?:img|a) [^>]*(?:src|href)="([^"]+)"`)
	code      = lazy.Regexp("(?s)```.*?```|`[^`\n]*`")
)

func (s *step) capture() (executor.Result, error) {
	if s.order.Worktree == nil {
		return executor.Result{}, executor.Errorf("invalid_config", "capture needs target.path")
	}
	if err := s.checkVacant(); err != nil {
		return executor.Result{}, err
	}
	return passed(map[string]any{
		"repository": s.order.Target["path"],
		"commit":     s.order.Worktree.Tip,
		"project":    s.detect(),
	}, "%.12s", s.order.Worktree.Tip)
}

func readme(dir string) string {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if strings.HasPrefix(strings.ToUpper(entry.Name()), "README") && !entry.IsDir() {
			return entry.Name()
		}
	}
	return ""
}

func (s *step) documentation() (executor.Result, error) {
	work := s.order.Paths.Work
	text, _, _ := rounds.ReadText(filepath.Join(work, readme(work)))
	if strings.TrimSpace(text) == "" {
		return executor.Result{}, executor.Errorf("documentation_missing", "the commit has no README with text in it")
	}
	links := 0
	for _, match := range link.FindAllStringSubmatch(code.ReplaceAllString(text, ""), -1) {
		to, err := url.Parse(strings.Trim(match[1]+match[2]+match[3], "<>"))
		if err != nil || to.Scheme+to.Host != "" || !filepath.IsLocal(strings.TrimPrefix(to.Path, "/")) {
			continue
		}
		if _, err := os.Stat(filepath.Join(work, to.Path)); err != nil {
			return executor.Result{}, executor.Errorf(
				"documentation_link_broken",
				"%s links to %s, which the commit does not have",
				readme(work),
				to.Path,
			)
		}
		links++
	}
	return passed(map[string]any{"documentation": map[string]any{
		"readme":        readme(work),
		"links_checked": links,
	}}, "%s, and the %d files that it links to", readme(work), links)
}

// tally notes what a test runner says, however much it prints.
type tally struct {
	logs.Tail
	sawPass atomic.Bool
}

func (t *tally) Write(p []byte) (int, error) {
	if !t.sawPass.Load() && onePassed.MatchString(logs.WithoutColours(string(p))) {
		t.sawPass.Store(true)
	}
	return t.Tail.Write(p)
}

// shell runs the given or else the detected command, and fails unless it exits 0.
func (s *step) shell(detected, failure string) (command string, printed *tally, err error) {
	command = cmp.Or(s.Command, detected)
	printed = &tally{}
	if setup := s.detect().Setup; setup != "" && s.Command == "" {
		command = setup + " && " + command
	}
	cmd := executor.Command(s.order, s.reporter, "/bin/sh", "-ec", command)
	cmd.Stdout = io.MultiWriter(cmd.Stdout, printed)
	cmd.Stderr = io.MultiWriter(cmd.Stderr, printed)
	exit, err := cmd.Run(s.ctx)
	if err == nil && exit != 0 {
		err = executor.Errorf(failure, "%q exited %d:\n%s", command, exit, logs.Last(printed.String(), 4<<10))
	}
	return command, printed, err
}

func (s *step) hasTests(detected project.Commands) (bool, error) {
	work := s.order.Paths.Work
	files, err := s.git(work, "ls-files", "-z")
	// Rust keeps tests in its source files.
	return detected.Test != "" && (detected.Kind == "Rust" || slices.ContainsFunc(strings.Split(files, "\x00"), func(name string) bool {
		info, err := os.Stat(filepath.Join(work, name))
		return err == nil && info.Size() > 0 && testFile.MatchString(name) && !strings.HasPrefix(info.Name(), ".")
	})), err
}

func (s *step) tests() (executor.Result, error) {
	detected := s.detect()
	if found, err := s.hasTests(detected); err != nil {
		return executor.Result{}, err
	} else if !found && s.Command == "" {
		return executor.Result{}, executor.Errorf("no_tests", "no tests were found in the commit: add some, or give --test-command")
	}
	command, printed, err := s.shell(strings.Replace(detected.Test, "go test ./...", "go test -v ./...", 1), "tests_failed")
	if err != nil {
		return executor.Result{}, err
	}
	end := logs.WithoutColours(printed.String())
	counted := printed.sawPass.Load() || onePassed.MatchString(end)
	if !counted && (s.Command == "" && detected.Kind != "make" || ranNone.MatchString(end) && !strings.Contains("\n"+end, "\nok ")) {
		return executor.Result{}, executor.Errorf(
			"no_tests",
			"%q exited 0, but names no test that passed: add one, or vouch for a command with --test-command",
			command,
		)
	}
	return passed(map[string]any{"tests": map[string]any{
		"command":                    command,
		"exit_code":                  0,
		"output_names_a_passed_test": counted,
	}}, "%s", command)
}

func (s *step) build() (executor.Result, error) {
	detected := s.detect().Build
	if cmp.Or(s.Command, detected) == "" {
		return executor.Result{}, executor.Errorf("no_build_command", "no build command is known for this repository: give one with --build-command")
	}
	command, _, err := s.shell(detected, "build_failed")
	if err != nil {
		return executor.Result{}, err
	}
	return passed(map[string]any{"package": map[string]any{"command": command, "exit_code": 0}}, "%s", command)
}

func (s *step) detect() project.Commands { return project.Detect(project.InFolder(s.order.Paths.Work)) }
