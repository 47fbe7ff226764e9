package workspace

import (
	"context"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tau-run/tau-run/internal/base/git"
	"github.com/tau-run/tau-run/internal/base/lazy"
	"github.com/tau-run/tau-run/internal/base/logs"
	"github.com/tau-run/tau-run/internal/base/shelltext"
	"github.com/tau-run/tau-run/pkg/runner/confine"
	"github.com/tau-run/tau-run/pkg/runner/grade/source"
	"github.com/tau-run/tau-run/pkg/runner/guard"
)

// install says on which files a set-up depends. A set-up of several commands is of the latest kind that any of them is.
type install int

const (
	// plainInstall only installs dependencies, and so depends on the manifests.
	plainInstall install = iota
	// editableInstall also points Python at the project, and may compile whatever in it is not Python.
	editableInstall
	// unknownInstall may build the project's own code.
	unknownInstall
)

var manifestFile = lazy.Regexp(`(^|/)(` + strings.Join([]string{
	`go\.(mod|sum|work)`, `Cargo\.(toml|lock)`, `rust-toolchain(\.toml)?`, `pom\.xml`, `(build|settings)\.gradle(\.kts)?`, `Gemfile(\.lock)?`,
	`package(-lock)?\.json`, `npm-shrinkwrap\.json`, `pnpm-(lock|workspace)\.yaml`, `\.pnpmfile\.cjs`, `yarn\.lock`, `\.(npmrc|yarnrc|yarnrc\.yml)`,
	`(patches|\.yarn)/.*`, `pyproject\.toml`, `setup\.(py|cfg)`, `(uv|poetry)\.(lock|toml)`, `[\w.-]*(requirements|constraints)[\w./-]*\.(txt|in)`,
	`binding\.gyp`, `[^/]+\.prisma`, `\.(python-version|nvmrc|tool-versions|gitmodules)`,
}, "|") + `)$`)

func isManifest(name string) bool { return manifestFile.MatchString(name) }

var (
	onlyFlags    = `( -\S+)*$`
	nodeInstall  = lazy.Regexp(`^(npm (ci|install|i)|pnpm (install|i)|yarn( install)?)` + onlyFlags)
	otherInstall = lazy.Regexp(
		`^(go mod download|cargo fetch|bundle install|git submodule update|uv venv( \S+)?|python[\d.]* -m venv( -\S+)* \S+)` + onlyFlags,
	)
	projectInstall  = lazy.Regexp(`^(uv sync|poetry install)( |$)`)
	pipInstall      = lazy.Regexp(`^(pip3?|python[\d.]* -m pip|uv pip) install( |$)`)
	ownNodeBuild    = lazy.Regexp(`"((pre|post)?(install|prepare)|prepublish)"\s*:`)
	pathRequirement = lazy.Regexp(`(?m)^\s*(-e\s+|--editable\s+)?(?:\.|file:)`)
	includedList    = lazy.Regexp(`(?m)^\s*(?:-r|-c|--requirement|--constraint)[\s=]*(\S+)`)
	pythonFile      = lazy.Regexp(`[\w./-]+\.py\b`)
)

// kindOfInstall looks at each command of a set-up, and at the manifests that it would follow.
func kindOfInstall(reach Reach, tree string, manifests []string) (kind install) {
	if shelltext.HidesCommands(reach.Script) {
		return unknownInstall
	}
	for _, argv := range reach.Commands() {
		line := strings.Join(append([]string{path.Base(argv[0])}, argv[1:]...), " ")
		switch {
		case slices.Contains(argv, ""):
			return unknownInstall
		case otherInstall.MatchString(line):
		case nodeInstall.MatchString(line):
			builds := !slices.Contains(argv, "--ignore-scripts") && hasOwnNodeBuild(tree, manifests)
			if builds || copiesNodePackage(tree, manifests) {
				return unknownInstall
			}
		case projectInstall.MatchString(line) && !slices.Contains(argv, "--no-editable"):
			kind = editableInstall
		case pipInstall.MatchString(line) && !includesOtherLists(tree, manifests):
			kind = max(kind, kindOfPipInstall(argv, inManifests(tree, manifests, ".txt", pathRequirement)))
		default:
			return unknownInstall
		}
	}
	return kind
}

// hasOwnNodeBuild reports whether installing runs a script of the project's. A binding.gyp stands for one that compiles it.
func hasOwnNodeBuild(tree string, manifests []string) bool {
	isAddon := func(name string) bool { return path.Base(name) == "binding.gyp" && !source.IsTestSide(name) }
	return slices.ContainsFunc(manifests, isAddon) || len(inManifests(tree, manifests, "package.json", ownNodeBuild)) > 0
}

// manifestMatch is what a pattern's last group has matched in a manifest, and the folder of that manifest.
type manifestMatch struct{ dir, text string }

// inManifests returns what a pattern matches in the manifests whose names end alike.
func inManifests(tree string, manifests []string, ending string, pattern *lazy.Pattern) (matches []manifestMatch) {
	for _, name := range manifests {
		if !strings.HasSuffix(name, ending) || source.IsTestSide(name) {
			continue
		}
		text, _ := os.ReadFile(filepath.Join(tree, name))
		for _, groups := range pattern.FindAllStringSubmatch(string(text), -1) {
			matches = append(matches, manifestMatch{path.Dir(name), groups[len(groups)-1]})
		}
	}
	return matches
}

func (m manifestMatch) path() string { return path.Join(m.dir, m.text) }

// includesOtherLists reports whether a list of requirements includes a file that does not count as a manifest.
func includesOtherLists(tree string, manifests []string) bool {
	isOther := func(m manifestMatch) bool { return !isManifest(m.path()) }
	return slices.ContainsFunc(inManifests(tree, manifests, ".txt", includedList), isOther)
}

// modulesNamedIn lists the Python files that the manifests name, such as one with the version, or with the source of an extension.
func modulesNamedIn(tree string, manifests []string) (modules []string) {
	for _, ending := range []string{"pyproject.toml", "setup.py", "setup.cfg"} {
		for _, match := range inManifests(tree, manifests, ending, pythonFile) {
			modules = append(modules, match.path())
		}
	}
	return modules
}

func kindOfPipInstall(argv []string, listedPaths []manifestMatch) (kind install) {
	for _, match := range listedPaths {
		if match.text == "" {
			return unknownInstall
		}
		kind = editableInstall
	}
	for i := slices.Index(argv, "install") + 1; i < len(argv); i++ {
		switch flag, word := argv[i-1], argv[i]; {
		case flag == "-e" || flag == "--editable":
			kind = editableInstall
		case flag == "-r" || flag == "-c":
			if !isManifest(word) {
				return unknownInstall
			}
		case strings.HasPrefix(word, ".") || strings.Contains(word, "/") && !strings.Contains(word, "://"):
			return unknownInstall
		}
	}
	return kind
}

func (s *Source) knowsSetupInputs(snap *snapshot) bool {
	return len(s.SetupInputs) > 0 || snap.Install != unknownInstall
}

// harmlessToEditable matches what an editable install takes from the tree as it is.
var harmlessToEditable = lazy.Regexp(`\.(py|pyi|md|rst)$`)

func (s *Source) isSetupInput(snap *snapshot, e git.Entry) bool {
	switch {
	case e.OldMode == git.Submodule || e.NewMode == git.Submodule:
		return true
	case len(s.SetupInputs) > 0:
		// A pattern cannot name what lies outside the project's folder.
		name := s.Repo.Relative(e.Path)
		return s.SetupInputs.Covers(name) || !filepath.IsLocal(name)
	case snap.Install == unknownInstall || isManifest(e.Path):
		return true
	case snap.Install == plainInstall || source.IsTestSide(e.Path):
		return false
	}
	// An editable install may list the packages, and the modules at the top.
	isListed := e.OldMode != e.NewMode && (path.Base(e.Path) == "__init__.py" || !strings.Contains(s.Repo.Relative(e.Path), "/"))
	isBuiltFrom := strings.HasSuffix(e.Path, "build.py") || slices.Contains(snap.NamedModules, e.Path) || snap.hasCompiled(e.Path)
	return isListed || isBuiltFrom || !harmlessToEditable.MatchString(e.Path)
}

// hasCompiled reports whether the set-up made an extension module of a Python file, as mypyc and Cython do. Python would import that.
func (snap *snapshot) hasCompiled(name string) bool {
	module := strings.TrimSuffix(name, path.Ext(name)) + "."
	return slices.ContainsFunc(snap.Ignored, func(output string) bool {
		return strings.HasPrefix(output, module) && path.Ext(output) == ".so"
	})
}

func (w *Workspace) needsSetup() bool {
	isInput := func(e git.Entry) bool { return w.source.isSetupInput(w.snapshot, e) }
	return !w.snapshot.IsSetUp || slices.ContainsFunc(w.sinceSnapshot, isInput)
}

// setUp runs the set-up, and then puts back the tracked files that it changed, as they are not what the commit has.
func (w *Workspace) setUp(ctx context.Context, log *logs.File, withoutInputs bool) (err error) {
	s := w.source
	ending, err := w.withRegistrySettings(func() (Ending, error) {
		return w.run(ctx, Command{
			Script:        s.Setup,
			In:            w,
			IsSetup:       true,
			WithoutInputs: withoutInputs,
			Timeout:       s.SetupTimeout,
			Log:           log,
		})
	})
	if err != nil {
		return err
	}
	if !ending.IsZero() {
		refusal := guard.Refuse(SetupFailed, "%s", ending.WithHint("target.setup "+ending.Describe(log.Tail.String())))
		refusal.Detail = logs.Last(log.Tail.String(), DetailBytes)
		return refusal
	}
	if link := w.linkToCheckout(); link != "" {
		return &guard.Refusal{
			Code:  SetupFailed,
			Final: true,
			Message: "target.setup linked " + link +
				" to your own checkout, whose files would answer for the commit: install there instead, or have target.include copy it",
		}
	}
	w.PutBack, err = w.worktree.PutBack(ctx)
	return w.blame(ctx, err, SetupFailed, "git cannot read what target.setup left")
}

// linkToCheckout returns the name of a link that was meant to reach the user's own files, or "".
func (w *Workspace) linkToCheckout() string {
	names, _ := namesIn(w.Work)
	for _, name := range names {
		link := filepath.Join(w.Work, name)
		target, _ := os.Readlink(link)
		if !filepath.IsAbs(target) || !confine.Within(w.Checkout, confine.Real(target)) {
			continue
		}
		// In a view, the checkout's path is the workspace's.
		if w.Isolation != confine.Namespaces || filepath.Clean(target) == w.Seen(link) {
			return name
		}
	}
	return ""
}
