package project

import (
	"fmt"

	"github.com/tau-run/tau-run/internal/base/shellword"
)

// DetectAcross returns the commands of a project after a change, with a set-up that also works before it.
// A change may bring or replace the very file that the set-up installs from.
func DetectAcross(before, after Files) Commands {
	var added []string
	now := Detect(func(name string) (string, bool) {
		content, found := after(name)
		if found && !before.has(name) {
			added = append(added, name)
		}
		return content, found
	})
	was := Detect(before)
	if len(added) > 0 && was.Kind == now.Kind && was.Setup != now.Setup && was.Setup != "" && now.Setup != "" {
		now.Setup = fmt.Sprintf("if %s; then %s; else %s; fi", shellword.Join("test", "-e", added[0]), now.Setup, was.Setup)
	}
	return now
}
