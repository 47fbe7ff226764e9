package agent

import (
	"os/exec"
	"slices"
)

// Preferred has the built-in presets, in the order in which one is chosen for a user who names none.
var Preferred = []string{"claude", "codex", "opencode", "gemini"}

// Installed returns those of Preferred whose program is on PATH. It starts none of them.
func Installed() []string {
	all := presets()
	return slices.DeleteFunc(slices.Clone(Preferred), func(name string) bool {
		_, err := exec.LookPath(all[name].Command[0])
		return err != nil
	})
}

// InstalledOrFirst is Installed for a contract that is written now and run later, when the machine may have an agent.
func InstalledOrFirst() []string {
	if installed := Installed(); len(installed) > 0 {
		return installed
	}
	return Preferred[:1]
}
