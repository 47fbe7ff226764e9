// Package agent runs headless coding agents: Claude Code, Codex, opencode, Gemini CLI, and any that a preset describes.
package agent

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/tau-run/tau-run/internal/base/document"
	"github.com/tau-run/tau-run/internal/base/logs"
	"github.com/tau-run/tau-run/internal/base/pane"
	"github.com/tau-run/tau-run/pkg/executor"
	"github.com/tau-run/tau-run/plugins/internal/chat"
)

// Config is an agent node's config.
type Config struct {
	Preset    string            `json:"preset" doc:"claude, codex, opencode, gemini, or one of presets."`
	Providers []string          `json:"allowed_providers" doc:"In place of preset: the first of these that is installed."`
	Presets   map[string]Preset `json:"presets"`
	Task      string            `json:"task" doc:"Default the goal."`
	Model     string            `json:"model"`
	Args      []string          `json:"args" doc:"Added to the command."`
	Verdict   *bool             `json:"verdict" doc:"The answer must end in VERDICT: PASS or REVISE. Default true for a node named as a review."`
	LimitWait float64           `json:"limit_wait_seconds" is:"positive" doc:"The wait at a usage limit that gives no time. Default 900."`

	Pane       string `json:"pane" is:"oneof=tmux|herdr" doc:"Where to show its live output."`
	PaneSocket string `json:"pane_socket" doc:"The server's socket. Default its usual one."`
	Cleanup    string `json:"cleanup" is:"oneof=audit|dry-run|apply" doc:"Default apply, which closes the pane after the attempt."`
}

// Executor is the agent executor.
type Executor struct{ Version string }

// Describe implements executor.Executor.
func (e Executor) Describe(context.Context) (executor.Description, error) {
	schema := document.SchemaOf[Config]()
	schema["if"] = document.Schema{"required": []string{"allowed_providers"}}
	schema["else"] = document.Schema{"required": []string{"preset"}}
	text, err := json.Marshal(schema)
	return executor.Description{
		Name:             "agent",
		Version:          e.Version,
		ConfigSchema:     text,
		Model:            true,
		Online:           true,
		ReadsEnvironment: true,
		Asking: &executor.Asking{
			NameKey:   "preset",
			PromptKey: "task",
			Reading:   executor.Config{"verdict": false},
			Writing:   executor.Config{"verdict": false},
		},
		ReportsCost: json.RawMessage(`{"required": ["preset"], "properties": {"preset": {"enum": ["claude", "opencode"]}}}`),
	}, err
}

// candidates reads the config, and returns the presets that may do the work, by name and in order.
func candidates(given executor.Config) (config Config, names []string, all map[string]Preset, err error) {
	if err := chat.Decode(given, &config); err != nil {
		return config, nil, nil, err
	}
	all = presets()
	names = config.Providers
	maps.Copy(all, config.Presets)
	if config.Preset != "" {
		names = []string{config.Preset}
	}
	names = slices.DeleteFunc(slices.Clone(names), func(name string) bool { return all[name].Command == nil })
	if len(names) == 0 {
		err = executor.Errorf("invalid_config", "config.preset must be one of %s", strings.Join(slices.Sorted(maps.Keys(all)), ", "))
	}
	return config, names, all, err
}

// Probe implements executor.Executor. It starts nothing, so it cannot tell whether the agent is logged in.
func (Executor) Probe(_ context.Context, given executor.Config) (executor.Health, error) {
	_, names, all, err := candidates(given)
	for _, name := range names {
		var program string
		if program, err = exec.LookPath(all[name].Command[0]); err == nil {
			return executor.Health{Ready: true, Message: program + " is installed"}, nil
		}
	}
	return executor.Health{Message: err.Error()}, nil
}

// Execute implements executor.Executor.
func (Executor) Execute(ctx context.Context, order executor.Order, reporter executor.Reporter) (executor.Result, error) {
	config, names, all, err := candidates(order.Config)
	if err != nil {
		return executor.Result{}, err
	}
	var absent []string
	for _, name := range names {
		a := attempt{Config: config, name: name, preset: all[name], order: all[name].granted(order), reporter: reporter}
		err := a.checkReady(ctx)
		if err == nil {
			return a.runWithLogin(ctx)
		}
		if ctx.Err() != nil {
			return executor.Result{}, ctx.Err()
		}
		absent = append(absent, err.Error())
	}
	return executor.Result{}, executor.Errorf("agent_not_installed", "%s", strings.Join(absent, "; "))
}

type attempt struct {
	Config
	name, version string
	preset        Preset
	order         executor.Order
	reporter      executor.Reporter
	pane          *pane.Pane
}

func (a *attempt) checkReady(ctx context.Context) error {
	var said logs.Tail
	cmd := executor.Command(a.order, a.reporter, a.preset.Command[0], "--version")
	cmd.Stdout = &said
	cmd.Stderr = &said
	a.preset.addEnv(cmd, a.order, Mode{})
	exit, err := cmd.Run(ctx)
	a.version = logs.Last(said.String(), 300)
	if err == nil && exit != 0 {
		err = fmt.Errorf("%s --version exited %d: %s", a.preset.Command[0], exit, a.version)
	}
	return err
}

func (a *attempt) run(ctx context.Context) (executor.Result, error) {
	events, err := newTranscript(a.preset.Events, a.reporter)
	if err != nil {
		return executor.Result{}, err
	}
	prompt, err := a.prompt(ctx)
	cmd, cmdErr := a.preset.command(a.order, a.Config, a.reporter)
	if err = errors.Join(err, cmdErr); err != nil {
		return executor.Result{}, err
	}
	cmd.Stdin = []byte(prompt)
	cmd.Stdout = io.MultiWriter(events, cmd.Stdout)
	a.showPane(ctx)
	exit, err := cmd.Run(ctx)
	result := events.judge(exit, time.Duration(cmp.Or(a.LimitWait, 900)*float64(time.Second)))
	if result.Status == executor.Pass && a.wantsVerdict() {
		a.readVerdict(&result)
	}
	if err = errors.Join(err, a.addEvidence(ctx, &result, cmd.Argv, prompt, events.raw.Bytes())); err != nil {
		a.reporter.Usage(events.usage)
	}
	return result, err
}
