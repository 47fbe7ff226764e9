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
	"path/filepath"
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
	Verdict   *bool             `json:"verdict" doc:"The answer must end in VERDICT: PASS or REVISE. Default true for a reviewer. With false, an objection is only text."`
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
		Continues:        true,
		SeatKeys:         []string{"preset", "allowed_providers", "model", "args"},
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
	config, names, all, err := candidates(given)
	// Settings need not choose a preset, as nodes and commands can.
	if config.Preset == "" && len(config.Providers) == 0 && all != nil {
		names = slices.Sorted(maps.Keys(all))
	}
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
		preset := all[name].withProvider(order.HostEnv)
		a := attempt{Config: config, name: name, preset: preset, given: order, order: preset.granted(order), reporter: reporter}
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
	// given is the order as it came, and order as the CLI gets it.
	given, order executor.Order
	reporter     executor.Reporter
	pane         *pane.Pane
	logins       []*login
	// spent is what an earlier conversation of this attempt has used.
	spent executor.Usage
}

func (a *attempt) checkReady(ctx context.Context) error {
	var said logs.Tail
	program := a.preset.Command[0]
	if strings.Contains(program, "/") && !filepath.IsAbs(program) {
		program = filepath.Join(a.order.Paths.Work, program)
	}
	cmd := executor.Command(a.order, a.reporter, program, "--version")
	// A script that ignores its arguments would otherwise add to the change.
	cmd.Dir = cmp.Or(a.order.Paths.Scratch, cmd.Dir)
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
	review := chat.NewReview(a.order, a.Verdict, nil)
	repository, err := a.openRepository(ctx)
	if err != nil {
		return executor.Result{}, err
	}
	talk, err := a.openConversation(ctx)
	if err != nil {
		return executor.Result{}, err
	}
	a.showPane(ctx)
	s, err := a.work(ctx, talk, repository, func() (string, error) { return a.prompt(review, repository.instructions) })
	if s == nil {
		return executor.Result{}, err
	}
	result := s.judge(s.exit, terms{
		limitWait:    time.Duration(cmp.Or(a.LimitWait, 900) * float64(time.Second)),
		checksDecide: a.order.Mutates && len(a.order.Checks) > 0,
	})
	review.Judge(&result, answerName)
	err = errors.Join(err, a.addEvidence(ctx, &result, s), talk.close(), repository.close(ctx))
	if err != nil {
		a.reporter.Usage(s.used())
	}
	return result, err
}

// session is one run of the CLI.
type session struct {
	*transcript
	argv   []string
	prompt string
	exit   int
	// earlierEvents are those of a conversation that the attempt has given up.
	earlierEvents []byte
}

// converse goes on with the conversation, or starts a new one if the CLI cannot. The session is nil if it never started.
func (a *attempt) converse(ctx context.Context, talk *conversation, r *repository, ask func() (string, error)) (*session, error) {
	prompt, err := ask()
	if err != nil {
		return nil, err
	}
	s, err := a.start(ctx, talk, prompt, r.args)
	if err != nil || talk.resume == nil || s.exit == 0 || s.session != "" {
		return s, err
	}
	a.reporter.Progress("its conversation cannot be resumed, so it starts a new one")
	if err := talk.forget(); err != nil {
		return s, err
	}
	return a.start(ctx, talk, prompt, r.args)
}

func (a *attempt) start(ctx context.Context, talk *conversation, prompt string, args []string) (*session, error) {
	cmd, err := a.preset.command(a.order, a.Config, a.reporter, args)
	if err != nil {
		return nil, err
	}
	running, stop := context.WithCancel(ctx)
	defer stop()
	events, err := newTranscript(a.preset.Events, a.reporter, cmd.Stdout)
	if err != nil {
		return nil, err
	}
	events.spent = a.spent
	talk.follow(events)
	stall, err := a.preset.Stall.watch(stop)
	if err != nil {
		return nil, err
	}
	defer stall.end()
	cmd.Argv = append(cmd.Argv, talk.resume...)
	cmd.Env = append(cmd.Env, talk.env...)
	cmd.Stdin = []byte(a.preset.escape(prompt))
	cmd.Stdout = io.MultiWriter(events, stall.stdout)
	cmd.Stderr = io.MultiWriter(cmd.Stderr, stall.stderr)
	s := &session{transcript: events, argv: cmd.Argv, prompt: prompt}
	s.exit, err = cmd.Run(running)
	events.endLine()
	events.isOutage = events.isOutage || slices.Contains(a.preset.OutageExits, s.exit)
	if ctx.Err() == nil && running.Err() != nil {
		events.stalled(stall.cause())
		return s, nil
	}
	return s, err
}
