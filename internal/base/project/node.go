package project

import (
	"encoding/json"
	"strings"
)

// noTests is in the test script that `npm init` writes.
const noTests = "no test specified"

func node(files Files) (Commands, bool) {
	text, found := files("package.json")
	var manifest struct {
		PackageManager                                  string
		Scripts                                         map[string]string
		Dependencies, DevDependencies, PeerDependencies map[string]string
		Workspaces                                      any
	}
	_ = json.Unmarshal([]byte(strings.TrimPrefix(text, "\uFEFF")), &manifest) // The package manager will say what is wrong with it.
	manager, _, _ := strings.Cut(manifest.PackageManager, "@")
	commands := Commands{"Node", "npm install --no-package-lock", "npm test", "npm run build --if-present && npm pack --dry-run"}
	switch {
	case files.has("pnpm-lock.yaml") && (manager == "" || manager == "pnpm"):
		commands = Commands{"Node", "pnpm install --frozen-lockfile", "pnpm test", "pnpm run --if-present build"}
	case files.has("yarn.lock") && (manager == "" || manager == "yarn"):
		commands = Commands{"Node", "yarn install --frozen-lockfile", "yarn test", "yarn pack"}
		if files.has(".yarnrc.yml") {
			commands.Setup = "yarn install --immutable"
		}
	case files.has("package-lock.json", "npm-shrinkwrap.json"):
		commands.Setup = "npm ci"
	case len(manifest.Dependencies)+len(manifest.DevDependencies)+len(manifest.PeerDependencies) == 0 && manifest.Workspaces == nil:
		// It is installed only because a change may bring its first dependency.
		commands.Setup += " --ignore-scripts"
	}
	if script := manifest.Scripts["test"]; script == "" || strings.Contains(script, noTests) {
		commands.Test = ""
	}
	return commands, found
}
