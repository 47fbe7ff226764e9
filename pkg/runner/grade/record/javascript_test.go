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

func TestJavaScriptRunnersRunOnlyTheWantedFiles(t *testing.T) {
	// The brackets mean something in a pattern.
	const wanted, other = "test/(new).test.js", "test/old.test.js"
	const test = `(globalThis.it ?? require("node:test"))("works", () => {});`
	for command, want := range map[string][]string{
		"node --test":                           {wanted},
		"node --test test/*.js":                 {wanted},
		"node --test " + other:                  {other},
		"jest":                                  {wanted},
		"jest --testPathIgnorePatterns a/b c/d": {wanted},
		"jest test":                             {wanted, other},
		"vitest run --globals":                  {wanted},
		"mocha":                                 {wanted},
	} {
		t.Run(command, func(t *testing.T) {
			plan := Plan{Only: []Wanted{{Suite: wanted, Name: "works"}}}
			report := recordJavaScript(t, command, plan, map[string]string{wanted: test, other: test})
			got := strings.ReplaceAll(strings.Join(slices.Sorted(slices.Values(results.IDs(report.Passes()))), " "), "::works", "")
			if got != strings.Join(want, " ") || report.Selects != (len(want) == 1) {
				t.Errorf("it ran %q, want %q; that it selects is %v", got, want, report.Selects)
			}
		})
	}
}

func TestJavaScriptRunnersGoOnAfterAFailure(t *testing.T) {
	const tests = `describe("x", () => { it("fails", () => { throw Error(); }); it("works", () => {}); });`
	files := map[string]string{
		"test/a.test.js":    tests,
		"test/b.test.js":    tests,
		"jest.config.json":  `{"bail": 1}`,
		"vitest.config.mjs": `export default {test: {bail: 1, globals: true, fileParallelism: false}};`,
	}
	for _, command := range []string{"jest -i", "jest -i --bail 1", "jest -b true", "vitest run", "vitest run --bail 1", "mocha --bail"} {
		t.Run(command, func(t *testing.T) {
			report := recordJavaScript(t, command, Plan{ExcusesAll: true}, files)
			if len(report.Passes()) != 2 || len(report.Failures()) != 2 {
				t.Errorf("%q pass, and %q fail; want two of each", results.IDs(report.Passes()), results.IDs(report.Failures()))
			}
		})
	}
}

// recordJavaScript runs a command, which must exit 0, in a new project.
func recordJavaScript(t *testing.T, command string, plan Plan, files map[string]string) *results.Report {
	t.Helper()
	tools := os.Getenv("TAU_TEST_TOOLS")
	if testing.Short() || tools == "" && os.Getenv("CI") != "true" {
		t.Skip("see testdata/runners/install.sh")
	}
	project := fstest.MapFS{"package.json": {Data: []byte("{}")}}
	for name, text := range files {
		project[name] = &fstest.MapFile{Data: []byte(text)}
	}
	plan.Root = realTempDir(t)
	if err := os.CopyFS(plan.Root, project); err != nil {
		t.Fatal(err)
	}
	recording, err := Start(Options{Plan: plan, Work: plan.Root, Dir: realTempDir(t)})
	if err != nil {
		t.Fatal(err)
	}
	cmd := exec.Command("sh", "-c", command)
	cmd.Dir = plan.Root
	search := filepath.Join(tools, "node_modules", ".bin") + ":" + os.Getenv("PATH")
	if cmd.Env, err = recording.Environment([]string{"PATH=" + search, "TMPDIR=" + t.TempDir()}); err != nil {
		t.Fatal(err)
	}
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	return recording.Collect()
}

func realTempDir(t *testing.T) string {
	t.Helper()
	dir, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	return dir
}
