// Package local runs commands on this machine, in three protocols: plain
// commands, Tau's handoffs, and Tau's receipt files.
package local

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"

	"github.com/tau-run/tau-run/internal/base/document"
	"github.com/tau-run/tau-run/pkg/executor"
	"github.com/tau-run/tau-run/pkg/executor/command"
)

const maxAnswerBytes = 4 << 20

// Executor is the local executor.
type Executor struct{ Version string }

// Describe implements executor.Executor.
func (e Executor) Describe(context.Context) (executor.Description, error) {
	schema, err := json.Marshal(document.SchemaOf[command.Config]())
	return executor.Description{
		Name:          "local",
		Version:       e.Version,
		ConfigSchema:  schema,
		ExampleConfig: executor.Config{"command": []string{"true"}},
	}, err
}

// Probe implements executor.Executor. The backend is this machine.
func (Executor) Probe(context.Context, executor.Config) (executor.Health, error) {
	return executor.Health{Ready: true}, nil
}

// Execute implements executor.Executor.
func (Executor) Execute(ctx context.Context, order executor.Order, reporter executor.Reporter) (executor.Result, error) {
	var config command.Config
	if err := order.Config.Decode(&config); err != nil {
		return executor.Result{}, executor.Errorf("invalid_config", "%v", err)
	}
	cmd := executor.Command(order, reporter, config.Command...)
	env, err := environment(order)
	if err != nil {
		return executor.Result{}, err
	}
	cmd.Env = append(cmd.Env, env...)
	if config.ExitOnly {
		exit, err := cmd.Run(ctx)
		return exited(exit), err
	}
	run := runPlain
	if config.Handoff != nil {
		run = (*handoff)(config.Handoff).run
	} else if config.Generic != nil {
		run = (*generic)(config.Generic).run
	}
	return metered(ctx, order, reporter, func(ctx context.Context) (executor.Result, error) { return run(ctx, order, cmd) })
}

func exited(code int) executor.Result {
	if code == 0 {
		return executor.Result{Status: executor.Pass, ExitCode: &code}
	}
	return executor.Result{
		Status:   executor.Fail,
		Code:     "command_failed",
		Summary:  fmt.Sprintf("exit status %d", code),
		ExitCode: &code,
	}
}

func runPlain(ctx context.Context, order executor.Order, cmd *executor.Cmd) (executor.Result, error) {
	exit, err := cmd.Run(ctx)
	if err != nil {
		return executor.Result{}, err
	}
	result := exited(exit)
	result.Output, err = readObject(filepath.Join(order.Paths.Scratch, command.OutputName))
	if err != nil && !errors.Is(err, fs.ErrNotExist) && exit == 0 {
		return result, executor.Errorf("invalid_output", "TAU_OUTPUT must hold one JSON object: %v", err)
	}
	result.Next, _ = result.Output["next"].(string)
	result.ProposedGoal = result.Output["proposed_goal"]
	if exit != 0 {
		result.RetryAfterSeconds = number(result.Output["retry_after_seconds"])
	}
	return result, nil
}

func readObject(path string) (map[string]any, error) {
	raw, err := executor.ReadWithin(filepath.Dir(path), filepath.Base(path), maxAnswerBytes)
	if err != nil {
		return nil, err
	}
	return parseObject(raw)
}

// parseObject is strict, because {"status": "FAIL", "status": "PASS"} means neither.
func parseObject(raw []byte) (map[string]any, error) {
	d := document.Parse("answer.json", raw)
	var object map[string]any
	if d.Root != nil {
		object, _ = d.Plain(d.Root).(map[string]any)
	}
	if d.Diagnostics.HasErrors() {
		return nil, fmt.Errorf("line %d: %s", d.Diagnostics[0].Line, d.Diagnostics[0].Message)
	}
	return object, nil
}

func number(v any) float64 {
	n, _ := v.(json.Number)
	f, _ := n.Float64()
	return f
}
