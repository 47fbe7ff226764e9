package agent

import (
	"cmp"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strings"

	"github.com/tau-run/tau-run/pkg/executor"
	"github.com/tau-run/tau-run/plugins/internal/chat"
)

const partBytes = 32 << 10

// prompt is the work order in words. It starts with a heading, so that a CLI cannot take a task for one of its slash commands.
func (a *attempt) prompt(review *chat.Review, instructions string) (string, error) {
	o := a.order
	goal, _ := o.Goal["summary"].(string)
	text := "# Task\n" + cmp.Or(a.Task, goal, "Do the work of "+o.NodeID+" towards this goal.")
	text += chat.Section("Goal, which you cannot change", chat.JSON(o.Goal))
	text += instructions
	if len(o.Context) > 0 {
		text += chat.Section("Context", chat.JSON(o.Context))
	}
	for _, earlier := range o.Predecessors {
		text += chat.Quoted("What "+earlier.NodeID+" said", earlier.Summary, partBytes)
	}
	unfinished, err := a.unfinished()
	if err != nil {
		return "", err
	}
	text += unfinished
	text += chat.Background(o, partBytes)
	text += chat.Section("Rules", a.rules())
	change, err := review.Prompt(math.MaxInt)
	return text + change + "\n", err
}

// unfinished also puts a change that is not applied where the agent can read all of it, as the prompt has only its start and end.
func (a *attempt) unfinished() (string, error) {
	text := chat.Unfinished(a.order, 2*partBytes)
	patch, err := a.unappliedPatch()
	if err != nil || len(patch) == 0 {
		return text, err
	}
	// The agent may have been in this folder already, and have left a link.
	scratch, err := os.OpenRoot(a.order.Paths.Scratch)
	if err != nil {
		return "", err
	}
	defer scratch.Close()
	const name = "refused.patch"
	text += chat.Section("The file with all of a refused change that is not applied", filepath.Join(a.order.Paths.Scratch, name))
	if err := scratch.RemoveAll(name); err != nil {
		return "", err
	}
	return text, scratch.WriteFile(name, patch, 0o600)
}

// unappliedPatch returns the last change if that is not in the worktree, or else one that an earlier attempt has set aside.
func (a *attempt) unappliedPatch() ([]byte, error) {
	const mostBytes = 64 << 20
	earlier := a.order.Unfinished
	if earlier == nil || !a.order.Mutates {
		return nil, nil
	}
	if earlier.Patch != "" && !earlier.Restored {
		return os.ReadFile(earlier.Patch)
	}
	patch, _ := executor.ReadWithin(earlier.Artifacts, setAsideName, mostBytes) // Most attempts have none.
	if len(patch) == 0 {
		return nil, nil
	}
	return patch, executor.WriteArtifact(a.order, setAsideName, patch)
}

func (a *attempt) rules() string {
	if !a.order.Mutates {
		return "Nobody can answer questions. Change no file."
	}
	rules := "Nobody can answer questions. Make the change in this folder, and do not push. It will be tested afterwards."
	if allowed := a.order.Target["allowed_paths"]; allowed != nil {
		rules += fmt.Sprintf(" Change only %v.", allowed)
	}
	return rules
}

// escape keeps a CLI from taking @words for files, which would make it rewrite the text around them too.
func (p Preset) escape(prompt string) string {
	if !p.EscapesAt || !strings.Contains(prompt, "@") {
		return prompt
	}
	const note = "\nIn this message, one backslash has been put before each at sign. It is no part of the text.\n"
	return strings.ReplaceAll(prompt, "@", `\@`) + note
}
