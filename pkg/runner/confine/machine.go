// Package confine is the sandbox's policy: what a command may see and write, and which variables it gets.
// Survey looks at the machine once. Policy is a pure function of what it found.
package confine

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tau-run/tau-run/internal/base/environ"
	"github.com/tau-run/tau-run/internal/base/lazy"
	"github.com/tau-run/tau-run/internal/base/secret"
)

// Cache is a folder in which a toolchain keeps what it has downloaded or built.
type Cache struct {
	Name string
	// InHome is its usual place, which is where a confined command has it.
	InHome string
	// variable moves the user's own, or the folder that holds it if below is set.
	variable, below string
}

// Caches lists every cache that carries over from the base. None of them is trusted with a test's result.
var Caches = []Cache{
	{"go-build", ".cache/go-build", "GOCACHE", ""},
	{"go-mod", "go/pkg/mod", "GOMODCACHE", ""},
	{"npm", ".npm/_cacache", "npm_config_cache", "_cacache"},
	{"pnpm", ".local/share/pnpm", "PNPM_HOME", ""},
	{"yarn", ".cache/yarn", "YARN_CACHE_FOLDER", ""},
	{"yarn-berry", ".yarn/berry", "", ""},
	{"corepack", ".cache/node/corepack", "COREPACK_HOME", ""},
	{"pip", ".cache/pip", "PIP_CACHE_DIR", ""},
	{"uv", ".cache/uv", "UV_CACHE_DIR", ""},
	{"poetry", ".cache/pypoetry/artifacts", "POETRY_CACHE_DIR", "artifacts"},
	{"cargo-registry", ".cargo/registry", "CARGO_HOME", "registry"},
	{"cargo-git", ".cargo/git", "CARGO_HOME", "git"},
	{"maven", ".m2/repository", "", ""},
	{"maven-wrapper", ".m2/wrapper", "", ""},
	{"gradle", ".gradle/caches", "GRADLE_USER_HOME", "caches"},
	{"gradle-wrapper", ".gradle/wrapper", "GRADLE_USER_HOME", "wrapper"},
}

// toolchains are the folders and files of the home that compilers and version managers need.
var toolchains = strings.Fields(`.rustup .cargo/bin .pyenv .nvm .volta .fnm .nodenv .asdf .sdkman .rbenv .rvm .goenv .jenv .jdks .bun/bin .deno/bin
	.nix-profile .tool-versions .python-version .nvmrc sdk .local/lib .local/pipx .config/mise .config/git/ignore .config/git/attributes
	.local/share/mise .local/share/uv/python .local/share/uv/tools .local/share/pipx .local/share/fnm .local/share/pypoetry
	.cache/ms-playwright .cache/puppeteer .m2/toolchains.xml .gradle/jdks`)

// registrySettings may hold tokens, so only the set-up gets them.
var registrySettings = strings.Fields(`.npmrc .yarnrc .yarnrc.yml .config/pnpm/rc .netrc .pip/pip.conf .config/pip/pip.conf .config/uv/uv.toml
	.config/pypoetry/config.toml .config/pypoetry/auth.toml .cargo/credentials.toml .bundle/config`)

// buildSettings are those of tools that download as they build. Every command gets one that holds no secret.
var buildSettings = strings.Fields(`.cargo/config.toml .m2/settings.xml .gradle/gradle.properties .gradle/init.gradle .config/go/env`)

var holdsSecret = lazy.Regexp(`(?i)password|passphrase|token|secret|credential|privatekey|authorization|api.?key`)

// credentials stay hidden even inside a folder that is shown.
var credentials = strings.Fields(`.ssh .gnupg .aws .azure .kube .docker .netrc .git-credentials .npmrc .yarnrc.yml .pypirc .pgpass
	.vault-token .terraform.d .password-store .cargo/credentials .cargo/credentials.toml .gem/credentials .m2/settings.xml
	.gradle/gradle.properties .cache/huggingface/token .claude .claude.json .codex .gemini .mozilla .local/share/keyrings
	.local/share/opencode .bash_history .zsh_history .config/gh .config/glab-cli .config/hub .config/gcloud .config/op
	.config/rclone .config/git/credentials .config/github-copilot .config/google-chrome .config/chromium .config/containers/auth.json`)

// Machine is what the policy needs to know about the user's files.
type Machine struct {
	// Home is the user's home folder, with its links resolved.
	Home string
	// Temps has the shared folders for temporary files.
	Temps []string
	// Toolchains stay readable, wherever they are.
	Toolchains []string
	// Caches has the user's own folder of each cache, by its name.
	Caches map[string]string
	// Credentials lists the secret files that a variable has moved out of the home.
	Credentials []string
	// Settings has the files, by their paths in the home, that every command gets a copy of. SetupSettings has those for the set-up alone.
	Settings, SetupSettings map[string]string
}

// Survey looks at the machine as an environment describes it.
func Survey(env []string) *Machine {
	m := &Machine{
		Home:          Real(environ.Get(env, "HOME")),
		Caches:        map[string]string{},
		Settings:      map[string]string{},
		SetupSettings: map[string]string{},
	}
	if !filepath.IsAbs(m.Home) || m.Home == "/" || !exists(m.Home) {
		m.Home = ""
	}
	for _, temp := range []string{"/tmp", "/var/tmp"} {
		if exists(temp) && !slices.Contains(m.Temps, Real(temp)) {
			m.Temps = append(m.Temps, Real(temp))
		}
	}
	for _, c := range Caches {
		m.Caches[c.Name] = m.ownCache(c, env)
	}
	m.findToolchains(env)
	m.findCredentials(env)
	m.readSettings()
	return m
}

// Real is a path with its links resolved, or else as it is.
func Real(path string) string {
	real, _ := filepath.EvalSymlinks(path)
	return cmp.Or(real, path)
}

// Within reports whether path is dir or lies under it. It does not look at the disk.
func Within(dir, path string) bool {
	return dir != "" && strings.HasPrefix(path+"/", strings.TrimSuffix(dir, "/")+"/")
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func (m *Machine) ownCache(c Cache, env []string) string {
	rest, isXDG := strings.CutPrefix(c.InHome, ".cache/")
	goPath, _, _ := strings.Cut(environ.Get(env, "GOPATH"), ":")
	switch moved := environ.Get(env, c.variable); {
	case filepath.IsAbs(moved):
		return filepath.Join(moved, c.below)
	case isXDG && environ.Get(env, "XDG_CACHE_HOME") != "":
		return filepath.Join(environ.Get(env, "XDG_CACHE_HOME"), rest)
	case c.variable == "GOMODCACHE" && goPath != "":
		return filepath.Join(goPath, "pkg", "mod")
	case m.Home == "":
		return ""
	}
	return filepath.Join(m.Home, c.InHome)
}

func (m *Machine) findToolchains(env []string) {
	var found []string
	for _, name := range toolchains {
		found = append(found, filepath.Join(m.Home, name))
	}
	for _, dir := range filepath.SplitList(environ.Get(env, "PATH")) {
		found = append(found, m.installation(dir)...)
	}
	for _, pair := range Inherit(env) {
		if name, value, _ := strings.Cut(pair, "="); namesFiles.MatchString(name) {
			found = append(found, strings.FieldsFunc(strings.ReplaceAll(value, "file://", ""), func(r rune) bool {
				return strings.ContainsRune(":,|", r)
			})...)
		}
	}
	found = slices.DeleteFunc(found, func(path string) bool {
		return !filepath.IsAbs(path) || !exists(path) || Within(Real(path), m.Home)
	})
	slices.Sort(found)
	m.Toolchains = slices.Compact(found)
}

// installation returns a folder of programs with what they need: the folders beside it, and where its links lead.
func (m *Machine) installation(bin string) []string {
	if !filepath.IsAbs(bin) {
		return nil
	}
	found := m.withPrefix(filepath.Clean(bin))
	if !Within(m.Home, Real(bin)) && !Within("/tmp", Real(bin)) {
		return found
	}
	programs, _ := os.ReadDir(bin)
	for _, program := range programs {
		if program.Type()&os.ModeSymlink != 0 {
			found = append(found, m.Program(filepath.Join(bin, program.Name()))...)
		}
	}
	return found
}

// Program returns what must be readable for a program to run.
func (m *Machine) Program(path string) []string {
	real := Real(path)
	if packages, _, isNode := strings.Cut(real, "/node_modules/"); isNode {
		return []string{path, packages + "/node_modules"}
	}
	if dir := filepath.Dir(real); filepath.Base(dir) == "bin" {
		return append(m.withPrefix(dir), path)
	}
	return []string{path}
}

func (m *Machine) withPrefix(bin string) []string {
	prefix := filepath.Dir(bin)
	found := []string{bin}
	switch {
	case filepath.Base(bin) == ".bin":
		return []string{prefix}
	case filepath.Base(bin) != "bin" || Real(prefix) == m.Home:
		return found
	}
	for _, name := range []string{"lib", "lib64", "libexec", "include", "conf", "boot", "pyvenv.cfg", "conda-meta", "ssl"} {
		found = append(found, filepath.Join(prefix, name))
	}
	// Go finds its library beside its program. In ~/.local, "share" holds every application's data.
	if exists(filepath.Join(prefix, "go.env")) {
		found = append(found, prefix)
	} else if Real(prefix) != filepath.Join(m.Home, ".local") {
		found = append(found, filepath.Join(prefix, "share"))
	}
	return found
}

func (m *Machine) findCredentials(env []string) {
	moved := map[string][]string{
		"CLAUDE_CONFIG_DIR": {""},
		"CODEX_HOME":        {""},
		"GEMINI_CLI_HOME":   {".gemini"},
		"XDG_DATA_HOME":     {"opencode", "keyrings"},
		"CARGO_HOME":        {"credentials", "credentials.toml"},
		"GRADLE_USER_HOME":  {"gradle.properties"},
		"XDG_RUNTIME_DIR":   {""},
	}
	for _, name := range credentials {
		if rest, isConfig := strings.CutPrefix(name, ".config/"); isConfig {
			moved["XDG_CONFIG_HOME"] = append(moved["XDG_CONFIG_HOME"], rest)
		}
		// One that is a link lies outside the home, which is hidden as a whole.
		if path := filepath.Join(m.Home, name); !Within(m.Home, Real(path)) {
			m.Credentials = append(m.Credentials, path)
		}
	}
	for variable, names := range moved {
		for _, name := range names {
			if dir := environ.Get(env, variable); dir != "" {
				m.Credentials = append(m.Credentials, filepath.Join(dir, name))
			}
		}
	}
	slices.Sort(m.Credentials)
}

func (m *Machine) readSettings() {
	for _, name := range slices.Concat(registrySettings, buildSettings) {
		content, err := os.ReadFile(filepath.Join(m.Home, name))
		switch {
		case err != nil || m.Home == "":
		case slices.Contains(buildSettings, name) && !holdsSecret.Match(content) && !secret.InURL(string(content)):
			m.Settings[name] = string(content)
		default:
			m.SetupSettings[name] = string(content)
		}
	}
}
