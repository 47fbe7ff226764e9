// Package git is all that tau-run asks of git. Every call names the git
// directory and switches hooks off, so nothing in a worktree is trusted.
package git

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/tau-run/tau-run/internal/base/lazy"
	"github.com/tau-run/tau-run/internal/base/problem"
)

// localVariable is `git rev-parse --local-env-vars`. Inherited from a hook, these would aim a command at the user's index.
// GIT_CONFIG_COUNT stays, because containers give safe.directory that way.
var localVariable = lazy.Regexp(`^GIT_(ALTERNATE_OBJECT_DIRECTORIES|CONFIG|CONFIG_PARAMETERS|OBJECT_DIRECTORY|DIR|` +
	`WORK_TREE|IMPLICIT_WORK_TREE|GRAFT_FILE|INDEX_FILE|NO_REPLACE_OBJECTS|REPLACE_REF_BASE|PREFIX|INTERNAL_SUPER_PREFIX|SHALLOW_FILE|COMMON_DIR|NAMESPACE)=`)

var always = []string{"core.hooksPath=" + os.DevNull, "core.fsmonitor=false", "gc.auto=0", "maintenance.auto=false"}

// timeLimit bounds every call.
const timeLimit = 10 * time.Minute

var errTooSlow = errors.New("git took too long")

// Environ is the environment without the variables that tie git to one repository.
func Environ() []string { return WithoutLocalVariables(os.Environ()) }

// WithoutLocalVariables returns a copy of an environment without the variables that tie git to one repository.
func WithoutLocalVariables(env []string) []string {
	return slices.DeleteFunc(slices.Clone(env), func(pair string) bool {
		return strings.HasPrefix(pair, "GIT_") && localVariable.MatchString(pair)
	})
}

// command is one call of git.
type command struct {
	dir         string
	env, config []string
	stdin       string
	// input, if set, takes the place of stdin.
	input  io.Reader
	stdout io.Writer
	// prepare, if set, must succeed before git is started.
	prepare func() error
	// seesHooks is for asking where the hooks are, which runs none.
	seesHooks bool
	// finishes is for a short write that must not be left half done, even if tau-run is killed.
	finishes bool
}

// run returns what git printed, without the last line end, unless that goes to stdout.
func (c command) run(ctx context.Context, args ...string) (string, error) {
	if c.prepare != nil {
		if err := c.prepare(); err != nil {
			return "", err
		}
	}
	ctx, cancel := context.WithTimeoutCause(ctx, timeLimit, errTooSlow)
	defer cancel()
	argv := []string{"--no-optional-locks"}
	for _, setting := range slices.Concat(always, c.config) {
		if !c.seesHooks || !strings.HasPrefix(setting, "core.hooksPath=") {
			argv = append(argv, "-c", setting)
		}
	}
	var stdout, stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, "git", append(argv, args...)...)
	cmd.Dir = c.dir
	cmd.Env = slices.Concat(Environ(), []string{"GIT_TERMINAL_PROMPT=0", "LC_ALL=C"}, c.env)
	cmd.Stdin = strings.NewReader(c.stdin)
	cmd.Stdout = &stdout
	cmd.Stderr = &stderr
	cmd.WaitDelay = 2 * time.Second
	// A session of its own keeps Ctrl-C for the runner to act on, and SIGTERM lets git remove its lock files.
	cmd.SysProcAttr = attributes()
	if c.finishes {
		cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGTERM) }
	if c.input != nil {
		cmd.Stdin = c.input
	}
	if c.stdout != nil {
		cmd.Stdout = c.stdout
	}
	switch err := cmd.Run(); {
	case err == nil || errors.Is(err, exec.ErrWaitDelay):
		return strings.TrimSuffix(stdout.String(), "\n"), nil
	case errors.Is(context.Cause(ctx), errTooSlow):
		return "", problem.New(
			problem.Broken,
			"git_timed_out",
			"check the repository's disk, remote and filters",
			"git %s did not end within %v",
			args[0],
			timeLimit,
		)
	case ctx.Err() != nil:
		return "", ctx.Err()
	case errors.Is(err, exec.ErrNotFound):
		return "", problem.New(problem.Broken, "git_missing", "install git", "this needs git, which is not on PATH")
	case strings.Contains(stderr.String(), "No space left on device"):
		return "", fmt.Errorf("git %s: %w", args[0], syscall.ENOSPC)
	case stderr.Len() > 0:
		return "", &Error{fmt.Sprintf("git %s: %s", args[0], strings.TrimSpace(stderr.String())), cmd.ProcessState.ExitCode()}
	case cmd.ProcessState != nil && c.stdout == nil:
		return "", &Error{fmt.Sprintf("git %s: %v", args[0], err), cmd.ProcessState.ExitCode()}
	default:
		return "", fmt.Errorf("git %s: %w", args[0], err)
	}
}

// Error is git's own refusal, as opposed to a failure to run it.
type Error struct {
	message string
	exit    int
}

func (e *Error) Error() string { return e.message }

// Refused reports whether git ran and said no.
func Refused(err error) bool {
	_, refused := errors.AsType[*Error](err)
	return refused
}

// answeredNo reports whether git used its exit code 1 as an answer.
func answeredNo(err error) bool {
	refusal, refused := errors.AsType[*Error](err)
	return refused && refusal.exit == 1
}

func fields(output string) []string {
	return strings.FieldsFunc(output, func(r rune) bool { return r == 0 })
}
