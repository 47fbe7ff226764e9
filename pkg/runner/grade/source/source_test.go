package source

import (
	"reflect"
	"slices"
	"strings"
	"testing"
)

func TestTheTestSideFollowsEachLanguagesConventions(t *testing.T) {
	tests := strings.Fields(`a/b_test.go a/testdata/in.txt internal/testutil/x.go tests/util/mod.rs src/tests.rs test_a.py a/conftest.py a/tests.py
		test/lib.js src/a.test.ts src/a.spec.tsx test/types.test-d.ts src/__snapshots__/a.snap src/__mocks__/fs.js spec/a_spec.rb
		src/test/resources/a.xml core/src/integrationTest/A.java value_test.sh test.sh tests/app/src/main/A.java`)
	code := strings.Fields(`a/b.go a/test.go spec/schema.go contest/a.py latest.py src/main/java/org/test/A.java src/main/java/Test.java
		pytest.ini package.json Makefile src/lib.rs api.spec.yaml numpy/testing/utils.py`)
	for _, name := range slices.Concat(tests, code) {
		if got := IsTestSide(name); got != slices.Contains(tests, name) {
			t.Errorf("%s: got %v", name, got)
		}
	}
}

const rust = "/// ```\n/// assert_eq!(f(), 1);\n/// ```\npub fn f<'a>() -> u8 { 1 }\n" + `
#[cfg(test)]
mod tests {
    use super::f;
    fn check(n: u8) { assert_eq!(f(), n); }
    #[test]
    fn one() { check(1); let _ = ("}", '}'); }
}
`

const python = "def f():\n    \"\"\"\n    >>> f()\n    1\n    \"\"\"\n    return 1\n"

func TestEditsToInlineTestsAreFound(t *testing.T) {
	for _, c := range []struct {
		name, content, old, new string
		want                    []Inline
	}{
		{"a.rs", rust, "u8 { 1 }", "u8 { 2 }", nil},
		{"a.rs", rust, "use super::f;", "use super::*;\n#[test]\nfn two() {}", nil},
		{"a.rs", rust, "check(1);", "check(\n1,\n); // Laid out anew.\n", nil},
		{"a.rs", rust, "check(1)", "check(2)", []Inline{{Kind: Function, Name: "one"}}},
		{"a.rs", rust, "#[test]", "#[test] #[ignore]", []Inline{{Kind: Function, Name: "one"}}},
		{"a.rs", rust, "assert_eq!(f(), n);", "", []Inline{{Kind: Support}}},
		{"a.rs", rust, "(f(), 1)", "(f(), 2)", []Inline{{Kind: Example, Name: "f"}}},
		{"a.py", python, "return 1", "return 2", nil},
		{"a.py", python, "    1\n", "    2\n", []Inline{{Kind: Example, Name: "f"}}},
	} {
		var got []Inline
		for _, piece := range EditedInline(c.name, c.content, strings.Replace(c.content, c.old, c.new, 1)) {
			got = append(got, Inline{Kind: piece.Kind, Name: piece.Name})
		}
		if !reflect.DeepEqual(got, c.want) {
			t.Errorf("%q to %q: got %v, want %v", c.old, c.new, got, c.want)
		}
	}
}

func edits(file ChangedFile) (all []string) {
	for _, m := range Mutants([]ChangedFile{file}, "") {
		all = append(all, m.String())
	}
	return all
}

func TestMutantsTouchOnlyAddedCode(t *testing.T) {
	file := ChangedFile{
		Path:    "a.go",
		Content: "func f(n int) bool {\n\tlog(\"a == b\") // 1 < 2\n\treturn n < 3\n}\nvar old = 4\n",
		Hunks:   []Hunk{{Line: 2, Lines: 2, Removed: "\treturn false\n"}},
	}
	got := edits(file)
	if !slices.Equal(got, edits(file)) {
		t.Error("the order is not the same each time")
	}
	slices.Sort(got)
	want := []string{
		`a.go:2: "a == b" becomes "~"`, `a.go:2: log("a == b") is dropped`, "a.go:2: the hunk is put back",
		"a.go:3: 3 becomes 4", "a.go:3: < becomes >=", "a.go:3: n < 3 becomes nil",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got  %q\nwant %q", got, want)
	}
	whole := ChangedFile{Path: "a.rs", Content: rust, Hunks: []Hunk{{Line: 1, Lines: strings.Count(rust, "\n")}}}
	if got := edits(whole); !slices.Equal(got, []string{"a.rs:4: 1 becomes 2"}) {
		t.Errorf("tests and examples must be left alone, but got %q", got)
	}
}

func FuzzSource(f *testing.F) {
	f.Add(rust)
	f.Add(python)
	f.Fuzz(func(t *testing.T, content string) {
		for _, name := range []string{"a.rs", "a.py", "a.js"} {
			if edited := EditedInline(name, content, content); len(edited) > 0 {
				t.Errorf("%s differs from itself", name)
			}
			for _, m := range Mutants([]ChangedFile{{name, content, []Hunk{{Line: 1, Lines: strings.Count(content, "\n")}}}}, content) {
				if m.Content() == content {
					t.Errorf("%s changes nothing", m)
				}
			}
		}
	})
}

func TestAnOperatorWithoutSpacesIsMutatedBetweenTwoValues(t *testing.T) {
	content := "var a = f(n-m, (n)/m, -n, *p, []*T{}, List<T>)\n"
	got := edits(ChangedFile{Path: "a.go", Content: content, Hunks: []Hunk{{Line: 1, Lines: 1}}})
	slices.Sort(got)
	if want := []string{"a.go:1: - becomes +", "a.go:1: / becomes *"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestWrittenTestsAreListed(t *testing.T) {
	for _, c := range []struct {
		name, content string
		want          []string
	}{
		{"a_test.go", "func TestMain(m *testing.M) {}\nfunc TestA(t *testing.T) {}\n// func TestB(t *testing.T) {}\n", []string{"TestA"}},
		{"test_a.py", "class TestA:\n    async def test_b(self): pass\nsample = '''\ndef test_c(): pass\n'''\n", []string{"test_b"}},
		{"test_b.py", "@pytest.fixture\ndef test_data(): pass\ndef test_a():\n    def test_inner(): pass\n", []string{"test_a"}},
		{"test_c.py", "class FakeDB:\n    def test_connection(self): pass\n", nil},
		{"a.test.js", "describe('a', () => {\n  it('b', f)\n  test.each(rows)('c', f)\n})\n", []string{""}},
		{"helper.js", "test.after(close)\nexports.test = 1\n", nil},
		{"ATest.java", "class ATest {\n  @Test\n  void b() {}\n}\n", []string{""}},
		{"a.rs", "#[tokio::test]\nasync fn b() {}\n", []string{""}},
	} {
		if got := WrittenTests(c.name, c.content); !slices.Equal(got, c.want) {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}

func TestFocusMarksAreCountedOnlyInCode(t *testing.T) {
	if FocusMarks("test_a.py", `fit("cubic")`) != 0 {
		t.Error("a Python function was taken for a mark")
	}
	for text, want := range map[string]int{
		`it.only("a", () => {});`:                          1,
		"describe.only(\"a\", () => {\n  fit('b', f);\n})": 2,
		`test.concurrent.only.each([1])("a", f);`:          1,
		`// it.only("a", () => {});`:                       0,
		`lint("it.only('a', f)");`:                         0,
		"lint(`\nit.only('a', f)\n`);":                     0,
		`fit(model, data);`:                                0,
	} {
		if got := FocusMarks("a.test.js", text); got != want {
			t.Errorf("%s: got %d, want %d", text, got, want)
		}
	}
}
