// Package project knows how the common kinds of project are set up, tested and built.
package project

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/tau-run/tau-run/internal/base/lazy"
)

// Commands is shell text. Setup is what a clean checkout needs first.
type Commands struct {
	Kind  string `json:"kind"`
	Setup string `json:"setup,omitempty"`
	Test  string `json:"test"`
	Build string `json:"build"`
}

// Files reads a project's file by its path from the project's folder.
type Files func(name string) (content string, found bool)

// InFolder reads a project on disk.
func InFolder(dir string) Files {
	return func(name string) (string, bool) {
		content, err := os.ReadFile(filepath.Join(dir, name))
		return string(content), err == nil
	}
}

func (f Files) has(names ...string) bool {
	for _, name := range names {
		if _, found := f(name); found {
			return true
		}
	}
	return false
}

// kinds is in order of precedence. Many a Python or Java project has a package.json for its tools alone.
var kinds = []func(Files) (Commands, bool){golang, rust, maven, gradle, node, python, makefile}

// Detect goes by the files that mark a kind of project. It gives the zero value for one that it does not know.
func Detect(files Files) (first Commands) {
	for _, kind := range kinds {
		commands, found := kind(files)
		if found && commands.Test != "" {
			return commands
		}
		if found && first.Kind == "" {
			first = commands
		}
	}
	return first
}

func golang(files Files) (Commands, bool) {
	if files.has("go.work") {
		return Commands{Kind: "Go", Test: "go test work", Build: "go build -o /dev/null work"}, true
	}
	return Commands{Kind: "Go", Test: "go test ./...", Build: "go build -o /dev/null ./..."}, files.has("go.mod")
}

func rust(files Files) (Commands, bool) {
	manifest, found := files("Cargo.toml")
	commands := Commands{Kind: "Rust", Test: "cargo test", Build: "cargo build"}
	if parseTOML(manifest)["workspace"] != nil {
		commands.Test += " --workspace"
	}
	return commands, found
}

func maven(files Files) (Commands, bool) {
	program := "mvn"
	if files.has("mvnw") {
		program = "sh mvnw"
	}
	return Commands{
		Kind:  "Maven",
		Test:  program + " -B test",
		Build: program + " -B -DskipTests package",
	}, files.has("pom.xml")
}

func gradle(files Files) (Commands, bool) {
	program := "gradle"
	if files.has("gradlew") {
		program = "sh gradlew"
	}
	found := files.has("build.gradle", "build.gradle.kts", "settings.gradle", "settings.gradle.kts")
	return Commands{Kind: "Gradle", Test: program + " test", Build: program + " assemble"}, found
}

// makeTarget is one with a recipe, or with a prerequisite that sounds like a test.
var makeTarget = lazy.Regexp(`(?m)^(test|check)[ \t]*:(.*(;|test|check|unit|spec)|.*\r?\n\t)`)

func makefile(files Files) (Commands, bool) {
	for _, name := range []string{"GNUmakefile", "makefile", "Makefile"} {
		text, found := files(name)
		if !found {
			continue
		}
		commands := Commands{Kind: "make", Build: "make"}
		if target := makeTarget.FindStringSubmatch(text); target != nil {
			commands.Test = "make " + target[1]
		}
		return commands, true
	}
	return Commands{}, false
}

// SetupSuits reports whether another test command would use what the set-up makes. One for Python must name its environment.
func (c Commands) SetupSuits(test string) bool {
	if c.Kind != "Python" {
		return true
	}
	manager, _, _ := strings.Cut(strings.TrimPrefix(c.Setup, poetryInProject+" "), " ")
	return strings.Contains(test, ".venv/") || strings.Contains(test, manager+" run ")
}
