package record

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/tau-run/tau-run/pkg/runner/grade/results"
)

var nodeTest = []byte(`(globalThis.it ?? require("node:test"))("works", () => {});`)

func TestJavaScriptRunnersRunOnlyTheWantedFiles(t *testing.T) {
	tools := os.Getenv("TAU_TEST_TOOLS")
	if testing.Short() || tools == "" && os.Getenv("CI") != "true" {
		t.Skip("see testdata/runners/install.sh")
	}
	// The brackets mean something in a pattern.
	const wanted, other = "test/(new).test.js", "test/old.test.js"
	for command, want := range map[string][]string{
		"node --test":                           {wanted},
		"node --test test/*.js":                 {wanted},
		"node --test " + other:                  {other},
		"jest":                                  {wanted},
		"jest --testPathIgnorePatterns a/b c/d": {wanted},
		"jest old":                              {wanted, other},
		"vitest run --globals":                  {wanted},
		"mocha":                                 {wanted},
	} {
		t.Run(command, func(t *testing.T) {
			work := realTempDir(t)
			files := fstest.MapFS{"package.json": {Data: []byte("{}")}, wanted: {Data: nodeTest}, other: {Data: nodeTest}}
			if err := os.CopyFS(work, files); err != nil {
				t.Fatal(err)
			}
			plan := Plan{Root: work, Only: []Wanted{{Suite: wanted, Name: "works"}}}
			recording, err := Start(Options{Plan: plan, Work: work, Dir: realTempDir(t)})
			if err != nil {
				t.Fatal(err)
			}
			cmd := exec.Command("sh", "-c", command)
			cmd.Dir = work
			search := filepath.Join(tools, "node_modules", ".bin") + ":" + os.Getenv("PATH")
			if cmd.Env, err = recording.Environment([]string{"PATH=" + search, "TMPDIR=" + t.TempDir()}); err != nil {
				t.Fatal(err)
			}
			if out, err := cmd.CombinedOutput(); err != nil {
				t.Fatalf("%v\n%s", err, out)
			}
			report := recording.Collect()
			got := strings.ReplaceAll(strings.Join(slices.Sorted(slices.Values(results.IDs(report.Passes()))), " "), "::works", "")
			if got != strings.Join(want, " ") || !report.Selects {
				t.Errorf("it ran %q, want %q; that it selects is %v", got, want, report.Selects)
			}
		})
	}
}

func realTempDir(t *testing.T) string {
	t.Helper()
	dir, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	return dir
}
