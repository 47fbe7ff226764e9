package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"
)

var (
	// A command ends at a comment or at the shell's next operator.
	shownCommand = regexp.MustCompile(`(?m)(?:^|^\$ |&& )tau-run ((?:"[^"]*"|'[^']*'|\\\n|[^#|&<>\n])*)`)
	word         = regexp.MustCompile(`"([^"]*)"|'([^']*)'|([^\s\\]+)`)
)

// onlyHelp has the commands that need a person's browser or terminal. Other tests run them.
var onlyHelp = []string{"webgpt open", "ui"}

// staysUp has the commands that go on until they are stopped.
var staysUp = []string{"watch", "view"}

func TestTheManualsCommandsAreUnderstood(t *testing.T) {
	t.Parallel()
	var commands []string
	for _, page := range manualPages() {
		text, _ := os.ReadFile(page)
		for _, block := range codeBlock.FindAllStringSubmatch(string(text), -1) {
			for _, shown := range shownCommand.FindAllStringSubmatch(block[2], -1) {
				if block[1] == "sh" || strings.HasPrefix(shown[0], "$") {
					commands = append(commands, strings.TrimSpace(shown[1]))
				}
			}
		}
	}
	if len(commands) < 50 {
		t.Fatalf("only %d commands were found", len(commands))
	}
	slices.Sort(commands)
	for _, command := range slices.Compact(commands) {
		if fault := misunderstanding(t, command); fault != "" {
			t.Errorf("tau-run %s: %s", command, fault)
		}
	}
	for _, command := range []string{"lane nonsense", "status --nonsense", "revise last"} {
		if misunderstanding(t, command) == "" {
			t.Errorf("tau-run %s would pass", command)
		}
	}
}

// misunderstanding runs a command in an empty folder, where it may fail for any reason but its own words.
func misunderstanding(t *testing.T, command string) string {
	var args []string
	for _, found := range word.FindAllStringSubmatch(command, -1) {
		args = append(args, found[1]+found[2]+found[3])
	}
	if slices.Contains(onlyHelp, command) {
		args = append(args, "--help")
	}
	cmd := bareWorkspace(t).bareCommand(append(args, "--json")...)
	var printed strings.Builder
	cmd.Stdout = &printed
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	limit := patience
	if slices.Contains(staysUp, command) {
		limit = time.Second
	}
	stop := time.AfterFunc(limit, func() { _ = cmd.Process.Signal(os.Interrupt) })
	defer stop.Stop()
	_ = cmd.Wait()
	var reply struct {
		Error struct{ Code, Message string }
	}
	_ = json.Unmarshal([]byte(printed.String()), &reply)
	if reply.Error.Code == "usage" {
		return reply.Error.Message
	}
	return ""
}

// bareWorkspace has no agent and no crontab on its PATH, and its services are a server that knows nothing.
func bareWorkspace(t *testing.T) workspace {
	w := newWorkspace(t)
	server := httptest.NewServer(http.NotFoundHandler())
	t.Cleanup(server.Close)
	settings := ""
	for _, name := range []string{"pool", "model", "colleague", "github", "search"} {
		settings += fmt.Sprintf("executor %q { base_url = %q }\n", name, server.URL)
	}
	w.write("config.hcl", settings)
	w.write("bin/.keep", "")
	for _, name := range []string{"git", "sh"} {
		path, _ := exec.LookPath(name)
		if err := os.Symlink(path, w.path("bin", name)); err != nil {
			t.Fatal(err)
		}
	}
	return w
}

func (w workspace) bareCommand(args ...string) *exec.Cmd {
	cmd := w.command(args...)
	cmd.Env = append(cmd.Env, "PATH="+w.path("bin"))
	return cmd
}

// varying matches what differs from one run to the next: ids, commits and times.
var varying = regexp.MustCompile(`\d{8}T\d+Z-[0-9a-f]+|\b[0-9a-f]{8}\b|\b[\d.]+m?s\b`)

func TestTheTutorialPrintsWhatItShows(t *testing.T) {
	t.Parallel()
	if testing.Short() {
		t.Skip("it compiles Go tests")
	}
	text, _ := os.ReadFile("../../docs/tutorial.md")
	var script, want strings.Builder
	for _, block := range codeBlock.FindAllStringSubmatch(string(text), -1) {
		if block[1] != "console" {
			continue
		}
		for line := range strings.Lines(block[2]) {
			if command, isCommand := strings.CutPrefix(line, "$ "); isCommand {
				script.WriteString("echo '$'\n" + command)
				line = "$\n"
			}
			if line == "...\n" {
				want.WriteString(`(.*\n)*`)
			} else {
				want.WriteString(regexp.QuoteMeta(varying.ReplaceAllString(line, "X")))
			}
		}
	}

	w := newWorkspace(t)
	if err := os.CopyFS(w.path("clone/examples/demo"), os.DirFS("../../examples/demo")); err != nil {
		t.Fatal(err)
	}
	cache, _ := exec.Command("go", "env", "GOCACHE").Output()
	shell := exec.Command("sh", "-c", script.String())
	shell.Dir = filepath.Join(w.dir, "clone")
	shell.Env = append(isolated(w.dir), "GOCACHE="+strings.TrimSpace(string(cache)))
	printed, err := shell.CombinedOutput()
	if err != nil || !regexp.MustCompile(`\A`+want.String()+`\z`).Match(varying.ReplaceAll(printed, []byte("X"))) {
		t.Fatalf("%v, after this:\n%s", err, printed)
	}
}
