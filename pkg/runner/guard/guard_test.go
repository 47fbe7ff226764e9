package guard

import (
	"os"
	"path/filepath"
	"testing"
	"testing/fstest"

	"github.com/tau-run/tau-run/internal/base/document"
	"github.com/tau-run/tau-run/internal/base/git"
	"github.com/tau-run/tau-run/pkg/contract"
	"github.com/tau-run/tau-run/pkg/executor"
	"github.com/tau-run/tau-run/pkg/runner/engine"
)

func load(t *testing.T, node string) *contract.Contract {
	t.Helper()
	text := "dag_id: d\ngoal: {summary: x}\nnodes: [{id: n, run: x, " + node + "}]"
	c, found := contract.FromDocument(document.Parse("c.yaml", []byte(text)), contract.Options{})
	if c == nil {
		t.Fatal(found)
	}
	return c
}

func TestWhatBecomesOfAClaim(t *testing.T) {
	pass := func(output map[string]any, evidence ...executor.Evidence) executor.Result {
		return executor.Result{Status: executor.Pass, Output: output, Evidence: evidence}
	}
	const answers = "answer: {nonce: N-1, prompt_key: prompt}"
	for name, c := range map[string]struct {
		node string
		said executor.Result
		want engine.Code
	}{
		"a plain pass":               {"", pass(nil), ""},
		"an unknown status":          {"", executor.Result{Status: "OK"}, "invalid_result"},
		"a code that is a sentence":  {"", executor.Result{Status: executor.Fail, Code: "It broke"}, "invalid_result"},
		"another goal":               {"", executor.Result{Status: executor.Pass, Goal: map[string]any{"summary": "y"}}, "goal_hash_mismatch"},
		"a file that it left":        {"required_evidence: [left.txt]", pass(nil), ""},
		"a part of a file's name":    {"required_evidence: [eft.txt]", pass(nil), "missing_required_evidence"},
		"a file that is not there":   {"", pass(nil, executor.Evidence{Path: "other.txt"}), "evidence_missing"},
		"a wrong digest":             {"", pass(nil, executor.Evidence{Path: "left.txt", SHA256: "00"}), "evidence_digest_mismatch"},
		"a pair in the output":       {"required_evidence: ['tests:ok']", pass(map[string]any{"tests": "ok"}), ""},
		"another value of it":        {"required_evidence: ['tests:ok']", pass(map[string]any{"tests": "not ok"}), "missing_required_evidence"},
		"a reviewer with no verdict": {"reviewer: {}", pass(nil), "missing_reviewer_verdict"},
		"an answer":                  {answers, pass(map[string]any{"answer": "Yes. N-1"}), ""},
		"an older answer":            {answers, pass(map[string]any{"answer": "Yes. N-0"}), ReplyStale},
		"only the nonce":             {answers, pass(map[string]any{"answer": "**N-1**"}), ReplyEmpty},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			paths := executor.Paths{Artifacts: filepath.Join(dir, "artifacts"), Work: t.TempDir()}
			if err := os.CopyFS(paths.Artifacts, fstest.MapFS{"left.txt": {Data: []byte("text")}}); err != nil {
				t.Fatal(err)
			}
			whole := load(t, c.node)
			checked := false
			claim := Claim{
				Contract: whole,
				Node:     whole.Nodes[0],
				Said:     c.said,
				Files:    &Files{RunDir: dir, Dir: ".", Paths: paths, Confined: true, MostBytes: 1 << 20},
				Change:   func() error { return nil },
				Checks: func() error {
					checked = true
					return nil
				},
				Result: &engine.Result{},
			}
			if err := claim.Accept(); err != nil {
				t.Fatal(err)
			}
			passes := c.want == ""
			if got := claim.Result; got.Code != c.want || (got.Status == engine.Pass) != passes || checked != passes {
				t.Errorf("got %s with %q (%s), and checked is %v", got.Status, got.Code, got.Summary, checked)
			}
		})
	}
}

func TestChurnIsSeenOrDeclared(t *testing.T) {
	for name, c := range map[string]struct {
		node     string
		changed  []string
		declared bool
		want     bool
	}{
		"only tests changed":       {"agent: coder", []string{"a_test.go", "tests/b.py"}, false, true},
		"code too":                 {"agent: coder", []string{"a_test.go", "a.go"}, true, false},
		"a name that holds test":   {"agent: coder", []string{"latest/contest.go"}, false, false},
		"nothing is known":         {"agent: coder", nil, false, false},
		"it says so":               {"agent: coder", nil, true, true},
		"a tester":                 {"agent: qaEngineer", []string{"a_test.go"}, false, false},
		"a declared tester":        {"agent: coder, role: tester", []string{"a_test.go"}, false, false},
		"test within another word": {"agent: gpt-latest", []string{"a_test.go"}, false, true},
		"no agent":                 {"", []string{"a_test.go"}, false, false},
	} {
		whole := load(t, c.node)
		result := &engine.Result{Status: engine.Fail, Output: map[string]any{onlyTestsKey: c.declared}}
		if got := IsChurn(whole, whole.Nodes[0], result, c.changed); got != c.want {
			t.Errorf("%s: got %v", name, got)
		}
	}
}

func TestALinkStaysInTheRepository(t *testing.T) {
	for target, stays := range map[string]bool{"file": true, "../file": true, "../../file": false, "/etc/passwd": false, "other/../../..": false, "../.git/config": false} {
		if refusal := Entry(git.Entry{Path: "dir/link", NewMode: git.Symlink}, target); (refusal == nil) != stays {
			t.Errorf("%s: got %v", target, refusal)
		}
	}
}
