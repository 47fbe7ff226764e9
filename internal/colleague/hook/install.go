// Package hook has the colleague review what is committed or pushed.
package hook

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/google/renameio/v2"

	"github.com/tau-run/tau-run/internal/base/durable"
	"github.com/tau-run/tau-run/internal/base/git"
	"github.com/tau-run/tau-run/internal/base/lazy"
	"github.com/tau-run/tau-run/internal/base/problem"
	"github.com/tau-run/tau-run/internal/base/shellword"
)

// The hooks.
const (
	PrePush    = "pre-push"
	PreCommit  = "pre-commit"
	PostCommit = "post-commit"
)

// Names lists the hooks.
var Names = []string{PrePush, PreCommit, PostCommit}

const (
	marker     = "# Installed by tau-run."
	keptSuffix = ".before-tau-run"
)

// The hook that was there runs first, and its refusal stands. Both get git's input.
const script = `#!/bin/sh
` + marker + ` Remove it with: tau-run hook uninstall %s
input=$(%s)
replay() { [ -z "$input" ] || printf '%%s\n' "$input"; }
if [ -x "$0` + keptSuffix + `" ]; then
	replay | %s "$@" || exit
fi
program=%s
[ -x "$program" ] || program=$(command -v tau-run) || {
	echo "not reviewed: tau-run is gone; install it again, or delete $0" >&2
	exit %d
}
replay | "$program" %s -- "$@"
`

// Installation is what install or uninstall did about one hook.
type Installation struct {
	Hook string `json:"hook"`
	Path string `json:"path"`
	// Action is installed, removed or absent, or snippet where another tool owns the hooks.
	Action  string `json:"action"`
	Kept    string `json:"kept,omitempty"`
	Manager string `json:"manager,omitempty"`
	Snippet string `json:"snippet,omitempty"`
}

func locate(ctx context.Context, repo *git.Repo, name string) (*Installation, []byte, error) {
	dir, err := repo.GitPath(ctx, "hooks")
	in := &Installation{Hook: name, Path: filepath.Join(dir, name)}
	content, _ := os.ReadFile(in.Path)
	return in, content, err
}

// Install puts a hook where git looks for it. flags go to `tau-run hook run`, and gate makes a missing program stop git.
func Install(ctx context.Context, repo *git.Repo, name, program string, flags []string, gate bool) (*Installation, error) {
	in, content, err := locate(ctx, repo, name)
	if err != nil {
		return nil, err
	}
	command := shellword.Join(append([]string{"hook", "run", name}, flags...)...)
	ours := bytes.Contains(content, []byte(marker))
	old := content
	if ours {
		old, _ = os.ReadFile(in.Path + keptSuffix)
	}
	in.Manager = manager(repo.Top, in.Path, content)
	if in.Manager == "" && callOf(old) == "" {
		in.Manager = "a hook that goes by its own name"
	}
	if in.Manager != "" && !ours {
		in.Action = "snippet"
		in.Snippet = snippet(in.Manager, name, "tau-run "+command)
		return in, nil
	}
	if err := os.MkdirAll(filepath.Dir(in.Path), 0o755); err != nil {
		return nil, problem.New(
			problem.Invalid,
			"hooks_disabled",
			"check git config core.hooksPath",
			"there can be no hooks in %s: %v",
			filepath.Dir(in.Path),
			err,
		)
	}
	if kept := in.Path + keptSuffix; durable.Exists(in.Path) && !ours {
		if durable.Exists(kept) {
			return nil, problem.New(
				problem.Invalid,
				"file_exists",
				"merge or remove one of them",
				"there is a hook at %s, and an older one at %s",
				in.Path,
				kept,
			)
		}
		if err := os.Rename(in.Path, kept); err != nil {
			return nil, err
		}
	}
	in.Action = "installed"
	if durable.Exists(in.Path + keptSuffix) {
		in.Kept = in.Path + keptSuffix
	}
	read := "true"
	missingExit := 0
	if name == PrePush {
		read = "cat"
	}
	if gate {
		missingExit = 1
	}
	text := fmt.Appendf(nil, script, name, read, callOf(old), shellword.Join(program), missingExit, command)
	return in, renameio.WriteFile(in.Path, text, 0o755, renameio.WithTempDir(filepath.Dir(in.Path)))
}

var (
	shellLine = lazy.Regexp(`^#! *(\S*/(env +)?(ba|da)?sh( +-\w+)?) *\n`)
	usesName  = lazy.Regexp(`\$\{?0`)
	usesFile  = lazy.Regexp(`BASH_SOURCE|argv\[[01]\]|PROGRAM_NAME|__file(name)?__|\x00`)
)

// callOf is how to run the hook that was there, or "" if its new name would change what it does.
func callOf(old []byte) string {
	switch shell := shellLine.FindSubmatch(old); {
	case usesFile.Match(old) || usesName.Match(old) && shell == nil:
		return ""
	case usesName.Match(old):
		return shellword.Join(strings.Fields(string(shell[1]))...) + ` -c '. "$0` + keptSuffix + `"' "$0"`
	}
	return `"$0` + keptSuffix + `"`
}

// Uninstall removes tau-run's hook and puts back the one that was there. It leaves any other alone.
func Uninstall(ctx context.Context, repo *git.Repo, name string) (*Installation, error) {
	in, content, err := locate(ctx, repo, name)
	in.Action = "absent"
	if err != nil || !bytes.Contains(content, []byte(marker)) {
		return in, err
	}
	in.Action = "removed"
	if err = os.Rename(in.Path+keptSuffix, in.Path); errors.Is(err, os.ErrNotExist) {
		return in, os.Remove(in.Path)
	}
	in.Kept = in.Path
	return in, err
}

// manager names the tool that would overwrite a hook of ours.
func manager(top, path string, content []byte) string {
	has := func(names ...string) bool {
		for _, name := range names {
			if durable.Exists(filepath.Join(top, name)) {
				return true
			}
		}
		return false
	}
	switch {
	case strings.Contains(path, "/.husky/"):
		return "husky"
	case bytes.Contains(content, []byte("call_lefthook")) || has("lefthook.yml", "lefthook.yaml", ".lefthook.yml", ".lefthook.yaml", "lefthook.toml", "lefthook.json"):
		return "lefthook"
	case bytes.Contains(content, []byte("generated by pre-commit")) || has(".pre-commit-config.yaml"):
		return "pre-commit"
	}
	return ""
}

func snippet(manager, name, command string) string {
	switch manager {
	case "husky":
		return fmt.Sprintf("# .husky/%s\n%s -- \"$@\"\n", name, command)
	case "lefthook":
		if name == PrePush {
			return fmt.Sprintf("# lefthook.yml\n%s:\n  commands:\n    tau-run:\n      run: %q\n      use_stdin: true\n", name, command+" -- {1}")
		}
		return fmt.Sprintf("# lefthook.yml\n%s:\n  commands:\n    tau-run:\n      run: %q\n", name, command)
	case "pre-commit":
	default:
		return fmt.Sprintf("# have your %s hook run this, with git's input\n%s -- \"$@\"\n", name, command)
	}
	return fmt.Sprintf(`# .pre-commit-config.yaml, under repos; then: pre-commit install --hook-type %[1]s
- repo: local
  hooks:
    - id: tau-run-%[1]s
      name: tau-run review
      entry: %[2]q
      language: system
      stages: [%[1]s]
      pass_filenames: false
      always_run: true
      verbose: true
`, name, command)
}
