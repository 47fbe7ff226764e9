// Package machine sets up a runner with this machine's home, settings and plugins.
package machine

import (
	"fmt"
	"io/fs"
	"os"
	"runtime/debug"
	"sync"

	"github.com/tau-run/tau-run/internal/base/config"
	"github.com/tau-run/tau-run/internal/base/digest"
	"github.com/tau-run/tau-run/internal/base/headstart"
	"github.com/tau-run/tau-run/internal/base/home"
	"github.com/tau-run/tau-run/internal/base/shelltext"
	"github.com/tau-run/tau-run/pkg/executor"
	"github.com/tau-run/tau-run/pkg/runner"
	"github.com/tau-run/tau-run/pkg/runner/grade/record"
	"github.com/tau-run/tau-run/pkg/runner/host"
	"github.com/tau-run/tau-run/plugins/agent"
	"github.com/tau-run/tau-run/plugins/architecture"
	"github.com/tau-run/tau-run/plugins/colleague"
	"github.com/tau-run/tau-run/plugins/github"
	"github.com/tau-run/tau-run/plugins/local"
	"github.com/tau-run/tau-run/plugins/model"
	"github.com/tau-run/tau-run/plugins/pool"
	"github.com/tau-run/tau-run/plugins/repository"
	"github.com/tau-run/tau-run/plugins/search"
	"github.com/tau-run/tau-run/plugins/webgpt"
)

// BuiltIn returns the built-in executors for a home.
func BuiltIn(dir home.Home) map[string]executor.Executor {
	v := Version()
	return map[string]executor.Executor{
		"local":               local.Executor{Version: v},
		"model":               model.Executor{Version: v},
		"colleague":           colleague.Executor{Version: v},
		"agent":               agent.Executor{Version: v},
		"pool":                pool.Executor{Version: v},
		"search":              search.Executor{Version: v},
		"webgpt":              Browser(dir),
		"create-architecture": architecture.Executor{Version: v},
		"repository":          repository.Executor{Version: v},
		"github":              github.Executor{Version: v},
	}
}

// Browser is the webgpt executor for a home.
func Browser(dir home.Home) webgpt.Executor {
	return webgpt.Executor{Version: Version(), Dir: dir.Path("webgpt")}
}

// Version is that of the build: a tag, or a pseudo-version that names the commit.
func Version() string {
	if info, ok := debug.ReadBuildInfo(); ok {
		return info.Main.Version
	}
	return "(devel)"
}

// ServeBuiltIn does not return if the program was started as a built-in plugin, or as a helper of a check.
// A program that calls Open calls this first in main.
func ServeBuiltIn() {
	record.Serve()
	shelltext.Serve()
	if len(os.Args) != 4 || os.Args[1] != headstart.ServePlugin {
		return
	}
	headstart.Await()
	if plugin := BuiltIn(home.Home(os.Args[3]))[os.Args[2]]; plugin != nil {
		executor.Serve(plugin)
		os.Exit(0)
	}
}

// Open reads the environment. If only the settings are refused, the error comes with a runner that has the defaults.
func Open() (*runner.Runner, error) { return OpenObserved(nil) }

// OpenObserved is Open for a runner that tells of its progress.
func OpenObserved(observe func(runner.Update)) (*runner.Runner, error) {
	dir, err := home.Locate()
	if err != nil {
		return nil, err
	}
	self, err := os.Executable()
	if err != nil {
		return nil, fmt.Errorf("cannot find tau-run's own program: %w", err)
	}
	builtIn := host.Registry{}
	sha256 := sync.OnceValue(func() digest.Sum { return ownDigest(self, dir) })
	spares := &host.Spares{}
	for name, plugin := range BuiltIn(dir) {
		_, runsOnlyCommands := plugin.(local.Executor)
		builtIn[name] = host.Entry{
			Argv:      []string{self, headstart.ServePlugin, name, string(dir)},
			BuiltIn:   true,
			SHA256:    sha256,
			Spares:    spares,
			Stateless: runsOnlyCommands,
		}
	}
	settings, err := config.Load()
	return runner.New(runner.Options{
		Home:        dir,
		Settings:    settings,
		Environ:     os.Environ(),
		Outputs:     outputs(),
		Plugins:     func() host.Registry { return host.Discover(builtIn, dir.Path("plugins")) },
		Spares:      spares,
		Carrier:     executor.Carrier,
		Searcher:    searcher,
		ClosedPorts: Browser(dir).Ports,
		Observe:     observe,
	}), err
}

// outputs describes the files that the standard streams have been sent to.
func outputs() (files []fs.FileInfo) {
	for _, stream := range []*os.File{os.Stdout, os.Stderr} {
		if info, err := stream.Stat(); err == nil {
			files = append(files, info)
		}
	}
	return files
}

// searcher names the built-in search, if the settings have a key for it.
func searcher(settings *config.Settings) string {
	const name = "search"
	if key, _ := settings.Resolve(name, "").Config["api_key"].(string); key == "" {
		return ""
	}
	return name
}
