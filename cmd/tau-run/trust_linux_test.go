package main

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

// nobody is the user as whom root runs the scripts again.
const nobody = 65534

// TestTrust runs the scripts about what a check may be trusted with, in each kind of isolation.
func TestTrust(t *testing.T) {
	t.Parallel()
	scripts := filepath.Join("..", "..", "testdata", "trust")
	if copied := os.Getenv(trustFolder); copied != "" {
		scripts = filepath.Join(copied, "scripts")
	}
	for isolation, settings := range map[string]string{"namespaces": "", "landlock": "sandbox = \"landlock\"\n"} {
		t.Run(isolation, func(t *testing.T) {
			t.Parallel()
			need(t, isolation)
			if testing.Short() && isolation == "landlock" {
				t.Skip("one kind is enough for the race detector")
			}
			testscript.Run(t, testscript.Params{
				Dir: scripts, Cmds: scriptCommands, RequireExplicitExec: true,
				Condition: func(name string) (bool, error) { return name == "has-"+isolation, nil },
				Setup: func(env *testscript.Env) error {
					env.Vars = append(append(env.Vars, isolated(env.WorkDir)...), "ISOLATION="+isolation)
					env.Values[spawnedKey{}] = map[string]*spawned{}
					contract, err := os.ReadFile(filepath.Join(scripts, "try.hcl"))
					return errors.Join(
						err,
						os.WriteFile(filepath.Join(env.WorkDir, "try.hcl"), contract, 0o600),
						os.WriteFile(filepath.Join(env.WorkDir, "config.hcl"), []byte(settings), 0o600),
						os.MkdirAll(filepath.Join(env.WorkDir, "home"), 0o700),
					)
				},
			})
		})
	}
}

// TestTrustAsAnotherUser runs the same scripts without root's powers or, for anyone else, as the root of a user namespace.
func TestTrustAsAnotherUser(t *testing.T) {
	if testing.Short() {
		t.Skip("the same code as in TestTrust")
	}
	t.Parallel()
	need(t, "namespaces")
	dir := copyForAnyUser(t)
	cmd := exec.Command(filepath.Join(dir, "tests"), "-test.run=^TestTrust$")
	cmd.Dir = dir
	cmd.Env = []string{trustFolder + "=" + dir, "PATH=/usr/local/bin:/usr/bin:/bin", "CI=" + os.Getenv("CI")}
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	if os.Getuid() != 0 {
		cmd.SysProcAttr = &syscall.SysProcAttr{
			Cloneflags:  syscall.CLONE_NEWUSER,
			UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}},
			GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
		}
	}
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
}

func copyForAnyUser(t *testing.T) string {
	dir, err := os.MkdirTemp("/tmp", "tau-trust")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	tests, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	const script = `mkdir "$1/bin"; cp "$2" "$1/tests"; cp "$3" "$1/bin"; cp -R ../../testdata/trust "$1/scripts"; chmod -R a+rX "$1"`
	if out, err := exec.Command("sh", "-ec", script, "sh", dir, tests, binary).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	return dir
}

// need skips a test on a machine that lacks something, unless this is CI.
func need(t *testing.T, condition string) {
	holds, err := scriptCondition(condition)
	if err != nil {
		t.Fatal(err)
	}
	if !holds {
		t.Skip("this needs " + condition)
	}
}
