package rows

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/google/go-cmp/cmp"
	"github.com/tau-run/tau-run/internal/base/document"
	"github.com/tau-run/tau-run/internal/base/problem"
)

// cellsOf saves a backlog and reads it.
func cellsOf(t *testing.T, name, content string) ([]map[string]string, error) {
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return cellsAt(path)
}

func cellsAt(path string) (all []map[string]string, err error) {
	read, err := Read(path, nil)
	for _, row := range read {
		cells := map[string]string{}
		for name, value := range row.Cells {
			if text := fmt.Sprint(value); text != "" {
				cells[strings.ToLower(name)] = text
			}
		}
		if !row.Done {
			all = append(all, cells)
		}
	}
	return all, err
}

func utf16Of(text string) string {
	encoded := []byte{0xff, 0xfe}
	for _, unit := range utf16.Encode([]rune(text)) {
		encoded = binary.LittleEndian.AppendUint16(encoded, unit)
	}
	return string(encoded)
}

func TestEveryFormGivesTheSameRows(t *testing.T) {
	want := []map[string]string{
		{"id": "a", "task": "Say \"hé\", $(now);\nthen stop"},
		{"id": "b", "task": "Go on", "after": "a"},
	}
	const quoted = "\"Say \"\"hé\"\", $(now);\nthen stop\""
	const objects = `{"id": "a", "task": "Say \"hé\", $(now);\nthen stop"}%s{"id": "b", "task": "Go on", "after": "a"}`
	forms := map[string]string{
		"commas.csv":     "id,task,after\na," + quoted + ",\nb,Go on,a\n",
		"spaces.csv":     "id, task, after\na, " + quoted + "\nb, Go on, a",
		"semicolons.CSV": "\nID;Task;After;;\na;" + quoted + ";;;\n;;;;\n\nb;Go on;a;;\n",
		"declared.csv":   "sep=;\nid;task;after\na;" + quoted + ";\nb;Go on;a\n",
		"tabs.csv":       "id\ttask\tafter\na\t" + quoted + "\t\nb\tGo on\ta\n",
		"tabs.tsv":       "id\ttask\tafter\na\t" + quoted + "\t\nb\tGo on\ta\n",
		"lines.jsonl":    fmt.Sprintf(objects, "\n\n") + "\n",
		"list.json":      "[\n" + fmt.Sprintf(objects, ",\n") + "\n]\n",
		"plain.md":       "- Say \"hé\", $(now);\n  then stop\n  id: a\n- Go on\n  id: b\n  after: a\n-\n",
		"boxes.md": "---\ntags:\n- x\n---\n# Title\n\nProse.\n\n1. [ ] Say \"hé\", $(now);\n\tthen stop\n\t- ID: a\n\n2. [X] Done\n\n" +
			"## More\n\n```\n- no task\n```\n\n* [ ] Go on\n    id: b\n    after: a\n\nThe end.\n",
	}
	savings := map[string]func(string) string{
		"as it is": func(text string) string { return text },
		"Windows":  func(text string) string { return "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n") },
		"UTF-16":   utf16Of,
	}
	for name, content := range forms {
		for saving, save := range savings {
			got, err := cellsOf(t, name, save(content))
			if diff := cmp.Diff(want, got); err != nil || diff != "" {
				t.Errorf("%s, %s: %v\n%s", name, saving, err, diff)
			}
		}
	}
}

func TestAnItemKeepsWhatIsUnderIt(t *testing.T) {
	got, err := cellsOf(t, "b.md", "- Fix **this**:\n\n  ```yaml\n  id: 7\n  ```\n  - [x] a step\n    - another\n\n<!-- - not this -->\n")
	want := []map[string]string{{"task": "Fix **this**:\n\n```yaml\nid: 7\n```\n- [x] a step\n  - another"}}
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Error(err, diff)
	}
}

func TestAFolderIsReadAsAFileManagerListsIt(t *testing.T) {
	dir := t.TempDir()
	for _, name := range []string{"10-last.md", "2-first.md", ".DS_Store", "2-first.md~"} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(name+"\n"), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	got, err := cellsAt(dir)
	want := []map[string]string{{"id": "2-first", "task": "2-first.md"}, {"id": "10-last", "task": "10-last.md"}}
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Error(err, diff)
	}
}

func TestWhatIsAmbiguousNamesItsCause(t *testing.T) {
	for name, c := range map[string]struct{ content, cause string }{
		"two-separators.csv": {"id,task;after\na,b;c\n", "either could separate"},
		"loose-comma.csv":    {"task\nFix this, and that\n", "line 2 of .* under no heading"},
		"open-quote.csv":     {"id,task\na,\"Fix\nb,More\n", "line 2 of .* not closed"},
		"both-quotes.csv":    {"id,task\na,say \"hi\"\nb,\"Fix\nc,More\n", "line 3 of .* not closed"},
		"same-column.csv":    {"task,task\na,b\n", "two columns"},
		"latin-1.csv":        {"task\ncaf\xe9\n", "line 2 is not UTF-8"},
		"only-a-header.csv":  {"task\n", "no row to run"},
		"all-ticked.md":      {"- [x] Done\n", "no row to run"},
		"two-ids.md":         {"- Fix\n  id: a\n  id: b\n", "two id: lines"},
		"cut.json":           {`[{"a": 1},` + "\n", "cut.json:"},
		"unclosed.json":      {`[{"a": 1}`, "brackets"},
		"no-object.jsonl":    {"{}\n\n47\n", "jsonl:3"},
		"too-many.jsonl":     {strings.Repeat("{}\n", Most+1), "more than 10000 rows"},
	} {
		if _, err := cellsOf(t, name, c.content); err == nil || !regexp.MustCompile(c.cause).MatchString(err.Error()) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func FuzzRows(f *testing.F) {
	forms := []string{".md", ".csv", ".tsv", ".jsonl"}
	f.Add("- [ ] One\n  id: a\n  more\n- [x] Two\n  after: a\n", uint8(0))
	f.Add("id;Task\r\na;\"One\r\nline\"\r\n\r\n", uint8(1))
	f.Add("id\ttask\na\tOne\n", uint8(2))
	f.Add("{\"task\": \"One\"}\n[{\"id\": 1}]", uint8(3))
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, text string, form uint8) {
		path := filepath.Join(dir, "backlog"+forms[int(form)%len(forms)])
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		all, err := Read(path, nil)
		if _, isDiagnosed := errors.AsType[document.Diagnostics](err); isDiagnosed {
			return
		}
		if err == nil && len(all) == 0 || err != nil && problem.Of(err).Exit != problem.Invalid {
			t.Fatalf("there are %d rows, and the error %v", len(all), err)
		}
	})
}
