package main

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/tau-run/tau-run/pkg/executor"
)

// binary is the real tau-run, built once for all tests.
var binary string

type suite struct{ *testing.M }

// trustFolder names a copy of the trust scripts and of tau-run, for a user who may not be able to read the project.
const trustFolder = "TAU_TEST_TRUST"

func (s suite) Run() int {
	// Many tests mostly wait, so more of them run at once than there are cores. The command line can still say otherwise.
	if err := flag.Set("test.parallel", strconv.Itoa(runtime.GOMAXPROCS(0)+2)); err != nil {
		panic(err)
	}
	if copied := os.Getenv(trustFolder); copied != "" {
		binary = filepath.Join(copied, "bin", "tau-run")
		return s.M.Run()
	}
	dir, err := os.MkdirTemp("", "tau-run-bin")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(dir)
	binary = filepath.Join(dir, "tau-run")
	build := exec.Command("go", "build", "-o", binary)
	if info, _ := debug.ReadBuildInfo(); slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		build.Args = append(build.Args, "-race")
	}
	if coverage := os.Getenv("TAU_TEST_COVERAGE"); coverage != "" {
		build.Args = append(build.Args, "-cover", "-tags=coverage", "-ldflags=-X main.coverageDir="+coverage)
	}
	if out, err := build.CombinedOutput(); err != nil {
		fmt.Fprintf(os.Stderr, "%v\n%s", err, out)
		return 1
	}
	return s.M.Run()
}

func TestMain(m *testing.M) {
	if name, isPlugin := strings.CutPrefix(filepath.Base(os.Args[0]), "tau-executor-"); isPlugin {
		executor.Serve(scriptedExecutor{name})
		return
	}
	testscript.Main(suite{m}, map[string]func(){"handoff": handoffMain})
}

// isolated is the environment that keeps a test under dir and away from the user's settings.
func isolated(dir string) []string {
	return []string{
		"HOME=" + filepath.Join(dir, "home"), "TAU_HOME=" + filepath.Join(dir, "state"), "TAU_CONFIG=" + filepath.Join(dir, "config.hcl"),
		"PATH=" + filepath.Dir(binary) + string(os.PathListSeparator) + os.Getenv("PATH"),
		"GIT_CONFIG_NOSYSTEM=1", "GIT_CEILING_DIRECTORIES=" + filepath.Dir(dir), "GORACE=atexit_sleep_ms=0", "GOTOOLCHAIN=local", "GOPROXY=off",
	}
}

func TestScripts(t *testing.T) {
	project, err := filepath.Abs("../..")
	if err != nil {
		t.Fatal(err)
	}
	// A scaffolded plugin is built from the modules that this test was.
	caches, err := exec.Command("go", "env", "GOCACHE", "GOMODCACHE").Output()
	if err != nil {
		t.Fatal(err)
	}
	build, modules, _ := strings.Cut(strings.TrimSpace(string(caches)), "\n")
	wheels, tools := os.Getenv("TAU_TEST_WHEELS"), os.Getenv("TAU_TEST_TOOLS")
	testscript.Run(t, testscript.Params{
		Dir: filepath.Join(project, "testdata", "scripts"), Cmds: scriptCommands, RequireExplicitExec: true, RequireUniqueNames: true,
		Setup: func(env *testscript.Env) error {
			env.Vars = append(
				append(env.Vars, isolated(env.WorkDir)...),
				"PROJECT="+project,
				"USER_GOCACHE="+build,
				"USER_GOMODCACHE="+modules,
				"TAU_TEST_WHEELS="+wheels,
			)
			env.Vars = append(
				env.Vars,
				"TAU_TEST_TOOLS="+tools,
				"USER_RUSTUP_HOME="+cmp.Or(os.Getenv("RUSTUP_HOME"), filepath.Join(os.Getenv("HOME"), ".rustup")),
			)
			env.Values[spawnedKey{}] = map[string]*spawned{}
			return os.MkdirAll(filepath.Join(env.WorkDir, "home"), 0o700)
		},
		Condition: scriptCondition,
	})
}

func scriptCondition(name string) (bool, error) {
	switch name {
	case "wheels":
		return os.Getenv("TAU_TEST_WHEELS") != "", nil
	case "browser":
		return hasBrowser()
	case "tools":
		return required("the folder of test runners", os.Getenv("TAU_TEST_TOOLS") != "")
	case "tmux", "temporal", "cargo", "strace":
		_, err := exec.LookPath(name)
		return required(name, err == nil)
	case "landlock":
		return requiredOfKernel(executor.CanConfine(false))
	case "namespaces":
		return requiredOfKernel(
			errors.Join(executor.CanConfine(false), exec.Command("unshare", "--user", "--map-root-user", "--mount", "true").Run()),
		)
	}
	return false, fmt.Errorf("unknown condition %q", name)
}

// requiredOfKernel lets a test be skipped for want of the sandbox, but not in CI.
func requiredOfKernel(lack error) (bool, error) {
	if lack != nil && os.Getenv("CI") == "true" {
		return false, fmt.Errorf("the sandbox cannot be tested here, and CI=true: %w", lack)
	}
	return lack == nil, nil
}
