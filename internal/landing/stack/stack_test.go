package stack

import (
	"testing"

	"github.com/tau-run/tau-run/pkg/runner/grade/source"
)

func TestHowOftenANameIsDefinedInOneBlock(t *testing.T) {
	for _, c := range []struct {
		file, text, name string
		want             int
	}{
		{"a.py", "def a(): pass\n\nasync def a(): pass\n", "a", 2},
		{"a.py", "class A:\n    def a(self): pass\n# A comment.\n    def a(self): pass\n", "a", 2},
		{"a.py", "class A:\n    def a(self):\n        x = \"\"\"\ntext\n\"\"\"\n    def a(self): pass\n", "a", 2},
		{"a.py", "x = \"\"\"\ndef a(): pass\ndef a(): pass\n\"\"\"\n", "a", 0},
		{"a.py", "class A:\n    def a(self): pass\nclass B:\n    def a(self): pass\n", "a", 1},
		{"a.py", "class A: pass\r\nclass A: pass\r\n", "A", 2},
		{"a.py", "CASES = {\n    'a': 1,\n    'a': 2,\n}\n", "'a'", 2},
		{"a.py", "CASES = [\n    {\n        'a': 1,\n    },\n    {\n        'a': 2,\n    },\n]\n", "'a'", 1},
		{"a.js", "function a() {}\ndescribe('x', () => {\n  function a() {}\n});\n", "a", 1},
		{"a.rb", "def self.a?\nend\ndef self.a!\nend\n", "self.a?", 1},
	} {
		if got := countDefinitions(source.Lines(c.file, c.text))[c.name]; got != c.want {
			t.Errorf("%q has %s %d times, want %d", c.text, c.name, got, c.want)
		}
	}
}

func TestAdditionsToPythonStayInTheirBlocks(t *testing.T) {
	const function, method, assertion = "\ndef a():\n    return 1\n", "\n    def m(self):\n        pass\n", "        assert b\n"
	for _, c := range []struct{ ours, theirs, want string }{
		{function, function, function + function},
		{assertion, function, assertion + function},
		{function, assertion, assertion + function},
		{function, method, method + function},
		{method, assertion, assertion + method},
		{assertion + function, assertion + method, ""},
	} {
		got, isSettled := joinPython(hunk{ours: c.ours, theirs: c.theirs})
		if isSettled != (c.want != "") || isSettled && got != c.want {
			t.Errorf("%q and %q give %q, %v; want %q", c.ours, c.theirs, got, isSettled, c.want)
		}
	}
}
