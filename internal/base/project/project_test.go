package project

import (
	"errors"
	"strings"
	"testing"

	"github.com/tau-run/tau-run/internal/base/shelltext"
)

func TestDetect(t *testing.T) {
	const tested = `{"scripts": {"test": "jest"}, "devDependencies": {"jest": "*"}}`
	for _, c := range []struct {
		files          map[string]string
		setupEnd, test string
	}{
		{map[string]string{"go.mod": "", "package.json": tested}, "", "go test ./..."},
		{map[string]string{"Cargo.toml": "[workspace]\n"}, "", "cargo test --workspace"},
		{map[string]string{"pom.xml": "", "mvnw": ""}, "", "sh mvnw -B test"},
		{map[string]string{"build.gradle.kts": ""}, "", "gradle test"},
		{map[string]string{"package.json": tested, "package-lock.json": ""}, "npm ci", "npm test"},
		{map[string]string{"package.json": tested}, "npm install --no-package-lock", "npm test"},
		{map[string]string{"package.json": `{"scripts": {"test": "node --test"}}`}, "npm install --no-package-lock --ignore-scripts", "npm test"},
		{map[string]string{"go.mod": "", "go.work": ""}, "", "go test work"},
		{map[string]string{"package.json": tested, "pnpm-lock.yaml": ""}, "pnpm install --frozen-lockfile", "pnpm test"},
		{map[string]string{"package.json": tested, "yarn.lock": "", ".yarnrc.yml": ""}, "yarn install --immutable", "yarn test"},
		{map[string]string{"pyproject.toml": "[tool.uv.workspace]", "uv.lock": "pytest"}, "uv sync --frozen --all-packages", "uv run --no-sync python -m pytest"},
		{map[string]string{"pyproject.toml": "[dependency-groups]\ntest = []", "uv.lock": `name = "pytest"`}, "uv sync --frozen --group test", "uv run --no-sync python -m pytest"},
		{map[string]string{"pyproject.toml": "[tool.poetry]"}, "poetry install --no-interaction", poetryInProject + " poetry run python -m unittest discover"},
		{map[string]string{"pyproject.toml": "[project]\noptional-dependencies.tests = []\noptional-dependencies.dev = []", "package.json": "{}"},
			"pytest -e '.[tests]'", ".venv/bin/python -m pytest"},
		{map[string]string{"pyproject.toml": "[dependency-groups]\ndev = ['a>1', {include-group = 'b'}]\nb = ['c', {include-group = 'b'}]", "requirements.txt": ""},
			"pytest -r requirements.txt 'a>1' c c", ".venv/bin/python -m pytest"},
		{map[string]string{"Makefile": "check:\n\t./run"}, "", "make check"},
		{map[string]string{"README": ""}, "", ""},
	} {
		got := Detect(func(name string) (string, bool) {
			content, found := c.files[name]
			return content, found
		})
		if got.Test != c.test || !strings.HasSuffix(got.Setup, c.setupEnd) || c.setupEnd == "" && got.Setup != "" {
			t.Errorf("%v: got %q and %q", c.files, got.Setup, got.Test)
		}
	}
}

func FuzzDetect(f *testing.F) {
	names := []string{"package.json", "pyproject.toml", "Cargo.toml", "go.mod", "pom.xml", "Makefile"}
	f.Add(`{"packageManager": "pnpm@9", "scripts": {"test": "jest"}}`, uint8(0))
	f.Add("[project.optional-dependencies]\ntest = ['pytest']\n[dependency-groups]\ndev = ['pytest']\n", uint8(1))
	f.Add("test: all\n\ttrue\n", uint8(5))
	f.Fuzz(func(t *testing.T, text string, which uint8) {
		found := Detect(func(name string) (string, bool) {
			if name != names[int(which)%len(names)] {
				return "", false
			}
			return text, true
		})
		if err := errors.Join(shelltext.Check(found.Setup), shelltext.Check(found.Test)); err != nil {
			t.Fatalf("%+v is not shell: %v", found, err)
		}
	})
}
