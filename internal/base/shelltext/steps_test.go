package shelltext

import "testing"

func TestWhatIsOneStep(t *testing.T) {
	lookUp := func(name string) string { return map[string]string{"ONE": "rspec", "TWO": "rspec; rubocop"}[name] }
	for text, want := range map[string]bool{
		`rspec`:                           true,
		`cd app && export A=1 && rspec`:   true,
		`tests | to-junit >report.xml`:    true,
		`eval "$ONE"`:                     true,
		`eval "$TWO"`:                     false,
		`cd app; eval "$(cat commands)"`:  false,
		`make && ctest`:                   false,
		`rspec; test -f out`:              false,
		`rspec && cd out`:                 false,
		`log=$(rspec) && rubocop`:         false,
		`sh -c 'rspec && rubocop'`:        false,
		`for d in a b; do rspec $d; done`: false,
		`rspec || rubocop`:                false,
	} {
		if got := IsOneStep(text, lookUp); got != want {
			t.Errorf("%s: got %t", text, got)
		}
	}
}
