package runner

import (
	"cmp"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/tau-run/tau-run/internal/document"
	"github.com/tau-run/tau-run/internal/git"
	"github.com/tau-run/tau-run/internal/problem"
	"github.com/tau-run/tau-run/internal/secret"
	"github.com/tau-run/tau-run/pkg/contract"
	"github.com/tau-run/tau-run/pkg/executor"
	"github.com/tau-run/tau-run/pkg/runner/receipt"
)

// toolchainVariable is the environment of a confined command.
var toolchainVariable = regexp.MustCompile(`^(PATH|HOME|USER|LOGNAME|SHELL|TERM|LANG|LANGUAGE|LC_\w+|TZ|CI|NO_COLOR|XDG_(CONFIG|DATA)_HOME|` +
	`SSL_CERT_(FILE|DIR)|(REQUESTS|CURL)_CA_BUNDLE|(?i:(HTTPS?|NO|ALL)_PROXY|NPM_CONFIG_REGISTRY)|GIT_CONFIG_(GLOBAL|NOSYSTEM)|` +
	`GO(ROOT|FLAGS|PROXY|PRIVATE|NOPROXY|SUMDB|NOSUMDB|INSECURE|TOOLCHAIN|OS|ARCH|EXPERIMENT)|CGO_\w+|CC|CXX|(C|CXX|CPP|LD)FLAGS|` +
	`PKG_CONFIG_PATH|LD_LIBRARY_PATH|NODE_(PATH|ENV|OPTIONS|EXTRA_CA_CERTS)|NVM_DIR|VOLTA_HOME|PYTHON(PATH|HOME)|VIRTUAL_ENV|CONDA_PREFIX|` +
	`PYENV_(ROOT|VERSION)|PIP_(INDEX_URL|EXTRA_INDEX_URL|TRUSTED_HOST|CERT)|UV_(INDEX_URL|DEFAULT_INDEX)|JAVA_HOME|RUSTUP_(HOME|TOOLCHAIN)|` +
	`(ASDF|MISE)_DATA_DIR)=`)

// outerRunVariable would mislead a node of a run that another run's node has started.
var outerRunVariable = regexp.MustCompile(`^TAU_(IN|HANDOFF|GENERIC_DAG)_`)

// cacheVariables points toolchains at folders of the cache, as they cannot write to their usual ones.
var cacheVariables = map[string]string{
	"XDG_CACHE_HOME": "xdg", "GOCACHE": "go-build", "GOPATH": "go", "GOMODCACHE": "go/pkg/mod", "npm_config_cache": "npm",
	"YARN_CACHE_FOLDER": "yarn", "PNPM_HOME": "pnpm", "COREPACK_HOME": "corepack", "CARGO_HOME": "cargo", "GRADLE_USER_HOME": "gradle",
}

// credentials are hidden, under the user's home folder.
var credentials = strings.Fields(`.ssh .gnupg .aws .azure .kube .docker .netrc .git-credentials .npmrc .yarnrc.yml .pypirc .pgpass
	.vault-token .terraform.d .password-store .cargo/credentials .cargo/credentials.toml .gem/credentials .m2/settings.xml
	.gradle/gradle.properties .cache/huggingface/token .claude .claude.json .codex .gemini .mozilla .local/share/keyrings
	.local/share/opencode .bash_history .zsh_history .config/gh .config/glab-cli .config/hub .config/gcloud .config/op
	.config/rclone .config/git/credentials .config/github-copilot .config/google-chrome .config/chromium .config/containers/auth.json`)

func inheritable() []string { return slices.DeleteFunc(git.Environ(), outerRunVariable.MatchString) }

// canRun refuses a contract that this machine, or this environment, cannot run as written.
func (r *Runner) canRun(c *contract.Contract) error {
	for _, name := range c.Bound.EnvNames {
		if _, set := os.LookupEnv(name); !set && !c.ReadOnlyByWorkers(name) {
			return problem.New(problem.Invalid, "missing_variable", "set it, and try again", "the contract reads the environment variable %s, which is not set", name)
		}
	}
	all, seats := c.ConfinesAll(), r.Settings.SeatExecutors()
	for _, n := range c.Nodes {
		if n.Seat != "" && seats[n.Seat] != n.Executor {
			return problem.New(problem.Invalid, "unknown_seat", "put it back in "+r.Settings.Path, "the settings no longer have the seat %s for %s", n.Seat, n.Executor)
		}
		heldOut := slices.ContainsFunc(n.Checks, func(check *contract.Check) bool { return check.HeldOut != "" })
		if r.Settings.Sandbox == "off" || !n.Confined(all) && !heldOut || n.Queue != "" && len(n.Checks) == 0 {
			continue
		}
		if err := executor.CanConfine(!heldOut && *cmp.Or(n.Network, new(!n.Traits.Model))); err != nil {
			return problem.New(problem.Broken, "sandbox_unavailable", `to run it unconfined, put sandbox = "off" in `+r.Settings.Path,
				"node %s must be confined, and %v", n.ID, err)
		}
	}
	return nil
}

// place is where one command runs, and how far it is trusted.
type place struct {
	work, scratch string
	worktree      *git.Worktree
	// cache names a lasting cache. Checks have their own, so that an agent cannot plant a result in it.
	cache string
	// network is the default, which the node may override unless the command is the set-up or held out.
	network, setup, heldOut bool
	confined                bool
	// producing lets the command write artifacts.
	producing bool
}

// furnish returns a command's environment and, if it is confined, its sandbox.
func (j *job) furnish(p place) (env []string, sandbox *executor.Sandbox, err error) {
	cache := filepath.Join(p.scratch, "cache")
	if j.repo != nil && !p.heldOut {
		cache = j.cache(p.cache)
	}
	env = j.inherited(p.confined)
	if p.confined {
		env, sandbox = slices.Concat(confinedFolders(p, cache), env), j.sandbox(p, cache)
		if _, err := os.Stat(filepath.Join(p.work, "go.mod")); err == nil && goProxy() != "" && j.node.Env["GOPROXY"] == "" {
			env = append(env, "GOPROXY="+goProxy())
		}
	}
	if p.confined || j.repo != nil {
		env, err = append(env, "TAU_CACHE_DIR="+cache), os.MkdirAll(cache, 0o700)
	}
	return env, sandbox, err
}

// inherited is the part of a command's environment that comes from the runner's and from the node.
func (j *job) inherited(confined bool) []string {
	env := slices.Clone(j.environ)
	if confined {
		env = slices.DeleteFunc(env, func(pair string) bool { return !toolchainVariable.MatchString(pair) || secret.InURL(pair) })
		for _, name := range j.node.PassEnv {
			if value, set := os.LookupEnv(name); set {
				env = append(env, name+"="+value)
			}
		}
	}
	for name, value := range j.node.Env {
		env = append(env, name+"="+document.ExpandEnv(value, os.Getenv))
	}
	return env
}

// confinedFolders tells toolchains where they may write.
func confinedFolders(p place, cache string) []string {
	env := []string{"TMPDIR=" + p.scratch, "npm_config_update_notifier=false", "MAVEN_OPTS=-Dmaven.repo.local=" + filepath.Join(cache, "maven"),
		"JAVA_TOOL_OPTIONS=-XX:-UsePerfData -Djava.io.tmpdir=" + p.scratch}
	for name, dir := range cacheVariables {
		env = append(env, name+"="+filepath.Join(cache, dir))
	}
	return env
}

// goProxy puts the user's module cache first, so that modules they have need no network and no login.
var goProxy = sync.OnceValue(func() string {
	cmd := exec.Command("go", "env", "GOMODCACHE", "GOPROXY")
	cmd.Dir = "/"
	out, err := cmd.Output()
	modules, proxy, _ := strings.Cut(strings.TrimSpace(string(out)), "\n")
	if err != nil || proxy == "" {
		return ""
	}
	if secret.InURL(proxy) {
		proxy = "off"
	}
	return (&url.URL{Scheme: "file", Path: filepath.Join(modules, "cache", "download")}).String() + "," + proxy
})

func (j *job) sandbox(p place, cache string) *executor.Sandbox {
	c, n, paths := j.contract, j.node, j.order.Paths
	s := &executor.Sandbox{
		Writable: []string{p.scratch, cache},
		Readable: []string{paths.Artifacts, paths.Deps, paths.WorkOrder, j.temp(registryDir), p.work},
		Hidden:   append(c.HeldOut(), string(j.home), j.dir, j.Settings.Path),
		Network:  p.setup || !p.heldOut && *cmp.Or(n.Network, &p.network),
	}
	// Also without the network, which a coding agent's plugin turns on.
	if j.ClosedPorts != nil {
		s.ClosedPorts = j.ClosedPorts()
	}
	user, _ := os.UserHomeDir()
	for _, name := range credentials {
		s.Hidden = append(s.Hidden, filepath.Join(user, name))
		if rest, isConfig := strings.CutPrefix(name, ".config/"); isConfig && os.Getenv("XDG_CONFIG_HOME") != "" {
			s.Hidden = append(s.Hidden, filepath.Join(os.Getenv("XDG_CONFIG_HOME"), rest))
		}
	}
	for variable, folder := range map[string]string{"CLAUDE_CONFIG_DIR": "", "CODEX_HOME": "", "GEMINI_CLI_HOME": ".gemini", "XDG_DATA_HOME": "opencode"} {
		if moved := os.Getenv(variable); moved != "" {
			s.Hidden = append(s.Hidden, filepath.Join(moved, folder))
		}
	}
	// A check's pipelines and test runners call on our own program.
	if self, err := os.Executable(); err == nil {
		s.Readable = append(s.Readable, self)
	}
	if !c.Bound.Loose {
		s.Readable = append(s.Readable, c.Bound.Dir)
	}
	if n.Spec != nil {
		s.Readable = append(s.Readable, filepath.Join(j.dir, receipt.AdmittedName(c)))
	}
	if failure := j.order.LastFailure; failure != nil && failure.Patch != "" {
		s.Readable = append(s.Readable, failure.Patch)
	}
	if p.worktree != nil {
		s.Writable = append(s.Writable, p.worktree.Top, p.worktree.OwnGitDir)
		s.Readable = append(s.Readable, filepath.Join(j.repo.Dir, "objects"))
		s.Hidden = append(s.Hidden, filepath.Join(j.repo.Dir, "config")) // a remote's URL may hold a token
	} else if n.Mutates || c.Bound.Loose {
		s.Writable = append(s.Writable, p.work)
	}
	if p.producing {
		s.Writable = append(s.Writable, paths.Artifacts)
	}
	// Code under a held-out test may write nowhere that a later attempt could read.
	if !p.heldOut {
		s.Writable = slices.Concat(s.Writable, n.Writable, []string{"/dev/shm"})
	}
	return s
}
