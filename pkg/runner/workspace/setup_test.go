package workspace

import (
	"slices"
	"testing"
	"testing/fstest"

	"github.com/tau-run/tau-run/internal/base/git"
	"github.com/tau-run/tau-run/pkg/contract"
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
	tree := t.TempDir()
	write(t, tree, `echo 'path = "app/version.py"' >pyproject.toml`)
	snap := &snapshot{facts: facts{
		Install:      editableInstall,
		Ignored:      []string{"app/fast.cpython-311-x86_64-linux-gnu.so"},
		NamedModules: modulesNamedIn(tree, []string{"pyproject.toml"}),
	}}
	for name, want := range map[string]bool{
		"app/plain.py":   false,
		"app/fas.py":     false,
		"app/fast.py":    true,
		"app/version.py": true,
		"app/native.c":   true,
		"pyproject.toml": true,
	} {
		edit := git.Entry{Path: name, OldMode: "100644", NewMode: "100644"}
		if got := s.isSetupInput(snap, edit); got != want {
			t.Errorf("%s: got %v, want %v", name, got, want)
		}
	}
}

func TestRequirementsMayIncludeOtherLists(t *testing.T) {
	for included, want := range map[string]install{"requirements/base.txt": plainInstall, "deps/base.txt": unknownInstall} {
		tree := t.TempDir()
		write(t, tree, "echo -r "+included+" >requirements.txt")
		if got := kindOfInstall(Reach{Script: "pip install -r requirements.txt"}, tree, []string{"requirements.txt"}); got != want {
			t.Errorf("%s: got %d, want %d", included, got, want)
		}
	}
}

func TestWhatLiesBesideTheProjectIsAlwaysAnInput(t *testing.T) {
	s := &Source{Target: &Target{Repo: &git.Repo{Prefix: "app/"}, SetupInputs: contract.Patterns{"schema/**"}}}
	for name, want := range map[string]bool{"app/main.go": false, "app/schema/a": true, "shared/a": true} {
		if got := s.isSetupInput(&snapshot{}, git.Entry{Path: name}); got != want {
			t.Errorf("%s: got %v, want %v", name, got, want)
		}
	}
}

func TestOnlyWhatMavenInstalledLeavesItsRepository(t *testing.T) {
	repository := fstest.MapFS{
		"org/lib/maven-metadata-local.xml": {
			Data: []byte("<metadata><versioning><versions><version>2-SNAPSHOT</version></versions></versioning></metadata>"),
		},
		"org/lib/2-SNAPSHOT/lib.jar": {},
		"org/lib/1/lib.jar":          {},
	}
	if got := installedByMaven(repository); !slices.Equal(got, []string{"org/lib/2-SNAPSHOT"}) {
		t.Errorf("got %q", got)
	}
}
