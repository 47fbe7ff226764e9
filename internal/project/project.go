// Package project knows how the common kinds of project are tested and built.
package project

import (
	"os"
	"path/filepath"
	"regexp"
)

// Commands is shell text. Setup is what a clean checkout needs first.
type Commands struct {
	Kind  string `json:"kind"`
	Setup string `json:"setup,omitempty"`
	Test  string `json:"test"`
	Build string `json:"build"`
}

const wheel = `python3 -m pip wheel --no-deps --wheel-dir "$TAU_CACHE_DIR/wheels" .`

var kinds = []struct {
	marker string
	Commands
}{
	{"go.mod", Commands{"Go", "", "go test ./...", "go build -o /dev/null ./..."}},
	{"Cargo.toml", Commands{"Rust", "", "cargo test", "cargo build"}},
	{"package-lock.json", Commands{"Node", "npm ci", "npm test", "npm run build --if-present && npm pack --dry-run"}},
	{"pnpm-lock.yaml", Commands{"Node", "pnpm install --frozen-lockfile", "pnpm test", "pnpm run --if-present build"}},
	{"yarn.lock", Commands{"Node", "yarn install --frozen-lockfile", "yarn test", "yarn pack"}},
	{"package.json", Commands{"Node", "npm install", "npm test", "npm run build --if-present && npm pack --dry-run"}},
	{"uv.lock", Commands{"Python", "", "uv run pytest", "uv build"}},
	{"pyproject.toml", Commands{"Python", "", "python3 -m pytest", wheel}},
	{"setup.py", Commands{"Python", "", "python3 -m pytest", wheel}},
}

// makeTarget is one with a recipe, or with a prerequisite that sounds like a test.
var makeTarget = regexp.MustCompile(`(?m)^(test|check)[ \t]*:(.*(;|test|check|unit|spec)|.*\r?\n\t)`)

// Detect goes by the file that marks a kind of project. It gives the zero value for one that it does not know.
func Detect(dir string) Commands {
	for _, kind := range kinds {
		if _, err := os.Stat(filepath.Join(dir, kind.marker)); err == nil {
			return kind.Commands
		}
	}
	for _, name := range []string{"GNUmakefile", "makefile", "Makefile"} {
		if text, err := os.ReadFile(filepath.Join(dir, name)); err == nil {
			found := Commands{Kind: "make", Build: "make"}
			if target := makeTarget.FindSubmatch(text); target != nil {
				found.Test = "make " + string(target[1])
			}
			return found
		}
	}
	return Commands{}
}
