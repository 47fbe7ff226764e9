package source

import (
	"encoding/json"
	"path"
	"slices"
	"strings"

	"github.com/tau-run/tau-run/internal/base/shelltext"
	"github.com/tau-run/tau-run/pkg/contract"
)

const mostDelegations = 8

var (
	packageManagers = []string{"npm", "pnpm", "yarn", "bun"}
	// The files of these are not read, so what they run is unknown.
	otherTaskRunners = []string{"just", "task", "rake", "tox", "nox", "turbo", "nx", "run-s", "npm-run-all"}
)

// Steps follows a check's command into the scripts, make targets and package scripts of a project.
type Steps struct {
	// Read returns a file by its path from the check's folder, or "".
	Read func(name string) string
	// NamesReport reports whether a text names the test report.
	NamesReport func(text string) bool
}

// MayFollowTests reports whether one of the commands may run another step after the tests, whose failure theirs would hide.
// isRedirected is set if the caller itself sends their output to the report, so that a script is the test runner.
func (s Steps) MayFollowTests(commands [][]string, isRedirected bool) bool {
	return s.follow(commands, isRedirected, mostDelegations)
}

func (s Steps) follow(commands [][]string, isRedirected bool, levelsLeft int) bool {
	for _, argv := range commands {
		script, delegates := s.scriptOf(argv, isRedirected)
		if !delegates {
			continue
		}
		last, isAlone := shelltext.LastStep(script)
		if last == "" || levelsLeft == 0 || !isAlone && !s.NamesReport(last) {
			return true
		}
		if s.follow(shelltext.Commands(last, func(string) string { return "" }), s.NamesReport(last), levelsLeft-1) {
			return true
		}
	}
	return false
}

// scriptOf returns the shell text to which a command hands the work. It is "" if that text cannot be found,
// or if the work goes to a program of the project's in another language.
func (s Steps) scriptOf(argv []string, isRedirected bool) (script string, delegates bool) {
	program := path.Base(argv[0])
	words := slices.DeleteFunc(slices.Clone(argv[1:]), func(word string) bool { return strings.HasPrefix(word, "-") })
	switch {
	case program == "make":
		return s.recipe(argv[1:]), true
	case slices.Contains(packageManagers, program):
		return s.packageScript(words)
	case slices.Contains(otherTaskRunners, program):
		return "", true
	case isRedirected:
		return "", false
	case shelltext.IsShell(program) && len(words) > 0:
		script = s.Read(words[0])
		return script, script != ""
	case contract.IsInterpreter(program) && program != "pytest" && len(words) > 0:
		return "", s.Read(words[0]) != ""
	case strings.Contains(argv[0], "/"):
		script = s.Read(argv[0])
		if !isShellScript(script) {
			return "", script != ""
		}
		return script, true
	}
	return "", false
}

func isShellScript(text string) bool {
	line, _, _ := strings.Cut(text, "\n")
	isShell := func(word string) bool { return shelltext.IsShell(path.Base(word)) }
	return strings.HasPrefix(line, "#!") && slices.ContainsFunc(strings.Fields(line[2:]), isShell)
}

// packageScript leaves out the script that comes before the named one, as the tests have been reached.
func (s Steps) packageScript(words []string) (script string, delegates bool) {
	isRun := len(words) > 1 && (words[0] == "run" || words[0] == "run-script")
	if isRun {
		words = words[1:]
	}
	var manifest struct{ Scripts map[string]string }
	_ = json.Unmarshal([]byte(s.Read("package.json")), &manifest) // One that cannot be read has no scripts.
	if len(words) == 0 || manifest.Scripts[words[0]] == "" {
		return "", isRun || slices.Contains(words, "test")
	}
	return manifest.Scripts[words[0]] + "\n" + manifest.Scripts["post"+words[0]], true
}

// recipe returns the rule of one plainly named target: its prerequisites, and then its lines.
func (s Steps) recipe(args []string) string {
	targets := slices.DeleteFunc(slices.Clone(args), func(arg string) bool { return arg == "-s" || strings.Contains(arg, "=") })
	if len(targets) != 1 {
		return ""
	}
	var script strings.Builder
	isInRule := false
	makefile := strings.NewReplacer("\\\n", " ", "$(MAKE)", "make").Replace(s.Read("Makefile"))
	for line := range strings.Lines(makefile) {
		if command, isRecipe := strings.CutPrefix(line, "\t"); isRecipe {
			if isInRule {
				script.WriteString(strings.TrimLeft(command, "@+-"))
			}
			continue
		}
		line, _, _ = strings.Cut(line, "#")
		names, prerequisites, isRule := strings.Cut(line, ":")
		if !isRule {
			continue
		}
		isInRule = slices.Contains(strings.Fields(names), targets[0])
		for _, name := range strings.Fields(prerequisites) {
			if isInRule {
				script.WriteString("make " + name + "\n")
			}
		}
	}
	return script.String()
}
