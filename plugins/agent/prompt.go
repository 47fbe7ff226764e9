package agent

import (
	"cmp"
	"fmt"
	"math"
	"strings"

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
	text += chat.Unfinished(o, 2*partBytes)
	text += chat.Background(o, partBytes)
	text += chat.Section("Rules", a.rules())
	change, err := review.Prompt(math.MaxInt)
	return text + change + "\n", err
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
