package project

import (
	"slices"
	"strings"

	"github.com/BurntSushi/toml"

	"github.com/tau-run/tau-run/internal/base/shellword"
)

const wheel = `python3 -m pip wheel --no-deps --wheel-dir "$TAU_CACHE_DIR/wheels" .`

const poetryInProject = "POETRY_VIRTUALENVS_IN_PROJECT=true"

// The names that projects give to what their tests need, the narrowest first.
var (
	testGroups       = []string{"test", "tests", "testing", "dev", "develop", "development"}
	testRequirements = []string{
		"requirements-test.txt",
		"requirements_test.txt",
		"test-requirements.txt",
		"test_requirements.txt",
		"requirements/test.txt",
		"requirements/tests.txt",
		"tests/requirements.txt",
		"requirements-dev.txt",
		"requirements_dev.txt",
		"dev-requirements.txt",
		"requirements/dev.txt",
	}
)

// table is a TOML table.
type table map[string]any

func parseTOML(text string) (parsed table) {
	_, _ = toml.Decode(text, &parsed) // The project's own tools will say what is wrong with it.
	return parsed
}

func (t table) at(keys ...string) table {
	for _, key := range keys {
		t, _ = t[key].(map[string]any)
	}
	return t
}

// testGroup is the key under which the table has what the tests need, or "".
func (t table) testGroup() string {
	if i := slices.IndexFunc(testGroups, func(name string) bool { return t[name] != nil }); i >= 0 {
		return testGroups[i]
	}
	return ""
}

func python(files Files) (Commands, bool) {
	text, _ := files("pyproject.toml")
	pyproject := parseTOML(text)
	extra := pyproject.at("project", "optional-dependencies").testGroup()
	group := pyproject.at("dependency-groups").testGroup()
	if lock, found := files("uv.lock"); found {
		setup := "uv sync --frozen" + option("--extra", extra) + option("--group", group)
		// Without it, only the members on which the root depends could be imported.
		if pyproject.at("tool", "uv", "workspace") != nil {
			setup += " --all-packages"
		}
		return Commands{"Python", setup, "uv run --no-sync " + runnerIn(lock), "uv build"}, true
	}
	if lock, found := files("poetry.lock"); found || pyproject.at("tool", "poetry") != nil && pyproject["project"] == nil {
		const poetry = poetryInProject + " poetry"
		return Commands{
			"Python",
			poetry + " install --no-interaction" + option("--extras", extra),
			poetry + " run " + runnerIn(lock+text),
			"poetry build",
		}, true
	}
	// Pytest also runs tests that were written for unittest.
	install := append([]string{".venv/bin/python", "-m", "pip", "install", "--quiet", "pytest"}, pipArguments(files, pyproject, extra, group)...)
	setup := "python3 -m venv .venv && echo '*' >.venv/.gitignore && " + shellword.Join(install...)
	found := files.has("pyproject.toml", "setup.py", "setup.cfg", "requirements.txt", "pytest.ini", "conftest.py", "tests/conftest.py")
	return Commands{"Python", setup, ".venv/bin/python -m pytest", wheel}, found
}

func option(flag, value string) string {
	if value == "" {
		return ""
	}
	return " " + shellword.Join(flag, value)
}

func runnerIn(dependencies string) string {
	if strings.Contains(dependencies, "pytest") {
		return "python -m pytest"
	}
	return "python -m unittest discover"
}

func pipArguments(files Files, pyproject table, extra, group string) (args []string) {
	switch {
	case extra != "":
		args = []string{"-e", ".[" + extra + "]"}
	case files.has("setup.py"):
		// Its extras are known only by running it, and pip passes over those that it lacks.
		args = []string{"-e", ".[test,tests,testing]"}
	case pyproject["project"] != nil || pyproject["build-system"] != nil:
		args = []string{"-e", "."}
	}
	if files.has("requirements.txt") {
		args = append(args, "-r", "requirements.txt")
	}
	if i := slices.IndexFunc(testRequirements, func(name string) bool { return files.has(name) }); i >= 0 {
		args = append(args, "-r", testRequirements[i])
	}
	return append(args, requirementsOf(pyproject.at("dependency-groups"), group, nil)...)
}

// requirementsOf lists a dependency group, which the pip of most Pythons is too old to read.
func requirementsOf(groups table, name string, within []string) (requirements []string) {
	items, _ := groups[name].([]any)
	for _, item := range items {
		included, _ := item.(map[string]any)
		if other, includes := included["include-group"].(string); includes && !slices.Contains(within, other) {
			requirements = append(requirements, requirementsOf(groups, other, append(within, name))...)
		}
		if requirement, isText := item.(string); isText && !strings.HasPrefix(requirement, "-") {
			requirements = append(requirements, requirement)
		}
	}
	return requirements
}
