// Package record gets per-test results out of a command that it leaves as it is.
//
// It works through the command's environment, so that it reaches a runner behind make or npm too. Go and Cargo get
// a stand-in on PATH that runs the real program and notes what it says. Python and Node load a hook. Maven and
// Gradle write JUnit XML by themselves.
package record

import (
	"embed"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/tau-run/tau-run/internal/base/environ"
	"github.com/tau-run/tau-run/internal/base/shellword"
)

// ReportVariable names the file to which any runner may write JUnit XML or TAP.
const ReportVariable = "TAU_TEST_REPORT"

// planVariable names the plan's file. A recorder takes it out of the environment, so that a runner which a test starts is left alone.
const planVariable = "TAU_TEST_PLAN"

// forTaskRunners has Turborepo pass our variables on to the tests, and keeps it and Nx from replaying a task's output in place of running it.
var forTaskRunners = []string{"TURBO_ENV_MODE=loose", "TURBO_FORCE=true", "NX_SKIP_NX_CACHE=true"}

//go:embed hooks/*.py hooks/*.cjs hooks/*.dist-info
var hooks embed.FS

// Plan is what the recorders are told.
type Plan struct {
	// Root is the folder from which files are named, and Events the one to which recorders write.
	Root   string `json:"root"`
	Events string `json:"events"`
	// Excused has the keys of the tests whose failure does not fail the runner, so that the rest of the command runs.
	Excused    []string `json:"excused,omitempty"`
	ExcusesAll bool     `json:"excuses_all,omitempty"`
	// KeepsExit is set if the exit code is to be believed. Maven and Gradle cannot excuse single tests, and otherwise excuse all.
	KeepsExit bool `json:"-"`
	// Only, if set, has the tests that are wanted. A runner may run more.
	Only []Wanted `json:"only,omitempty"`
}

// Wanted is a test that a run must include.
type Wanted struct {
	Suite string `json:"suite"`
	Name  string `json:"name"`
}

// Options says what is recorded, and where.
type Options struct {
	Plan Plan
	// Work is the plan's root, at the path that it has outside the sandbox.
	Work string
	// Dir is a new folder, which the command can write to. Its path has no links, as Node's hook knows itself only by such a one.
	Dir string
	// Report is a glob, from the plan's root, of the reports that the command writes itself.
	Report string
	// Declared is set if the command is known to write a report. Nothing else is then recorded.
	Declared bool
	// Throwaway is set if old reports under the root may be deleted.
	Throwaway bool
	// Builds has the folders, from the root, with a Maven or Gradle build file.
	Builds []string
	// AddToHome writes files in a home folder that is the command's own. It is nil if the command has the user's.
	AddToHome func(files map[string]string) error
}

// Recording is one run of a command.
type Recording struct {
	Options
	// stale has the reports that were there before the command ran.
	stale map[string]fs.FileInfo
}

// Start lays out the recording's folder.
func Start(options Options) (*Recording, error) {
	r := &Recording{Options: options}
	r.Plan.Events = r.path("events")
	if err := os.MkdirAll(r.Plan.Events, 0o700); err != nil {
		return nil, err
	}
	r.addGradleProjects()
	if err := r.setStaleReportsAside(); err != nil {
		return nil, err
	}
	if err := r.tellGradle(); err != nil {
		return nil, err
	}
	if r.Declared {
		return r, nil
	}
	plan, err := json.Marshal(r.Plan)
	if err != nil {
		return nil, err
	}
	if err := os.WriteFile(r.path("plan.json"), plan, 0o600); err != nil {
		return nil, err
	}
	return r, os.CopyFS(r.Dir, hooks)
}

func (r *Recording) path(parts ...string) string {
	return filepath.Join(r.Dir, filepath.Join(parts...))
}

// HidesExit reports whether Maven or Gradle may be told to exit 0 whichever tests fail, so that all of them run.
func (r *Recording) HidesExit() bool { return len(r.Builds) > 0 && !r.Declared && !r.Plan.KeepsExit }

// Hooks is the folder that Python must have on its path.
func (r *Recording) Hooks() string { return r.path("hooks") }

// Environment returns env with what turns the recording on.
func (r *Recording) Environment(env []string) ([]string, error) {
	env = append(slices.Clone(env), ReportVariable+"="+r.path(reportName))
	env = append(env, forTaskRunners...)
	if r.Declared {
		return env, nil
	}
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	preload := fmt.Sprintf("--require %q", r.path("hooks", "preload.cjs"))
	shims := []shim{
		{"go", []string{"go"}, handOver(self, "go")},
		{"cargo", []string{"cargo"}, handOver(self, "cargo")},
		{"python", []string{"python", "python3", "pytest", "uv", "poetry"}, restore("PYTHONPATH", ":", r.Hooks())},
		{"node", []string{"node"}, restore("NODE_OPTIONS", " ", preload) + addNodeReporter},
	}
	search := environ.Get(env, "PATH")
	for _, s := range shims {
		if err := s.write(r.path("bin", s.family), search); err != nil {
			return nil, err
		}
		env = environ.Prepend(env, "PATH", ":", r.path("bin", s.family))
	}
	env = environ.Prepend(env, "PYTHONPATH", ":", r.Hooks())
	env = environ.Prepend(env, "NODE_OPTIONS", " ", preload)
	if r.HidesExit() {
		env = environ.Prepend(env, "MAVEN_OPTS", " ", "-Dmaven.test.failure.ignore=true")
	}
	env = environ.Prepend(env, "GRADLE_OPTS", " ", "-Dorg.gradle.continue=true -Dorg.gradle.caching=false")
	return append(env, planVariable+"="+r.path("plan.json")), nil
}

// shim is a script that stands on PATH before each of a family's programs.
type shim struct {
	family   string
	programs []string
	// body is the shell text that runs before the real program does.
	body string
}

// A shim leaves PATH first. Otherwise a version manager's own shim, looking for the real program, would find it again.
const shimScript = `#!/bin/sh
own=%s
rest=$PATH:
PATH=
while [ -n "$rest" ]; do
	[ "${rest%%%%:*}" -ef "$own" ] || PATH=$PATH${PATH:+:}${rest%%%%:*}
	rest=${rest#*:}
done
%s
exec %s "$@"
`

// addNodeReporter spares a plain `node --test` its second start. hooks/preload.cjs sets the variables, and deals with every other case.
const addNodeReporter = `
lacks_reporter() {
	[ "${1-}" = --test ] || return
	# Without a plan, this is a runner that a test has started.
	[ -n "${TAU_TEST_PLAN-}" ] || return
	# Only the program that the hook has seen is known to have reporters.
	[ "${TAU_TEST_NODE-}" -ef "$(command -v node)" ] || return
	case "$* $NODE_OPTIONS" in *--test-reporter*) return 1 ;; esac
}
if lacks_reporter "$@"; then
	set -- "$TAU_TEST_OWN_REPORTER" --test-reporter-destination=stderr "$@"
	set -- "--test-reporter=$TAU_TEST_NODE_REPORTER" --test-reporter-destination=stdout "$@"
fi`

// handOver passes a command that may be a test run to our own program.
func handOver(self, program string) string {
	return fmt.Sprintf(`case " $* " in *" test "* | *" t "*) exec %s "$@" ;; esac`, shellword.Join(self, helperArgument, program))
}

// restore puts a hook back in a variable that the command has replaced.
func restore(variable, separator, value string) string {
	return fmt.Sprintf(
		`case ${%[1]s-} in *%[3]s*) ;; *) export %[1]s=%[3]s"${%[1]s:+%[2]s$%[1]s}" ;; esac`,
		variable,
		separator,
		shellword.Join(value),
	)
}

// write makes shims only for the programs that are there, so that a test for one gives the same answer.
func (s shim) write(dir, search string) error {
	// A child that is forked while a script is open for writing would make it "busy".
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	for _, program := range s.programs {
		if environ.LookPath(search, "", program) == "" {
			continue
		}
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return err
		}
		script := fmt.Sprintf(shimScript, shellword.Join(dir), s.body, program)
		if err := os.WriteFile(filepath.Join(dir, program), []byte(script), 0o700); err != nil {
			return err
		}
	}
	return nil
}

// hasFlag reports whether a command line has one of the flags, with or without a value.
func hasFlag(args []string, names ...string) bool {
	return slices.ContainsFunc(args, func(arg string) bool {
		name, value, _ := strings.Cut(strings.TrimLeft(arg, "-"), "=")
		return strings.HasPrefix(arg, "-") && slices.Contains(names, name) && value != "false"
	})
}
