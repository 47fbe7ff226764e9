// Package doctor says whether this machine can do the work.
package doctor

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"slices"
	"strings"

	"github.com/tau-run/tau-run/internal/base/shellword"
	"github.com/tau-run/tau-run/pkg/executor"
	"github.com/tau-run/tau-run/pkg/runner"
	"github.com/tau-run/tau-run/pkg/runner/receipt"
	"github.com/tau-run/tau-run/plugins/agent"
)

// Finding is one thing that was looked at.
type Finding struct {
	Name string `json:"name"`
	executor.Health
	// Unused marks an optional backend that has not been set up. It counts as ready.
	Unused bool   `json:"unused,omitempty"`
	Next   string `json:"next,omitempty"`
}

func found(name, fine string, err error, remedy string) Finding {
	if err != nil {
		return Finding{Name: name, Health: executor.Health{Message: err.Error()}, Next: remedy}
	}
	return Finding{Name: name, Health: executor.Health{Ready: true, Message: strings.TrimSpace(fine)}}
}

// Machine looks at git, the home, the settings and the sandbox.
func Machine(ctx context.Context, r *runner.Runner) []Finding {
	version, gitErr := exec.CommandContext(ctx, "git", "version").Output()
	var major, minor int
	if _, err := fmt.Sscanf(string(version), "git version %d.%d", &major, &minor); err == nil && major*1000+minor < 2036 {
		gitErr = fmt.Errorf("%d.%d is too old", major, minor)
	}
	settings := r.Settings.Path
	if _, err := os.Stat(settings); err != nil {
		settings += " is not there, so the defaults hold"
	}
	kind := "Landlock, with namespaces"
	if _, err := r.Isolation(); err != nil {
		kind = fmt.Sprintf("Landlock alone, which is slower and runs fewer projects; no namespaces, as %v", err)
	}
	sandbox := found("sandbox", kind, executor.CanConfine(true), `to run unconfined, put sandbox = "off" in `+r.Settings.Path)
	if r.Settings.Sandbox == "off" {
		sandbox = found("sandbox", "switched off in the settings", nil, "")
	}
	return []Finding{
		found("git", string(version), gitErr, "install git 2.36 or later"), state(r),
		found("settings", settings, r.Settings.Fault, "correct "+r.Settings.Path), sandbox,
	}
}

func state(r *runner.Runner) Finding {
	dir, err := r.Home.Make("runs")
	if err == nil {
		var probe *os.File
		if probe, err = os.CreateTemp(dir, ".doctor"); err == nil {
			_, err = probe.WriteString("x")
			err = errors.Join(err, probe.Close(), os.Remove(probe.Name()))
		}
	}
	if err == nil {
		_, err = receipt.SigningKey(r.Home.Path("keys"))
	}
	if info, _ := os.Stat(string(r.Home)); err == nil && info.Mode().Perm()&0o022 != 0 {
		return found("home", "", errors.New("other users can write to it"), shellword.Join("chmod", "700", string(r.Home)))
	}
	return found("home", string(r.Home), err, "make it writable and free some space, or set TAU_HOME")
}

// Plugins starts each one that has been installed, and one that is built in.
func Plugins(r *runner.Runner) (findings []Finding) {
	registry := r.Plugins()
	for _, name := range registry.Names() {
		if !registry[name].BuiltIn || name == "local" {
			d, err := r.Catalog.Describe(name)
			findings = append(findings, found("plugin "+name, "starts, version "+d.Version, err, shellword.Join("tau-run", "plugin", "test", name)))
		}
	}
	return findings
}

// setUp says how each optional backend comes into use.
var setUp = map[string]string{
	"agent":     "install Claude Code, Codex, opencode or Gemini CLI",
	"colleague": "set COLLEAGUE_BASE_URL",
	"search":    "set BRAVE_API_KEY",
	"model":     `add executor "model" with a base_url to the settings`,
	"pool":      `add executor "pool" to the settings`,
	"webgpt":    "tau-run webgpt open",
	"github":    `add executor "github" with a policy to the settings`,
}

// Backends lists the executors and seats that are set up and, if probe is set, asks each. It contacts no other.
func Backends(ctx context.Context, r *runner.Runner, probe bool) (findings []Finding) {
	look := func(title, name, seat string) {
		f := found(title, "set up; --probe asks it", nil, "")
		if _, known := r.Plugins()[name]; !known {
			f.Health = executor.Health{Message: "there is no executor " + name}
		} else if probe {
			f.Health = r.Catalog.Probe(ctx, name, seat, nil)
		}
		if !f.Ready {
			f.Next = "start it, or correct it in " + r.Settings.Path
		}
		findings = append(findings, f)
	}
	names := slices.Collect(maps.Keys(setUp))
	for _, e := range r.Settings.Executors {
		names = append(names, e.Name)
	}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		_, noFolder := os.Stat(r.Home.Path(name))
		if r.Settings.Mentions(name) || noFolder == nil || name == "agent" && len(agent.Installed()) > 0 {
			look(name, name, "")
		} else {
			findings = append(findings, Finding{name, executor.Health{Ready: true, Message: "not set up"}, true, setUp[name]})
		}
	}
	for _, seat := range r.Settings.Seats {
		look("seat "+seat.Name, seat.Executor, seat.Name)
	}
	return findings
}
