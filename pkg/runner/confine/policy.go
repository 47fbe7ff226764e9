package confine

import (
	"fmt"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tau-run/tau-run/internal/base/environ"
	"github.com/tau-run/tau-run/internal/base/lazy"
	"github.com/tau-run/tau-run/internal/base/secret"
	"github.com/tau-run/tau-run/pkg/executor"
)

// Isolation is how a command is kept apart from the user's files.
type Isolation string

// The kinds of isolation.
const (
	None Isolation = ""
	// Landlock denies access, and the workspace has a path of its own.
	Landlock Isolation = "landlock"
	// Namespaces also gives the command its own view of the file system, in which the workspace is at the checkout's path.
	Namespaces Isolation = "namespaces"
)

// fileVariables name files that toolchains need.
const fileVariables = `SSL_CERT_(FILE|DIR)|(REQUESTS|CURL)_CA_BUNDLE|GIT_SSL_CAINFO|GO(ROOT|PROXY)|CC|CXX|PKG_CONFIG_PATH|LD_LIBRARY_PATH|` +
	`NODE_(PATH|EXTRA_CA_CERTS)|NVM_DIR|VOLTA_HOME|PYTHON(PATH|HOME)|VIRTUAL_ENV|CONDA_PREFIX|PYENV_ROOT|PIP_(CERT|FIND_LINKS)|` +
	`JAVA_HOME|MAVEN_HOME|RUSTUP_HOME|(ASDF|MISE)_DATA_DIR`

var (
	namesFiles = lazy.Regexp(`^(` + fileVariables + `)$`)
	inherited  = lazy.Regexp(`^(` + fileVariables + `|PATH|HOME|USER|LOGNAME|SHELL|TERM|LANG|LANGUAGE|LC_\w+|TZ|CI|NO_COLOR|` +
		`(?i:(HTTPS?|NO|ALL)_PROXY|NPM_CONFIG_REGISTRY)|GIT_CONFIG_NOSYSTEM|GO(FLAGS|PRIVATE|NOPROXY|SUMDB|NOSUMDB|INSECURE|TOOLCHAIN|OS|ARCH|EXPERIMENT)|` +
		`CGO_\w+|(C|CXX|CPP|LD|RUST)FLAGS|NODE_(ENV|OPTIONS)|COREPACK_(NPM_REGISTRY|ENABLE_\w+)|PYENV_VERSION|PIP_(INDEX_URL|EXTRA_INDEX_URL|TRUSTED_HOST)|` +
		`UV_(INDEX_URL|DEFAULT_INDEX|NATIVE_TLS)|RUSTUP_(TOOLCHAIN|AUTO_INSTALL))=`)
)

// Inherit returns the part of an environment that a confined command gets.
func Inherit(env []string) []string {
	return slices.DeleteFunc(slices.Clone(env), func(pair string) bool {
		return !inherited.MatchString(pair) || secret.InURL(pair)
	})
}

// Folders is where one workspace keeps its files.
type Folders struct {
	// Tree holds the project's files, and Checkout is the path of the user's own. Both are "" without a target.
	Tree, Checkout string
	// Scratch is for temporary files. Temp is the same with a short path, for a command that cannot have /tmp.
	Scratch, Temp string
	// Home takes what is written to the home folder.
	Home string
	// Layers has a folder for each cache, and for /tmp. Lower has the same folders of earlier commands, the latest first.
	Layers string
	Lower  []string
	// KeepsCaches is set if what is written to the caches will be a lower layer of later commands.
	KeepsCaches bool
	// FreshHome leaves the home's folders in Lower out, so that only their caches show.
	FreshHome bool
}

// HomeLayer is the name of the home's folder among the layers.
const HomeLayer = "home"

// CoverLayer is the folder among the layers that has, for a cache, what lies directly over the user's own.
const CoverLayer = "cover"

// Request is what one command needs.
type Request struct {
	Folders
	Isolation Isolation
	// Env is what the command inherits.
	Env                        []string
	Readable, Writable, Hidden []string
	// Borrowed has folders of the user's that the command sees at other paths.
	Borrowed []executor.Mount
	Network  bool
	// Loopback asks for a network of the command's own, if it is to have no other.
	Loopback    bool
	ClosedPorts []uint16
	UsesPnpm    bool
}

// Policy returns a command's sandbox, and the variables that go with it.
func Policy(m *Machine, r Request) (*executor.Sandbox, []string) {
	// The user's working files must not answer for the commit, whichever variable names them.
	toolchains := slices.DeleteFunc(slices.Clone(m.Toolchains), func(path string) bool {
		return Within(r.Checkout, path) || Within(path, r.Checkout)
	})
	s := &executor.Sandbox{
		Readable:    slices.Concat(toolchains, r.Readable),
		Writable:    append(slices.Clone(r.Writable), r.Scratch),
		Hidden:      slices.Concat(r.Hidden, m.Credentials),
		Network:     r.Network,
		ClosedPorts: r.ClosedPorts,
		Home:        r.Home,
	}
	if r.Tree != "" {
		s.Writable = append(s.Writable, r.Tree)
	}
	if r.Isolation == Namespaces {
		return s, withView(s, m, r)
	}
	return s, withoutView(s, m, r)
}

func withView(s *executor.Sandbox, m *Machine, r Request) []string {
	layer := func(name, at, upper, theirs string) executor.Mount {
		mount := executor.Mount{At: at, From: upper, Writable: true, Borrows: theirs != ""}
		for _, lower := range r.Lower {
			if !r.FreshHome || !Within(HomeLayer, name) {
				mount.Lower = append(mount.Lower, filepath.Join(lower, name))
			}
		}
		if mount.Borrows {
			mount.Lower = append(mount.Lower, filepath.Join(r.Layers, CoverLayer, name), theirs)
		}
		return mount
	}
	home := m.Home
	if home == "" || Within(r.Checkout, home) || slices.Contains(m.Temps, home) {
		home = "/tmp/.tau-home"
	}
	mounts := []executor.Mount{layer(HomeLayer, home, r.Home, "")}
	for _, temp := range m.Temps {
		mounts = append(mounts, executor.Mount{
			At:       temp,
			From:     filepath.Join(r.Layers, temp),
			Lower:    []string{temp},
			Writable: true,
			Borrows:  true,
		})
	}
	// A read-only folder would have no room for the caches in it. What the home itself has there shows through too.
	for i, dir := range foldersAboveCaches(home, r.Readable) {
		shown := layer(filepath.Join(HomeLayer, dir), filepath.Join(home, dir), filepath.Join(r.Layers, fmt.Sprint("readable-", i)), "")
		shown.Lower = slices.Concat([]string{filepath.Join(r.Home, dir)}, shown.Lower, []string{shown.At})
		mounts = append(mounts, shown)
	}
	for _, c := range Caches {
		cache := layer(c.Name, filepath.Join(home, c.InHome), filepath.Join(r.Layers, c.Name), m.Caches[c.Name])
		cache.IfFilled = !r.KeepsCaches
		mounts = append(mounts, cache)
	}
	if r.Tree != "" {
		mounts = append(mounts, executor.Mount{At: r.Checkout, From: r.Tree, Writable: true})
	}
	s.View = &executor.View{Work: r.Layers, Mounts: append(mounts, r.Borrowed...), Loopback: r.Loopback && !r.Network}
	return append(homeVariables(home, r), "TMPDIR=/tmp")
}

// foldersAboveCaches returns, by their paths in the home, the readable folders that hold the place of a cache.
func foldersAboveCaches(home string, readable []string) (dirs []string) {
	for _, path := range readable {
		dir, isInHome := strings.CutPrefix(path, home+"/")
		holds := func(c Cache) bool { return strings.HasPrefix(c.InHome, dir+"/") }
		if isInHome && slices.ContainsFunc(Caches, holds) {
			dirs = append(dirs, dir)
		}
	}
	return dirs
}

func withoutView(s *executor.Sandbox, m *Machine, r Request) []string {
	s.Writable = append(s.Writable, r.Home, r.Temp)
	s.Hidden = append(s.Hidden, m.Home, r.Checkout)
	for _, borrowed := range r.Borrowed {
		s.Readable = append(s.Readable, borrowed.From)
	}
	// Java reads neither HOME nor TMPDIR.
	env := append(homeVariables(r.Home, r), "TMPDIR="+r.Temp, `JAVA_TOOL_OPTIONS=-XX:-UsePerfData "-Djava.io.tmpdir=`+r.Temp+`"`)
	// Pnpm would take its locks in /tmp.
	env = append(env, "XDG_RUNTIME_DIR="+r.Temp)
	// Go can use the modules that the user has without writing to their cache, and so needs no network or login for those.
	if modules := m.Caches["go-mod"]; modules != "" {
		downloads := filepath.Join(modules, "cache", "download")
		proxies := environ.Get(r.Env, "GOPROXY")
		if proxies == "" {
			proxies = "https://proxy.golang.org,direct"
		}
		s.Readable = append(s.Readable, downloads)
		env = append(env, "GOPROXY="+(&url.URL{Scheme: "file", Path: downloads}).String()+","+proxies)
	}
	return env
}

func homeVariables(home string, r Request) []string {
	env := []string{
		"HOME=" + home, "XDG_CACHE_HOME=" + filepath.Join(home, ".cache"), "TAU_CACHE_DIR=" + filepath.Join(home, OwnCache),
		"GOCACHE=" + filepath.Join(home, ".cache/go-build"), "GOMODCACHE=" + filepath.Join(home, "go/pkg/mod"),
		"GRADLE_USER_HOME=" + filepath.Join(home, ".gradle"), "npm_config_update_notifier=false",
	}
	// Maven splits its options at spaces.
	if !strings.Contains(home, " ") {
		env = append(env, "MAVEN_OPTS=-Duser.home="+home)
	}
	// Pnpm would put a store in the project, as it cannot link from another mount. Npm warns of this variable.
	if store := filepath.Join(home, ".local/share/pnpm/store"); r.UsesPnpm {
		env = append(env, "npm_config_store_dir="+store, "pnpm_config_store_dir="+store)
	}
	return env
}

// OwnCache is the folder of the home that $TAU_CACHE_DIR names.
const OwnCache = ".cache/tau"
