package workspace

import (
	"testing"

	"github.com/tau-run/tau-run/internal/base/git"
)

func TestWhichSetUpsHaveKnownInputs(t *testing.T) {
	for script, want := range map[string]install{
		"npm ci --no-audit":                       plainInstall,
		"go mod download && cargo fetch":          plainInstall,
		"pip install -r requirements.txt":         plainInstall,
		"python3 -m venv .venv; pip install -e .": editableInstall,
		"uv sync":                    editableInstall,
		"pip install .":              unknownInstall,
		"npm ci && npm run build":    unknownInstall,
		"npm ci; . ./build.sh":       unknownInstall,
		"BUILD=make; npm ci; $BUILD": unknownInstall,
	} {
		if got := kindOfInstall(Reach{Script: script}, t.TempDir(), nil); got != want {
			t.Errorf("%s: got %d, want %d", script, got, want)
		}
	}
}

func TestAnInstallMayBuildAnAddon(t *testing.T) {
	if got := kindOfInstall(Reach{Script: "npm ci"}, t.TempDir(), []string{"package.json", "binding.gyp"}); got != unknownInstall {
		t.Errorf("got %d, want %d", got, unknownInstall)
	}
}

func TestWhatAnEditableInstallDependsOn(t *testing.T) {
	s := &Source{Target: &Target{Repo: &git.Repo{}}}
	snap := &snapshot{facts: facts{Install: editableInstall, Ignored: []string{"app/fast.cpython-311-x86_64-linux-gnu.so"}}}
	for name, want := range map[string]bool{
		"app/plain.py":   false,
		"app/fas.py":     false,
		"app/fast.py":    true,
		"app/native.c":   true,
		"pyproject.toml": true,
	} {
		edit := git.Entry{Path: name, OldMode: "100644", NewMode: "100644"}
		if got := s.isSetupInput(snap, edit); got != want {
			t.Errorf("%s: got %v, want %v", name, got, want)
		}
	}
}
