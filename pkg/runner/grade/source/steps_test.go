package source

import (
	"strings"
	"testing"
)

var stepFiles = map[string]string{
	"Makefile": `.PHONY: test lint
test: build # The tests.
	@gotestsum --junitfile $$REPORT \
		./...
build:
	./configure
	cc x.c
lint:
	vet
both: test lint
only: test
late:
	gotestsum --junitfile $$REPORT

	$(MAKE) lint
loop: loop
`,
	"package.json": `{"scripts": {"test": "ava", "pretest": "tsc", "ci": "ava && eslint .", "unit": "ava", "postunit": "eslint .", "all": "npm run ci"}}`,
	"one.sh":       "set -e\ncd x\nbats t\n",
	"last.sh":      "./build\nbats t >$REPORT\nstatus=$?\necho done\nexit $status\n",
	"two.sh":       "#!/usr/bin/env bash\nset -e\nbats t >$REPORT\nshellcheck x\n",
	"test.sh":      "bats t >$REPORT && test ! -e untidy\n",
	"run.py":       "#!/usr/bin/python3\nfirst()\nsecond()\n",
}

func TestWhichCommandsMayRunAStepAfterTheTests(t *testing.T) {
	steps := Steps{
		Read:        func(name string) string { return stepFiles[strings.TrimPrefix(name, "./")] },
		NamesReport: func(text string) bool { return strings.Contains(text, "REPORT") },
	}
	for command, want := range map[string]bool{
		"pytest":           false,
		"./run.py":         true,
		"python3 run.py":   true,
		"python3 -m nose":  false,
		"pytest run.py":    false,
		".venv/bin/nose":   false,
		"make test":        false,
		"make only V=1":    false,
		"make both":        true,
		"make late":        true,
		"make test lint":   true,
		"make -C sub test": true,
		"make loop":        true,
		"npm test":         false,
		"pnpm exec ava":    false,
		"npm run ci":       true,
		"yarn unit":        true,
		"npm run all":      true,
		"sh one.sh":        false,
		"sh last.sh":       false,
		"bash -e two.sh":   true,
		"./two.sh":         true,
		"sh test.sh":       true,
		"just test":        true,
	} {
		if got := steps.MayFollowTests([][]string{strings.Fields(command)}, false); got != want {
			t.Errorf("%s: got %v, want %v", command, got, want)
		}
	}
}
