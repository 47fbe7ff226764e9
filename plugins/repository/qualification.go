package repository

import (
	"cmp"
	"io"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/tau-run/tau-run/internal/logs"
	"github.com/tau-run/tau-run/internal/project"
	"github.com/tau-run/tau-run/internal/rounds"
	"github.com/tau-run/tau-run/pkg/executor"
)

var (
	testFile = regexp.MustCompile(`(?i)(^|/)(tests?|__tests__|specs?|t)/|(^|/)(test_[^/]*|tests?)\.\w+$|[_.-](test|spec)s?\.\w+$`)
	// Some runners exit 0 when they find no test, and only their output tells.
	ranNone = regexp.MustCompile(`\[no test files\]|\[no tests to run\]|running 0 tests|Ran 0 tests|(?m)^\W+tests 0$|No tests? (files )?found|\b0 passing|Nothing to be done for .(test|check)|.(test|check). is up to date`)
	ranSome = regexp.MustCompile(`(?m)^ok +\t[^\[\n]*$|\b[1-9]\d* (passed|passing)|Ran [1-9]\d* test|^\W+pass [1-9]`)
	link    = regexp.MustCompile(`\]\(([^)\s]+)\)`)
	code    = regexp.MustCompile("(?s)```.*?```|`[^`\n]*`")
)

func (s *step) capture() (executor.Result, error) {
	if s.order.Worktree == nil {
		return executor.Result{}, executor.Errorf("invalid_config", "capture needs target.path")
	}
	if err := s.checkVacant(); err != nil {
		return executor.Result{}, err
	}
	return passed(map[string]any{"repository": s.order.Target["path"], "commit": s.order.Worktree.Tip, "project": project.Detect(s.order.Paths.Work)}, "%.12s", s.order.Worktree.Tip)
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
		to, err := url.Parse(match[1])
		if err != nil || to.Scheme != "" || !filepath.IsLocal(to.Path) {
			continue
		}
		if _, err := os.Stat(filepath.Join(work, to.Path)); err != nil {
			return executor.Result{}, executor.Errorf("documentation_link_broken", "%s links to %s, which the commit does not have", readme(work), to.Path)
		}
		links++
	}
	return passed(map[string]any{"documentation": map[string]any{"readme": readme(work), "links_checked": links}}, "%s, and the %d files that it links to", readme(work), links)
}

// shell runs the given or else the detected command, and fails unless it exits 0.
func (s *step) shell(detected, failure string) (command, printed string, err error) {
	command = cmp.Or(s.Command, detected)
	if setup := project.Detect(s.order.Paths.Work).Setup; setup != "" && s.Command == "" {
		command = setup + " && " + command
	}
	var tail logs.Tail
	cmd := executor.Command(s.order, s.reporter, "/bin/sh", "-ec", command)
	cmd.Stdout, cmd.Stderr = io.MultiWriter(cmd.Stdout, &tail), io.MultiWriter(cmd.Stderr, &tail)
	exit, err := cmd.Run(s.ctx)
	if err == nil && exit != 0 {
		err = executor.Errorf(failure, "%q exited %d:\n%s", command, exit, logs.Last(tail.String(), 4<<10))
	}
	return command, logs.WithoutColours(tail.String()), err
}

func (s *step) tests() (executor.Result, error) {
	work := s.order.Paths.Work
	detected := project.Detect(work)
	files, err := s.git(work, "ls-files", "-z")
	switch {
	case err != nil:
		return executor.Result{}, err
	case s.Command != "":
	case detected.Test == "":
		return executor.Result{}, executor.Errorf("no_tests", "no test command is known for this repository: give one with --test-command")
	case detected.Kind != "Rust" && !slices.ContainsFunc(strings.Split(files, "\x00"), testFile.MatchString): // Rust keeps tests in its source files
		return executor.Result{}, executor.Errorf("no_tests", "the commit has no test file: add tests, or give --test-command")
	}
	command, printed, err := s.shell(detected.Test, "tests_failed")
	if err != nil {
		return executor.Result{}, err
	} else if ranNone.MatchString(printed) && !ranSome.MatchString(printed) {
		return executor.Result{}, executor.Errorf("no_tests", "%q exited 0, but ran no test", command)
	}
	return passed(map[string]any{"tests": map[string]any{"command": command, "exit_code": 0}}, "%s", command)
}

func (s *step) build() (executor.Result, error) {
	detected := project.Detect(s.order.Paths.Work).Build
	if cmp.Or(s.Command, detected) == "" {
		return executor.Result{}, executor.Errorf("no_build_command", "no build command is known for this repository: give one with --build-command")
	}
	command, _, err := s.shell(detected, "build_failed")
	if err != nil {
		return executor.Result{}, err
	}
	return passed(map[string]any{"package": map[string]any{"command": command, "exit_code": 0}}, "%s", command)
}
