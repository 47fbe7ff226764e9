package agent

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
	"github.com/tau-run/tau-run/internal/base/lazy"
	"github.com/tau-run/tau-run/internal/base/logs"
	"github.com/tau-run/tau-run/pkg/executor"
	"github.com/tau-run/tau-run/plugins/internal/chat"
)

const (
	mostInstructionBytes = 128 << 10
	mostImports          = 20
)

// steering matches what any of the CLIs loads by itself from a repository.
var steering = []string{
	"**/AGENTS.md", "**/AGENTS.override.md", "**/CLAUDE.md", "**/CLAUDE.local.md", "**/GEMINI.md", "**/opencode.json", "**/opencode.jsonc",
	"**/.agents/**", "**/.claude/**", "**/.codex/**", "**/.gemini/**", "**/.opencode/**", "**/.geminiignore",
}

// imported matches Claude Code's way of including one file in another.
var imported = lazy.Regexp(`(?:^|\s)@([\w./-]*\w)`)

// Skills is how a CLI is given the repository's skills. $SKILLS stands for a folder that has them, under skills.
type Skills struct {
	From string   `json:"from" is:"required" doc:"Their folder in the repository."`
	Args []string `json:"args" is:"required"`
}

// repository is what the base commit has for an agent. No change gets to instruct those who work on it or review it.
type repository struct {
	*attempt
	// instructions is a part of the prompt, and args a part of the command.
	instructions string
	args         []string
	// reverted has the paths, from the top, that a reader is shown as the base has them.
	reverted string
}

func (a *attempt) openRepository(ctx context.Context) (*repository, error) {
	r := &repository{attempt: a}
	tree := a.order.Worktree
	readsChange := tree != nil && !a.order.Mutates && tree.Base != tree.Tip
	if tree == nil || !readsChange && a.preset.Instructions == nil && a.preset.Skills == nil {
		return r, nil
	}
	base, err := r.listBase(ctx)
	if err == nil && readsChange {
		err = r.revertSteering(ctx, base)
	}
	if err != nil {
		return nil, err
	}
	files, err := r.fromWorkFolder(ctx, base)
	if err != nil {
		return nil, err
	}
	if err := r.readInstructions(ctx, slices.Sorted(maps.Keys(files))); err != nil {
		return nil, err
	}
	return r, r.exportSkills(ctx, files)
}

// fromWorkFolder names the base's files from there, so that those of the folders above it start with "../".
func (r *repository) fromWorkFolder(ctx context.Context, base *baseFiles) (map[string]baseFile, error) {
	prefix, err := r.git(ctx, "", "rev-parse", "--show-prefix")
	files := make(map[string]baseFile, len(base.byName))
	for name, file := range base.byName {
		relative, _ := filepath.Rel("/"+strings.TrimSuffix(prefix, "\n"), "/"+name) // Both paths are absolute.
		files[relative] = file
	}
	return files, err
}

// git runs in the sandbox with an index of its own, and may write to the worktree even of a node that may not.
func (r *repository) git(ctx context.Context, stdin string, args ...string) (string, error) {
	return r.gitWith(ctx, []string{"GIT_INDEX_FILE=" + filepath.Join(r.order.Paths.Scratch, "index")}, stdin, args...)
}

func (r *repository) gitWith(ctx context.Context, env []string, stdin string, args ...string) (string, error) {
	var stdout strings.Builder
	var stderr logs.Tail
	cmd := executor.Command(r.given, r.reporter, append([]string{"git"}, args...)...)
	// The user's git settings may include files that the sandbox hides.
	cmd.Env = slices.Concat(cmd.Env, env, []string{"GIT_CONFIG_GLOBAL=/dev/null"})
	cmd.Stdin = []byte(stdin)
	cmd.Stdout = &stdout
	cmd.Stderr = &stderr
	exit, err := cmd.Run(ctx)
	if err == nil && exit != 0 {
		err = executor.Errorf("git_failed", "the repository's instructions cannot be read: %s", strings.TrimSpace(stderr.String()))
	}
	return stdout.String(), err
}

// revertSteering undoes what the change did to the files that steer a CLI. The diff still shows it.
func (r *repository) revertSteering(ctx context.Context, base *baseFiles) error {
	tree := r.order.Worktree
	changed, err := r.git(ctx, "", "diff-tree", "-r", "-z", "--name-only", tree.Base, tree.Tip)
	for name := range strings.SplitSeq(changed, "\x00") {
		if base.steers(name) {
			r.reverted += ":(top,literal)" + name + "\x00"
		}
	}
	return cmp.Or(err, r.move(ctx, tree.Tip, tree.Base))
}

// move takes the reverted files from one commit to another.
func (r *repository) move(ctx context.Context, from, to string) error {
	if r.reverted == "" {
		return nil
	}
	if _, err := r.git(ctx, "", "read-tree", from); err != nil {
		return err
	}
	_, err := r.git(ctx, r.reverted, "restore", "--source="+to, "--pathspec-from-file=-", "--pathspec-file-nul")
	return err
}

// close leaves the worktree as it was given.
func (r *repository) close(ctx context.Context) error {
	if r.reverted == "" || ctx.Err() != nil {
		return nil //nolint:nilerr // A stopped attempt has its own cause, and its worktree is thrown away.
	}
	return r.move(ctx, r.order.Worktree.Base, r.order.Worktree.Tip)
}

func matches(pattern, name string) bool {
	matched, _ := doublestar.Match(pattern, name) // A bad pattern matches nothing.
	return matched
}

// fromItsFolder is the path of a file from the work folder, or from the one above it that it is in.
func fromItsFolder(name string) string {
	for strings.HasPrefix(name, "../") {
		name = name[len("../"):]
	}
	return name
}

// readInstructions shows the files of the work folder and those above it, and names those of the folders below.
func (r *repository) readInstructions(ctx context.Context, paths []string) error {
	var shown, below []string
	for _, name := range paths {
		for _, pattern := range r.preset.Instructions {
			if matches(pattern, fromItsFolder(name)) {
				shown = append(shown, name)
			} else if name == fromItsFolder(name) && matches("**/"+pattern, name) {
				below = append(below, name)
			}
		}
	}
	below = slices.DeleteFunc(below, func(name string) bool { return slices.Contains(shown, name) })
	most := len(shown) + mostImports
	seen := map[string]bool{}
	for i := 0; i < len(shown); i++ {
		text, err := r.read(ctx, shown[i])
		if err != nil {
			return err
		}
		if seen[text] {
			continue // One name is often a link to the other.
		}
		seen[text] = true
		room := max(mostInstructionBytes-len(r.instructions), 200)
		r.instructions += chat.Section("The repository's instructions in "+shown[i], logs.Clip(text, room))
		for _, match := range imported.FindAllStringSubmatch(text, -1) {
			name := path.Join(path.Dir(shown[i]), match[1])
			if len(shown) < most && slices.Contains(paths, name) && !slices.Contains(shown, name) {
				shown = append(shown, name)
			}
		}
	}
	r.instructions += chat.Section("Instructions to read before you work in their folders", logs.Clip(strings.Join(below, "\n"), partBytes))
	return nil
}

// read returns a file of the base commit, or "" for a link that leads out of it.
func (r *repository) read(ctx context.Context, name string) (string, error) {
	answer, err := r.git(ctx, r.order.Worktree.Base+":./"+name+"\n", "cat-file", "--batch=%(objecttype)", "--follow-symlinks")
	text, isFile := strings.CutPrefix(answer, "blob\n")
	if !isFile {
		return "", err
	}
	return strings.ToValidUTF8(strings.TrimSpace(text), "\uFFFD"), err
}

// exportSkills copies only the skills, as the settings beside them could run hooks or name another server.
func (r *repository) exportSkills(ctx context.Context, files map[string]baseFile) error {
	skills := r.preset.Skills
	if skills == nil {
		return nil
	}
	// The work folder's own skills come last, and so replace those of the same name from above.
	var entries strings.Builder
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if inSkills, isSkill := strings.CutPrefix(fromItsFolder(name), skills.From+"/"); isSkill {
			fmt.Fprintf(&entries, "%s %s\t%s\x00", files[name].mode, files[name].id, inSkills)
		}
	}
	if entries.Len() == 0 {
		return nil
	}
	dir := filepath.Join(r.order.Paths.Scratch, "project")
	if err := os.MkdirAll(filepath.Join(dir, "skills"), 0o700); err != nil {
		return err
	}
	inSkills := "--work-tree=" + filepath.Join(dir, "skills")
	if _, err := r.git(ctx, "", "read-tree", "--empty"); err != nil {
		return err
	}
	if _, err := r.git(ctx, entries.String(), inSkills, "update-index", "-z", "--index-info"); err != nil {
		return err
	}
	for _, arg := range skills.Args {
		r.args = append(r.args, strings.ReplaceAll(arg, "$SKILLS", dir))
	}
	_, err := r.git(ctx, "", inSkills, "checkout-index", "--all")
	return err
}
