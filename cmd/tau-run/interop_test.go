package main

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/tau-run/tau-run/pkg/runner/engine"
	"github.com/tau-run/tau-run/pkg/runner/receipt"
)

// workspace runs the real binary in a temporary folder with a home of its own.
type workspace struct {
	testing.TB
	dir string
}

func newWorkspace(t testing.TB) workspace { return workspace{t, t.TempDir()} }

func (w workspace) path(parts ...string) string { return filepath.Join(w.dir, filepath.Join(parts...)) }

func (w workspace) write(name, text string) string {
	w.Helper()
	if err := os.MkdirAll(filepath.Dir(w.path(name)), 0o700); err != nil {
		w.Fatal(err)
	}
	if err := os.WriteFile(w.path(name), []byte(text), 0o600); err != nil {
		w.Fatal(err)
	}
	return w.path(name)
}

func (w workspace) command(args ...string) *exec.Cmd {
	cmd := exec.Command(binary, args...)
	cmd.Dir, cmd.Env = w.dir, isolated(w.dir)
	return cmd
}

// tau runs a command that must exit with the given code, and returns its stdout.
func (w workspace) tau(exit int, args ...string) []byte {
	w.Helper()
	var stderr bytes.Buffer
	cmd := w.command(args...)
	cmd.Stderr = &stderr
	stdout, _ := cmd.Output()
	if got := cmd.ProcessState.ExitCode(); got != exit {
		w.Fatalf("tau-run %q exited %d, want %d\n%s%s", args, got, exit, stdout, &stderr)
	}
	return stdout
}

func (w workspace) receipt(exit int, args ...string) (r receipt.Receipt) {
	w.Helper()
	if err := json.Unmarshal(w.tau(exit, append(args, "--json")...), &r); err != nil {
		w.Fatal(err)
	}
	return r
}

func TestContractsOfPythonTau(t *testing.T) {
	cases, _ := filepath.Glob("../../testdata/interop/*/expect.json")
	if len(cases) == 0 {
		t.Fatal("no cases")
	}
	for _, path := range cases {
		t.Run(filepath.Base(filepath.Dir(path)), func(t *testing.T) {
			t.Parallel()
			var want struct {
				Contract, Status, Alert string
				Exit                    int            `json:"exit_code"`
				Attempts                map[string]int `json:"node_attempts"`
			}
			text, _ := os.ReadFile(path)
			w := newWorkspace(t)
			if err := json.Unmarshal(text, &want); err != nil {
				t.Fatal(err)
			}
			if err := os.CopyFS(w.path("case"), os.DirFS(filepath.Dir(path))); err != nil {
				t.Fatal(err)
			}
			r := w.receipt(want.Exit, "run", w.path("case", want.Contract))
			if string(r.Status) != want.Status || want.Alert != "" && !r.Has(engine.Code(want.Alert)) || want.Alert == "" && len(r.Alerts) > 0 {
				t.Errorf("got %s with %v, want %s with %q", r.Status, r.Alerts, want.Status, want.Alert)
			}
			for _, n := range r.Nodes {
				if r.NodeAttempts[n.ID] != want.Attempts[n.ID] {
					t.Errorf("%s had %d attempts, want %d", n.ID, r.NodeAttempts[n.ID], want.Attempts[n.ID])
				}
			}
			w.tau(0, "verify", r.RunDir)
		})
	}
}
