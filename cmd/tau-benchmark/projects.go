package main

import (
	"embed"
	"fmt"
	"strconv"
	"strings"

	"github.com/rogpeppe/go-internal/txtar"
)

// In a project's archive, a file or a line with NUMBER in it stands for one of each task. The file "new: NAME" is the test that a task adds.
//
//go:embed projects
var archives embed.FS

// project is a repository with one small fault for each task.
type project struct {
	name string
	// lock writes the lock file, once. setup and test are what a user would run in a fresh checkout.
	lock, setup, test string
	// faulty is the file that a task mends.
	faulty string
	// filler is how many more files it has.
	filler int
	// testsAreApart is set if a task's test gets a process of its own, so that the old tests need no run.
	testsAreApart bool
}

var projects = []project{
	{name: "files", test: "python3 -m unittest discover -s tests", faulty: "calc/sumNUMBER.py", filler: 20_000},
	{
		name:   "node",
		test:   "npm test",
		faulty: "lib/sumNUMBER.js",
		lock:   "npm install --package-lock-only",
		setup:  "npm ci --prefer-offline --no-audit --no-fund",

		testsAreApart: true,
	},
	{name: "rust", test: "cargo test", faulty: "src/sumNUMBER.rs", lock: "cargo generate-lockfile"},
	{name: "go", test: "go test ./...", faulty: "sumNUMBER.go", lock: "go mod tidy"},
	{
		name:   "python",
		test:   ".venv/bin/python -m pytest -q",
		faulty: "calc/sumNUMBER.py",
		setup:  "python3 -m venv .venv && .venv/bin/pip install -q -r requirements.txt",
	},
	{name: "maven", test: "mvn -B -q test", faulty: "src/main/java/SumNUMBER.java"},
}

// agentScript mends the fault of the task whose number it is given, adds a test, and runs the tests once.
const agentScript = `set -e
file=%s
test=%s
sed 's/a - b/a + b/' "$file" >mended
mv mended "$file"
mkdir -p "$(dirname "$test")"
sed "s/NUMBER/$1/g" new-test.txt >"$test"
%s
`

// write puts the project in the folder repo, and returns the name of the test that a task adds.
func (p project) write(b bench, tasks int) (newTest string) {
	for _, file := range txtar.Parse(must(archives.ReadFile("projects/" + p.name + ".txtar"))).Files {
		text := string(file.Data)
		test, isNew := strings.CutPrefix(file.Name, "new: ")
		switch {
		case isNew:
			newTest = test
			argument := strings.NewReplacer("NUMBER", "${1}")
			b.write("repo/new-test.txt", text)
			b.write("repo/agent.sh", fmt.Sprintf(agentScript, argument.Replace(p.faulty), argument.Replace(test), p.test))
		case strings.Contains(file.Name, "NUMBER"):
			for task := 1; task <= tasks; task++ {
				b.write("repo/"+numbered(file.Name, task), numbered(text, task))
			}
		default:
			b.write("repo/"+file.Name, repeatLines(text, tasks))
		}
	}
	for i := range p.filler {
		b.write(fmt.Sprintf("repo/data/%d/%d.txt", i/100, i), strings.Repeat(fmt.Sprintln("line of file", i), 50))
	}
	return newTest
}

func numbered(text string, task int) string {
	return strings.ReplaceAll(text, "NUMBER", strconv.Itoa(task))
}

func repeatLines(text string, tasks int) string {
	var repeated strings.Builder
	for line := range strings.Lines(text) {
		repeated.WriteString(numbered(line, 1))
		for task := 2; task <= tasks && strings.Contains(line, "NUMBER"); task++ {
			repeated.WriteString(numbered(line, task))
		}
	}
	return repeated.String()
}
