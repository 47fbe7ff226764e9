package grade

import (
	"encoding/json"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/tau-run/tau-run/internal/base/git"
)

// lockFormat says how a lock file names a member of its workspace, by the member's folder.
type lockFormat struct{ manifest, member string }

var lockFormats = map[string]lockFormat{
	"pnpm-lock.yaml":    {"package.json", "\n  %s:"},
	"package-lock.json": {"package.json", `"%s": {`},
	"yarn.lock":         {"package.json", `@workspace:%s"`},
	"uv.lock":           {"pyproject.toml", ` = "%s" }`},
}

// keepMembersWithLocks moves the manifest of a workspace's member, such as e2e/package.json, to the side of its changed lock file.
// An installer refuses a tree that has only one of the two.
func (t *trial) keepMembersWithLocks() error {
	for _, lock := range slices.Clone(t.sides.code) {
		format, isLock := lockFormats[path.Base(lock.Path)]
		if !isLock || !git.IsFile(lock.NewMode) {
			continue
		}
		isManifest := func(e git.Entry) bool { return path.Base(e.Path) == format.manifest }
		if !slices.ContainsFunc(t.sides.tests, isManifest) {
			continue
		}
		text, err := t.Workspaces.Repo.Blob(t.ctx, lock.NewID)
		if err != nil {
			return err
		}
		var tests []git.Entry
		for _, e := range t.sides.tests {
			folder := strings.TrimPrefix(path.Dir(e.Path), path.Dir(lock.Path)+"/")
			if isManifest(e) && strings.Contains(text, fmt.Sprintf(format.member, folder)) && !t.altersScripts(e) {
				t.sides.code = append(t.sides.code, e)
			} else {
				tests = append(tests, e)
			}
		}
		t.sides.tests = tests
	}
	return nil
}

// altersScripts reports whether a script that a package had is no longer as it was. The old tests must then run with the old manifest.
func (t *trial) altersScripts(e git.Entry) bool {
	scriptsOf := func(id string) map[string]string {
		var manifest struct{ Scripts map[string]string }
		text, _ := t.Workspaces.Repo.Blob(t.ctx, id) // A manifest that is absent has none, and neither has one that is not JSON.
		_ = json.Unmarshal([]byte(text), &manifest)
		return manifest.Scripts
	}
	now := scriptsOf(e.NewID)
	for name, script := range scriptsOf(e.OldID) {
		if now[name] != script {
			return true
		}
	}
	return false
}
