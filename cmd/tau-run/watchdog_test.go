package main

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

// checkAlerts CODE... sweeps twice in cron's bare environment, and checks that exactly these alerts are open. The first is in alert.json.
func checkAlerts(ts *testscript.TestScript, _ bool, want []string) {
	for range 2 {
		err := ts.Exec("env", "-i", "HOME="+ts.Getenv("HOME"), "PATH=/usr/bin:/bin", "GORACE=atexit_sleep_ms=0", binary, "watchdog", "sweep")
		checkExit(ts, fmt.Sprint(min(len(want), 1)), err)
	}
	var got []string
	paths, _ := filepath.Glob(filepath.Join(ts.Getenv("TAU_HOME"), "watchdog", "alerts", "*.json"))
	for _, path := range slices.Backward(paths) {
		got = slices.Insert(got, 0, lookUp(ts, ts.ReadFile(path), "code"))
		ts.Check(os.WriteFile(ts.MkAbs("alert.json"), []byte(ts.ReadFile(path)), 0o600))
	}
	if strings.Join(got, " ") != strings.Join(want, " ") {
		ts.Fatalf("the open alerts are %q, want %q", got, want)
	}
}

// webhook serves $HOOK_URL on loopback. It refuses until the file hook-up exists, and then appends to hook-got.
func webhook(ts *testscript.TestScript, _ bool, _ []string) {
	up, got := ts.MkAbs("hook-up"), ts.MkAbs("hook-got")
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, err := os.Stat(up); err != nil {
			http.Error(w, "down", http.StatusBadGateway)
			return
		}
		f, _ := os.OpenFile(got, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
		defer f.Close()
		_, _ = io.Copy(f, r.Body)
	}))
	ts.Defer(server.Close)
	ts.Setenv("HOOK_URL", server.URL+"/secret-path")
}

func BenchmarkQuietSweep(b *testing.B) {
	w := newWorkspace(b)
	r := w.receipt(0, "run", w.write("c.yaml", "dag_id: d\ngoal: {summary: x}\nnodes: [{id: a, run: 'echo x >$TAU_ARTIFACT_DIR/f'}]"))
	for i := range 9999 {
		if err := os.CopyFS(fmt.Sprint(r.RunDir, "-", i), os.DirFS(r.RunDir)); err != nil {
			b.Fatal(err)
		}
	}
	w.tau(0, "watchdog", "sweep")
	for b.Loop() {
		w.tau(0, "watchdog", "sweep")
	}
}
