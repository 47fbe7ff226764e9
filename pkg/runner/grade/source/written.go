package source

import (
	"cmp"
	"slices"

	"github.com/tau-run/tau-run/internal/base/lazy"
)

var (
	// namedTest starts a test that its runner reports under the name of its function.
	namedTest = lazy.Regexp(`^func (Test\w*)\(\w* ?\*testing\.T\)|^(?:async )?def (test\w*)\(`)
	// otherTest starts one whose name only its runner can work out.
	otherTest = lazy.Regexp(`^(@(Parameterized)?Test\b|#\[(\w+::)?test\b|(await )?(it|test)(\.each)?(\(| ["']))`)
)

// WrittenTests lists the tests that a file seems to have, by the names of their functions. "" stands for all that have no such name.
func WrittenTests(name, content string) (names []string) {
	for _, line := range Lines(name, content) {
		if match := namedTest.FindStringSubmatch(line.Text); match != nil {
			names = append(names, cmp.Or(match[1], match[2]))
		} else if otherTest.MatchString(line.Text) {
			names = append(names, "")
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}
