package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

var (
	codeBlock  = regexp.MustCompile("(?ms)^```(\\w+)\n(.*?)^```")
	link       = regexp.MustCompile(`\]\(([^):#]+)[#)]`)
	isSettings = regexp.MustCompile(`(?m)^(executor|tickets|schedule) "`)
)

// completed makes a contract of a fragment.
func completed(text string) string {
	if strings.HasPrefix(text, "round_policy") {
		text = "node \"n\" {\nexecutor = \"model\"\nconfig {\nprompt = \"p\"\n" + text + "}\n}\n"
	}
	for key, part := range map[string]string{
		"dag_id": "dag_id = \"d\"\ngoal { summary = \"s\" }", "target {": `target { path = "." }`, `node "fix"`: `node "fix" { run = "true" }`, `node "triage"`: `node "triage" { run = "true" }`,
	} {
		if !strings.Contains(text, key) {
			text += part + "\n"
		}
	}
	return text
}

func manualPages() []string {
	pages, _ := filepath.Glob("../../docs/*.md")
	return append(pages, "../../README.md", "../../CHANGELOG.md", "../../skills/tau-run/SKILL.md")
}

func TestTheManualsContractsAreAcceptedAndItsLinksLeadSomewhere(t *testing.T) {
	t.Parallel()
	w, examples := newWorkspace(t), 0
	for _, name := range []string{"work/rules.md", "work/request.md", "app/f", "parser/f", "repair.hcl", "upgrade.hcl"} {
		w.write(name, "text")
	}
	for _, page := range manualPages() {
		text, _ := os.ReadFile(page)
		for _, found := range link.FindAllStringSubmatch(string(text), -1) {
			if _, err := os.Stat(filepath.Join(filepath.Dir(page), found[1])); err != nil {
				t.Errorf("%s: %v", page, err)
			}
		}
		for _, block := range codeBlock.FindAllStringSubmatch(string(text), -1) {
			var tries []*exec.Cmd
			switch code := block[2]; {
			case block[1] == "hcl" && isSettings.MatchString(code):
				tries = append(tries, w.command("status"))
				tries[0].Env = append(tries[0].Env, "TAU_CONFIG="+w.write("shown.hcl", code))
			case block[1] == "hcl" && !strings.Contains(code, "queue "): // Temporal.txtar has the plugin.
				tries = append(tries, w.command("validate", w.write("work/shown.hcl", completed(code))))
				tries[0].Env = append(tries[0].Env, "MY_TOKEN=token")
				if strings.Contains(code, `variable "issue"`) {
					tries[0].Args = append(tries[0].Args, "--var", "issue=1")
				}
			}
			for _, cmd := range tries {
				examples++
				if out, err := cmd.CombinedOutput(); err != nil {
					t.Errorf("%s: %q: %s", page, cmd.Args[1:], out)
				}
			}
		}
	}
	if examples < 10 {
		t.Fatalf("only %d examples were found", examples)
	}
}
