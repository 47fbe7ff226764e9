package results

import (
	"bytes"
	"cmp"
	"encoding/xml"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/tau-run/tau-run/internal/base/lazy"
)

type junitSuite struct {
	XMLName  xml.Name
	Name     string       `xml:"name,attr"`
	File     string       `xml:"file,attr"`
	Failures int          `xml:"failures,attr"`
	Errors   int          `xml:"errors,attr"`
	Suites   []junitSuite `xml:"testsuite"`
	Cases    []junitCase  `xml:"testcase"`
}

type junitCase struct {
	Name     string         `xml:"name,attr"`
	Class    string         `xml:"classname,attr"`
	File     string         `xml:"file,attr"`
	Status   string         `xml:"status,attr"`
	Failures []junitProblem `xml:"failure"`
	Errors   []junitProblem `xml:"error"`
	Skipped  *junitProblem  `xml:"skipped"`
}

type junitProblem struct {
	Type    string `xml:"type,attr"`
	Message string `xml:"message,attr"`
	Text    string `xml:",chardata"`
}

// notInXML matches the control characters, such as a colour's escape, that runners write although XML forbids them.
var notInXML = lazy.Regexp(`[\x00-\x08\x0b\x0c\x0e-\x1f]|&#0*([0-8]|1[124-9]|2\d|3[01]);|&#[xX]0*([0-8bcefBCEF]|1[[:xdigit:]]);`)

// ReadJUnit adds a JUnit XML report, which has been made UTF-8.
func (r *Report) ReadJUnit(text []byte) error {
	decoder := xml.NewDecoder(bytes.NewReader(notInXML.ReplaceAll(text, nil)))
	decoder.CharsetReader = func(_ string, input io.Reader) (io.Reader, error) { return input, nil }
	var root junitSuite
	if err := decoder.Decode(&root); err != nil {
		return fmt.Errorf("it is not whole JUnit XML: %w", err)
	}
	if name := root.XMLName.Local; name != "testsuite" && name != "testsuites" {
		return fmt.Errorf("it starts with <%s>, and JUnit XML starts with <testsuite> or <testsuites>", name)
	}
	r.group++
	r.addSuite(root)
	return nil
}

// addSuite returns how many failures it has listed.
func (r *Report) addSuite(suite junitSuite) (failures int) {
	for _, inner := range suite.Suites {
		inner.File = cmp.Or(inner.File, suite.File)
		if suite.XMLName.Local == "testsuites" {
			r.group++
		}
		failures += r.addSuite(inner)
	}
	for _, c := range suite.Cases {
		t := c.test(suite)
		if t.Status.IsFailure() {
			failures++
		}
		r.Add(t)
	}
	if failures == 0 && suite.Failures+suite.Errors > 0 {
		r.Add(Test{
			Suite:   cmp.Or(suite.Name, "(the report)"),
			Status:  Failed,
			Message: "the report counts failures, and names none",
		})
		return 1
	}
	return failures
}

func (c junitCase) test(suite junitSuite) Test {
	t := Test{Suite: cmp.Or(c.Class, suite.Name), Name: c.Name, File: cmp.Or(c.File, suite.File), Status: Passed}
	problems := slices.Concat(c.Failures, c.Errors)
	switch {
	case c.Skipped != nil && (c.Skipped.Type == "pytest.xfail" || c.Skipped.Type == "todo"):
		t.Status = ExpectedFailure
	case len(problems) > 0:
		p := problems[0]
		t.Status = Failed
		t.Error = strings.TrimPrefix(p.Type+": "+firstLine(cmp.Or(p.Message, p.Text)), ": ")
		t.Message = cmp.Or(strings.TrimSpace(p.Text), t.Error)
	case c.Skipped != nil || c.Status == "notrun" || c.Status == "disabled":
		t.Status = Skipped
	}
	// Runners report a file that does not load as a failing test with that file's name. jest-junit gives every test
	// its own name as its class, but always with a space in it. So does CTest, whose status says that the test has run.
	isFile := t.Name == t.Suite && !strings.Contains(t.Name, " ") && c.Status != "fail"
	if t.Status == Failed && (isFile || t.Error == "collection failure") {
		t.Suite = t.Name
		t.Name = ""
		t.Status = Unbuilt
	}
	return t
}
