package results

import (
	"strings"
	"testing"
)

func listing(r *Report) string {
	var lines []string
	for t := range r.All() {
		lines = append(lines, t.ID()+"="+string(t.Status))
	}
	return strings.Join(lines, ", ")
}

func TestReportsAreReadOrRefused(t *testing.T) {
	junit, tap, events := (*Report).ReadJUnit, (*Report).ReadTAP, (*Report).ReadEvents
	for name, c := range map[string]struct {
		read       func(*Report, []byte) error
		text, want string
	}{
		"JUnit with each kind of result": {junit, `<?xml version="1.0" encoding="ISO-8859-1"?><testsuites><testsuite name="s">
			<testcase classname="c" name="a"/><testcase classname="c" name="a"><failure message="&#27;[31mno"/></testcase>
			<testcase name="b"><skipped/></testcase><testcase name="x"><skipped type="pytest.xfail"/></testcase>
			<testsuite name="inner"><testcase name="e"><error>` + "\x1b" + `boom</error></testcase></testsuite></testsuite></testsuites>`,
			"inner::e=failed, c::a=passed, c::a #2=failed, s::b=skipped, s::x=expected_failure"},
		"JUnit of a file that did not load":          {junit, `<testsuite><testcase classname="a.js" name="a.js"><failure/></testcase></testsuite>`, "a.js=unbuilt"},
		"JUnit whose classes repeat the names":       {junit, `<testsuite><testcase classname="a b" name="a b"><failure/></testcase></testsuite>`, "a b::a b=failed"},
		"JUnit of CTest":                             {junit, `<testsuite><testcase classname="a" name="a" status="fail"><failure/></testcase></testsuite>`, "a::a=failed"},
		"JUnit that counts a failure and names none": {junit, `<testsuite name="s" errors="1"><testcase name="a"/></testsuite>`, "s::a=passed, s=failed"},
		"JUnit that is cut short":                    {junit, `<testsuite><testcase name="a"/>`, "error: not whole"},
		"XML of another kind":                        {junit, `<coverage/>`, "error: starts with <coverage>"},
		"TAP with subtests and directives": {tap, "TAP version 14\r\n# Subtest: outer\n    ok 1 - inner # time=3ms\n    not ok 2 - a \\# b\n      ---\n      error: |\n        ok 9\n      ...\n    1..2\n" +
			"not ok 1 - outer\nok 2 # SKIP no network\nnot ok 3 - later # TODO\n1..3\n",
			"outer > inner=passed, outer > a # b=failed, outer=failed, test 2=skipped, later=expected_failure"},
		"TAP of two programs":       {tap, "1..1\nok 1 a\n1..1\nok 1 a\n", "a=passed, a #2=passed"},
		"TAP without its last test": {tap, "1..2\nok 1\n", "error: plans 2"},
		"TAP without a plan":        {tap, "ok 1\n", "error: plan"},
		"TAP that bails out":        {tap, "1..1\nok 1\nBail out! no database\n", "error: no database"},
		"events of a runner that died": {events, `{"event":"begin"}
{"event":"start","suite":"s","name":"a"}
{"event":"result","suite":"s","name":"a","status":"passed"}
{"event":"start","suite":"s","name":"waits"}
{"event":"pause","suite":"s","name":"waits"}
{"event":"start","suite":"s","name":"b"}
{"event":"res`, "s::a=passed, s::b=unfinished, cut"},
	} {
		t.Run(name, func(t *testing.T) {
			r := New()
			err := c.read(r, []byte(c.text))
			got := listing(r)
			if r.Cut != "" {
				got += ", cut"
			}
			if cause, isError := strings.CutPrefix(c.want, "error: "); isError {
				if err == nil || !strings.Contains(err.Error(), cause) {
					t.Errorf("got the error %v, want one with %q", err, cause)
				}
			} else if err != nil || got != c.want {
				t.Errorf("got  %s (%v)\nwant %s", got, err, c.want)
			}
		})
	}
}

func TestAMissingNameIsToldFromAFault(t *testing.T) {
	for raised, want := range map[string]bool{
		"AttributeError: module 'lib' has no attribute 'double'":         true,
		"TypeError: f() got an unexpected keyword argument 'strict'":     true,
		"TypeError: (0 , lib.double) is not a function":                  true,
		"java.lang.NoSuchMethodError: Lines.first":                       true,
		"AttributeError: 'NoneType' object has no attribute 'strip'":     false,
		"TypeError: Cannot read properties of undefined (reading 'a')":   false,
		"AssertionError: Missing expected exception (ReferenceError).":   false,
		"org.opentest4j.AssertionFailedError: expected NoSuchFieldError": false,
	} {
		if got := (&Test{Error: raised}).LacksName(); got != want {
			t.Errorf("%s: got %v", raised, got)
		}
	}
}

func FuzzReaders(f *testing.F) {
	f.Add("1..1\nnot ok 1 - a\n  ---\n  name: E\n  ...\n")
	f.Add(`<testsuite><testcase name="a"><failure/></testcase></testsuite>`)
	f.Fuzz(func(t *testing.T, text string) {
		for _, read := range []func(*Report, []byte) error{(*Report).ReadJUnit, (*Report).ReadTAP, (*Report).ReadEvents} {
			r := New()
			_ = read(r, []byte(text))
			for test := range r.All() {
				if r.Find(test) == nil {
					t.Errorf("%q is listed, and cannot be found", test.ID())
				}
			}
		}
	})
}

func TestTheOrderInWhichProjectsEndNumbersNoTest(t *testing.T) {
	const passed = `{"name": "/a.js", "assertionResults": [{"title": "x", "status": "passed"}]}`
	const skipped = `{"name": "/a.js", "assertionResults": [{"title": "x", "status": "pending"}]}`
	for _, files := range []string{passed + "," + skipped, skipped + "," + passed} {
		report := New()
		if err := report.ReadJest([]byte(`{"testResults": [`+files+`]}`), "/"); err != nil {
			t.Fatal(err)
		}
		if report.FindID("a.js::x").Status != Passed || report.FindID("a.js::x #2").Status != Skipped {
			t.Errorf("with %s, these pass: %q", files, IDs(report.Passes()))
		}
	}
}
