package contract_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"

	"github.com/tau-run/tau-run/internal/base/document"
	"github.com/tau-run/tau-run/pkg/contract"
)

func parse(name, text string) (*contract.Contract, contract.Diagnostics) {
	return contract.FromDocument(document.Parse(name, []byte(text)), contract.Options{Environ: []string{"PATH=/bin"}})
}

func mustParse(t *testing.T, name, text string) *contract.Contract {
	t.Helper()
	c, found := parse(name, text)
	if c == nil {
		t.Fatal(found)
	}
	return c
}

// model is what a contract means, apart from which file it came from.
func model(c *contract.Contract) map[string]any {
	fields := contract.Fields(c)
	delete(fields, "bound")
	return fields
}

var same = map[string]string{
	"c.hcl": `dag_id = "d"
goal { summary = "café" }
node "b" { run = "true" }
edge {
  from = "b"
  to   = "a"
  when = result.status == "PASS"
}
node "a" {
  max_attempts = 2
  run          = <<-EOT
    echo $${HOME}
    echo 2
  EOT
}
`,
	"c.json": `{"dag_id": "d", "goal": {"summary": "café"},
"nodes": [{"id": "b", "run": "true"}, {"id": "a", "max_attempts": 2, "run": "echo ${HOME}\necho 2\n"}],
"edges": [{"from": "b", "to": "a", "when": "result.status == \"PASS\""}]}
`,
	"c.yaml": `dag_id: d
goal: {summary: café}
edges:
  - {from: b, to: a, when: result.status == "PASS"}
nodes:
  - id: b
    run: true
  - id: a
    max_attempts: 2
    run: |
      echo ${HOME}
      echo 2
`,
}

func TestEverySyntaxHoweverSavedGivesOneModel(t *testing.T) {
	want := model(mustParse(t, "c.json", same["c.json"]))
	utf16 := func(order unicode.Endianness, text string) string {
		encoded, _ := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(text)
		return encoded
	}
	for name, text := range same {
		crlf := strings.ReplaceAll(text, "\n", "\r\n")
		for how, saved := range map[string]string{
			"clean": text, "BOM": "\ufeff" + text, "CRLF": crlf, "no last newline": strings.TrimSuffix(text, "\n"), "blank first line": "\n" + text,
			"UTF-16LE": utf16(unicode.LittleEndian, crlf), "UTF-16BE": utf16(unicode.BigEndian, text),
		} {
			for _, name := range []string{name, strings.ToUpper(name), strings.Replace(name, "yaml", "yml", 1)} {
				if diff := cmp.Diff(want, model(mustParse(t, name, saved))); diff != "" {
					t.Errorf("%s, %s:\n%s", name, how, diff)
				}
			}
		}
	}
}

func TestEveryMistakeIsReportedInOnePass(t *testing.T) {
	for name, text := range map[string]string{
		"c.hcl": `dag_id = "d"
goal { summary = "x" }
node "build" {
  run = "x"
  max_attempt = 2
  timeout_seconds = "soon"
  depends_on = ["biuld"]
}
fail_closed_on = ["target_change"]`,
		"c.json": `{"dag_id": "d",
"goal": {"summary": "x"},
"nodes": [{"id": "build",
  "run": "x",
  "max_attempt": 2,
  "timeout_seconds": "soon",
  "depends_on": ["biuld"]
}],
"fail_closed_on": ["target_change"]}`,
		"c.yaml": `dag_id: d
goal: {summary: x}
nodes:
- run: x
  max_attempt: 2
  timeout_seconds: soon
  depends_on: [biuld]
  id: build
fail_closed_on: [target_change]`,
	} {
		_, found := parse(name, text)
		var got []string
		for _, d := range found {
			if d.File != name || d.Text != strings.TrimSpace(strings.Split(text, "\n")[d.Line-1]) {
				t.Errorf("%s: wrong place or text: %v", name, d)
			}
			got = append(got, fmt.Sprintf("%d %s %.30s", d.Line, d.Code, d.Suggestion))
		}
		want := []string{`5 unknown_key Did you mean "max_attempts"?`, "6 wrong_type Write a plain number such as 3",
			`7 unknown_node Did you mean "build"?`, `9 unknown_code Did you mean "target_changed"?`}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%s:\n%s", name, diff)
		}
	}
}

const hclHead, yamlHead = "dag_id = \"d\"\ngoal { summary = \"x\" }\n", "dag_id: d\ngoal: {summary: x}\n"

func TestRefusals(t *testing.T) {
	hclNode := func(body string) string { return hclHead + "node \"a\" {\n" + body + "\n}" }
	yamlNode := func(body string) string { return yamlHead + "nodes:\n- id: a\n  " + body }
	graph := func(edges string) string {
		return yamlHead + "nodes: [{id: a, run: x, max_attempts: 2}, {id: b, run: x}, {id: c, run: x, max_attempts: 2}]\nedges: [" + edges + "]"
	}
	bomb := "a0: &a0 [x, x, x, x, x, x, x, x, x]\n"
	for i := 1; i < 12; i++ {
		bomb += fmt.Sprintf("a%d: &a%d [%s]\n", i, i, strings.Repeat(fmt.Sprintf("*a%d,", i-1), 9))
	}
	for _, test := range []struct{ name, text, code, says string }{
		{"c.hcl", "", "empty_file", ""},
		{"c.yaml", "# only a comment\n", "empty_file", ""},
		{"c.json", "null", "not_an_object", ""},
		{"c.txt", "{}", "unknown_format", ""},
		{"c.yaml", "dag_id: caf\xe9", "invalid_encoding", "line 1"},
		{"c.yaml", "task: mend it\ngoal: make it good\nsteps: [write, review]", "not_a_contract", "max_attempts"},
		{"c.json", `{"dag_id": "a", "dag_id": "b"}`, "duplicate_key", ""},
		{"c.yaml", yamlHead + "dag_id: again", "duplicate_key", ""},
		{"c.hcl", hclHead + `dag_id = "again"`, "duplicate_key", ""},
		{"c.hcl", hclNode(`run = "x"` + "\n" + `env = { A = "1", A = "2" }`), "duplicate_key", ""},
		{"c.json", same["c.json"] + "{}", "trailing_text", ""},
		{"c.json", `{"DAG_ID": "d", "nodes": []}`, "unknown_key", "dag_id"},
		{"c.yaml", same["c.yaml"] + "---\nmore: 1", "multiple_documents", ""},
		{"c.yaml", bomb, "alias_bomb", ""},
		{"c.yaml", "a: &a [*a]", "", ""},
		{"c.hcl", "a = " + strings.Repeat("[", 100_000), "nesting_too_deep", ""},
		{"c.json", strings.Repeat("[", 500_000), "nesting_too_deep", ""},
		{"c.yaml", "a: " + strings.Repeat("[", 101) + strings.Repeat("]", 101), "nesting_too_deep", ""},
		{"c.json", `{"nodes": [` + strings.Repeat("{},", contract.MaxNodes) + "{}]}", "too_many_nodes", ""},

		{"c.hcl", hclNode(`run = "echo ${HOME}"`), "interpolation_in_run", "$${"},
		{"c.hcl", hclNode(`run = "echo ${X:-y}"`), "syntax_error", "$${"},
		{"c.hcl", hclNode(`run = "curl -w %{http_code}"`), "syntax_error", "%%{"},
		{"c.hcl", hclNode(`command = ["sh", "-c", "echo ${1}"]`), "numeric_interpolation", "$${"},
		{"c.hcl", `variable "v" { default = 1 }` + "\n" + hclNode(`run = var.v`), "interpolation_in_run", "TAU_IN_"},
		{"c.yaml", yamlNode("run: ! grep x f"), "yaml_tag", "quote"},
		{"c.yaml", yamlNode("run: echo fixes #1"), "yaml_comment", "quote"},
		{"c.yaml", yamlHead + "target:\n  allowed_paths:\n  - **/*.go", "syntax_error", "quote"},
		{"c.yaml", yamlNode("run: x\n  idempotent: no"), "wrong_type", "true or false"},

		{"c.yaml", yamlNode("agent: coder"), "missing_command", ""},
		{"c.yaml", yamlNode("run: ''"), "missing_command", ""},
		{"c.yaml", yamlNode("run: x\n  command: [y]"), "invalid_node", ""},
		{"c.yaml", yamlNode("executor: human\n  required_evidence: [x]"), "invalid_node", ""},
		{"c.yaml", yamlNode("executor: locl\n  run: x"), "unknown_executor", `"local"`},
		{"c.yaml", yamlNode("run: x\n- {id: A, run: x}"), "duplicate_node", ""},
		{"c.yaml", yamlHead + "nodes: [{id: ../a, run: x}]", "invalid_id", ""},
		{"c.yaml", yamlNode("run: x\n  max_attempts: 0"), "invalid_value", ""},
		{"c.yaml", yamlNode("run: x\ndata_boundary: boundary.json"), "unsupported_feature", ""},
		{"c.yaml", yamlNode("run: x\nsecurity_mode: secure"), "unsupported_feature", ""},
		{"c.yaml", yamlNode("run: x\nlimits: {deadline: tonight}"), "invalid_value", "8h"},
		{"c.yaml", yamlNode("run: x\n  checks: [{name: t, run: x, fails_before: true}]"), "invalid_check", "target.path"},
		{"c.yaml", yamlNode("run: x\n  checks: [{name: t, run: x, held_out: .}]\ntarget: {path: ..}"), "invalid_check", "inside the target"},
		{"c.yaml", yamlNode("run: x\n  checks: [{name: t, run: go test | (tee log}]"), "invalid_check", "cannot be read"},
		{"c.yaml", yamlNode("run: x\n  checks: [{name: t, run: x, report: ../r.xml}]"), "invalid_pattern", "no glob inside"},
		{"c.yaml", yamlNode("commit: HEAD"), "invalid_node", "whole id"},
		{"c.yaml", yamlNode("run: x\n  inputs: {a: hello}"), "invalid_expression", "own quotes"},
		{"c.yaml", yamlNode("run: x\n  inputs: {a: node.b.output}\n- {id: b, run: x}"), "missing_dependency", "depends_on"},
		{"c.yaml", yamlNode("run: x\n  for_each: range(5)\n  max_items: 4"), "too_many_items", ""},
		{"c.hcl", hclNode(`run = "x"` + "\n" + `for_each = var.nope`), "unknown_variable", ""},
		{"c.hcl", hclNode(`run = "x"` + "\n" + `context = { a = env("PATH") }`), "env_not_allowed", ""},
		{"c.yaml", yamlNode("run: x\ntarget: {allowed_paths: ['!secret']}"), "invalid_pattern", "negate"},
		{"c.yaml", yamlNode("run: x\ntarget: {allowed_paths: [src/../..]}"), "invalid_pattern", ""},
		{"c.yaml", yamlNode("run: x\ntarget: {allowed_paths: [/etc]}"), "invalid_pattern", ""},

		{"c.yaml", graph("{from: a, to: c}, {from: c, to: a}"), "cycle_detected", "no way out"},
		{"c.yaml", yamlNode("run: x\n  depends_on: [a]"), "cycle_detected", ""},
		{"c.yaml", graph("{from: a, to: b, when: 'true'}, {from: a, to: c}"), "mixed_conditional_unconditional_routes", ""},
		{"c.yaml", graph(`{from: a, to: b, when: 'result.status != "pass"'}`), "invalid_expression", `"PASS"`},
		{"c.yaml", graph(`{from: a, to: b, condition: 'result.status == "PASS"'}`), "invalid_route_condition", "when"},
		{"c.yaml", graph("{from: a, to: b, condition: {op: eq, field: summary, value: x}}"), "invalid_route_condition", ""},
		{"c.yaml", graph("{from: a, to: b}") + "\nterminal_nodes: [human]", "missing_terminal_route", ""},
		{"c.json", `{"schema": "tau.generic_dag_spec.v1", "run_id": "r", "run_dir": "r", "goal": {"goal_id": "g", "goal_hash": "sha256:0"},
			"nodes": [{"node_id": "a", "command": ["x"], "receipt_path": "a"}]}`, "goal_hash_mismatch", ""},
	} {
		c, found := parse(test.name, test.text)
		if c != nil || test.code != "" && !slices.ContainsFunc(found, func(d document.Diagnostic) bool {
			return d.Code == test.code && strings.Contains(d.Message+d.Suggestion, test.says)
		}) {
			t.Errorf("%s %.200q\nwant %s saying %q, got:\n%.1000v", test.name, test.text, test.code, test.says, found)
		}
	}
}

func TestAFileOverTheLimitIsNotRead(t *testing.T) {
	path := filepath.Join(t.TempDir(), "c.json")
	if os.WriteFile(path, nil, 0o600) != nil || os.Truncate(path, document.MaxBytes+1) != nil {
		t.Fatal("cannot make the file")
	}
	if _, found := contract.Load(path, contract.Options{}); len(found) != 1 || found[0].Code != "file_too_large" {
		t.Error(found)
	}
}

func TestYAMLScalarsKeepTheirText(t *testing.T) {
	c := mustParse(t, "c.yaml", yamlHead+"nodes: [{id: a, command: [x, no, 1.10, 0755, 2026-01-02], env: {V: 3.10}}]")
	if got := fmt.Sprint(c.Nodes[0].Command, c.Nodes[0].Env); got != "[x no 1.10 0755 2026-01-02] map[V:3.10]" {
		t.Error(got)
	}
}

func TestPatterns(t *testing.T) {
	for _, test := range []struct {
		pattern, path string
		want          bool
	}{
		{"app/[id]/page.tsx", "app/[id]/page.tsx", true}, {`app/\[id\]/*`, "app/i/page.tsx", false},
		{"src/", "src/a/b.go", true}, {"src", "src/a.go", true}, {"src", "src2/a.go", false}, {"./src/*.go", "src/a.go", true},
		{"*.go", "src/a.go", false}, {"**", ".git/config", false}, {"**", "sub/.GIT/config", false}, {"src/**", "src/../secret", false},
		{"**", "../out", false}, {"**", "/etc/passwd", false}, {"caf\u00e9/*", "cafe\u0301/a", true}, {"cafe\u0301/*", "caf\u00e9/a", true},
	} {
		pattern, _ := json.Marshal(test.pattern)
		c := mustParse(t, "c.yaml", yamlHead+"nodes: [{id: a, run: x}]\ntarget: {allowed_paths: ["+string(pattern)+"]}")
		if got := c.Target.AllowedPaths.Match(test.path); got != test.want {
			t.Errorf("%q matching %q is %v", test.pattern, test.path, got)
		}
	}
	if _, found := parse(
		"c.yaml",
		yamlHead+"nodes: [{id: a, run: x}]\ntarget: {allowed_paths: ['app/[id]/x']}",
	); len(found) != 1 ||
		found.HasErrors() {
		t.Errorf("want one warning, got %v", found)
	}
}

func TestGlobStaysInsideAndKeepsNames(t *testing.T) {
	dir, outside := t.TempDir(), t.TempDir()
	for _, err := range []error{
		os.WriteFile(filepath.Join(dir, "cafe\u0301.txt"), nil, 0o600), os.WriteFile(filepath.Join(outside, "secret.txt"), nil, 0o600),
		os.Symlink(outside, filepath.Join(dir, "out")), os.Symlink(".", filepath.Join(dir, "loop")),
	} {
		if err != nil {
			t.Fatal(err)
		}
	}
	load := func(pattern string) (*contract.Contract, contract.Diagnostics) {
		return parse(filepath.Join(dir, "c.hcl"), hclHead+"node \"a\" {\nrun = \"x\"\nfor_each = glob(\""+pattern+"\")\n}")
	}
	c, found := load("**/*.txt")
	if c == nil {
		t.Fatal(found)
	}
	if items, err := c.Scope(c.Nodes[0], nil).Items(c.Nodes[0]); err != nil || !slices.Equal(items, []any{"cafe\u0301.txt"}) {
		t.Errorf("got %q, %v", items, err)
	}
	if c, found := load("out/*.txt"); len(found) == 0 || c != nil && len(c.Bound.Globs["out/*.txt"]) > 0 {
		t.Errorf("a link that the pattern names was followed: %v", found)
	}
	if _, found := load("*.md"); len(found) != 1 || found[0].Code != "no_matches" {
		t.Errorf("want a warning, got %v", found)
	}
}

func TestTypedConditions(t *testing.T) {
	result := contract.Outcome{Status: "PASS", Output: map[string]any{"n": json.Number("1"), "kind": "bug"}}
	for condition, want := range map[string]string{
		"op: eq, field: kind, value: bug": "true", "op: neq, field: n, value: 1": "false", "op: not_in, field: n, value: [2]": "true",
		"op: eq, field: status, value: COMPLETED": "true", "op: not, condition: {op: exists, field: gone}": "true",
		"op: all, conditions: [{op: exists, field: gone}, {op: eq, field: gone, value: 1}]":        "false",
		"op: any, conditions: [{op: eq, field: n, value: 2}, {op: in, field: kind, value: [bug]}]": "true",
		"op: eq, field: gone, value: 1": "route_field_missing", "op: eq, field: n, value: 1.0": "route_comparison_type_mismatch",
	} {
		c := mustParse(t, "c.yaml", yamlHead+"nodes: [{id: a, run: x}, {id: b, run: x}]\nedges: [{from: a, to: b, condition: {"+condition+"}}]")
		holds, err := c.Matcher(result)(c.Edges[0])
		got := fmt.Sprint(holds)
		if cause, failed := err.(*contract.RouteError); failed { //nolint:errorlint // Matcher does not wrap.
			got = cause.Code
		}
		if got != want {
			t.Errorf("%s: got %s, want %s", condition, got, want)
		}
	}
}

// A file is refused with a reason, or gives a contract that reads back the same from the journal's JSON.
func FuzzContract(f *testing.F) {
	names := []string{"c.hcl", "c.json", "c.yaml"}
	for i, name := range names {
		f.Add(uint8(i), same[name])
	}
	for _, pattern := range []string{"../../contracts/*.*", "../../contracts/*/*.hcl"} {
		paths, _ := filepath.Glob(pattern)
		for _, path := range paths {
			text, _ := os.ReadFile(path)
			f.Add(uint8(max(slices.Index(names, "c"+filepath.Ext(path)), 0)), string(text))
		}
	}
	f.Fuzz(func(t *testing.T, syntax uint8, text string) {
		c, found := contract.FromDocument(document.Parse(names[syntax%3], []byte(text)), contract.Options{NoFiles: true, LateEnv: true})
		if (c == nil) != found.HasErrors() {
			t.Fatalf("a contract of %v comes with %v", c != nil, found)
		} else if c == nil {
			return
		}
		var stored contract.Contract
		if err := document.UnmarshalJSON(
			contract.JSON(c),
			&stored,
		); err != nil || !contract.SameJSON(contract.Fields(c), contract.Fields(&stored)) ||
			len(stored.Graph().Sorted) != len(c.Nodes) {
			t.Fatalf("it does not read back: %v\n%s", err, contract.JSON(c))
		}
	})
}
