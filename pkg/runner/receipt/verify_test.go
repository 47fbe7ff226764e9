package receipt

import (
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tau-run/tau-run/internal/base/problem"
	"github.com/tau-run/tau-run/pkg/runner/journal"
)

const storedRuns = "../../../testdata/stored/format-1"

func TestVerifyNamesTheFirstThingThatIsWrong(t *testing.T) {
	key, err := ReadPublicKey(filepath.Join(storedRuns, "ed25519.pub"))
	if err != nil {
		t.Fatal(err)
	}
	replace := func(old, with string) func(string) string {
		return func(text string) string { return strings.Replace(text, old, with, 1) }
	}
	withoutLastLine := func(text string) string { return text[:strings.LastIndex(text[:len(text)-1], "\n")+1] }
	for name, c := range map[string]struct {
		file string
		edit func(string) string
		want string
	}{
		"nothing":               {Name, replace("", ""), ""},
		"a word of the receipt": {Name, replace(`"mocked": false`, `"mocked": true`), "signature_invalid"},
		"the receipt's layout":  {Name, replace("\n  ", "\n "), "signature_invalid"},
		"an event":              {journal.Name, replace(`"FAIL"`, `"PASS"`), "journal_damaged"},
		"the last event":        {journal.Name, withoutLastLine, "journal_truncated"},
		"half an event more":    {journal.Name, func(text string) string { return text + "{" }, "seal_mismatch"},
		"the contract":          {"contract.admitted.hcl", replace("value", "other"), "evidence_changed"},
		"a patch":               {"nodes/fix/1/change.patch", replace("+", "-"), "evidence_changed"},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			if err := os.CopyFS(dir, os.DirFS(filepath.Join(storedRuns, "finished"))); err != nil {
				t.Fatal(err)
			}
			text, err := os.ReadFile(filepath.Join(dir, c.file))
			if err == nil {
				err = os.WriteFile(filepath.Join(dir, c.file), []byte(c.edit(string(text))), 0o600)
			}
			if err != nil {
				t.Fatal(err)
			}
			got := ""
			if _, _, err := Verify(dir, key); err != nil {
				got = problem.Of(err).Code
			}
			if got != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

func TestWhatCannotBeEncodedIsNotSigned(t *testing.T) {
	key, err := SigningKey(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	r := &Receipt{Nodes: []Node{{AcceptedOutput: math.Inf(1)}}}
	if text, err := r.Sign(key); err == nil || len(text) > 0 || r.Intact() {
		t.Errorf("got %q and %v", text, err)
	}
}
