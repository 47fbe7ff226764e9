package main

import (
	"bytes"
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/tau-run/tau-run/pkg/executor"
)

// scriptedExecutor is a third party's plugin, built on the public package. It
// runs config.script, whose stdout is the result.
// Under any name but "tool" it says that it is a model.
type scriptedExecutor struct{ name string }

func (e scriptedExecutor) Describe(context.Context) (executor.Description, error) {
	return executor.Description{
		Name: e.name, Version: "1", Model: e.name != "tool", Contained: e.name != "tool",
		ConfigSchema: json.RawMessage(`{"properties": {"login": {"writeOnly": true}}}`),
	}, nil
}

func (scriptedExecutor) Probe(context.Context, executor.Config) (executor.Health, error) {
	return executor.Health{Ready: true}, nil
}

func (scriptedExecutor) Execute(ctx context.Context, order executor.Order, reporter executor.Reporter) (result executor.Result, err error) {
	var config struct {
		Script, Checkpoint, Fault string
	}
	if err := order.Config.Decode(&config); err != nil {
		return result, err
	}
	switch {
	case config.Fault == "panic" && order.Attempt == 1:
		panic("the scripted plugin fell over")
	case config.Fault == "ignore-cancel":
		select {}
	case config.Fault == "bad-bytes":
		_, _ = reporter.Stdout().Write(bytes.Repeat([]byte("\xff"), 5<<20))
		reporter.Progress("\xff")
		return result, fmt.Errorf("bad \xff byte")
	case config.Fault == "large-checkpoint":
		return result, reporter.Checkpoint(ctx, make([]byte, 17<<20))
	case config.Checkpoint != "" && order.Checkpoint == nil:
		if err := reporter.Checkpoint(ctx, []byte(config.Checkpoint)); err != nil {
			return result, err
		}
	}
	cmd := executor.Command(order, reporter, "sh", "-ec", config.Script)
	settings, _ := json.Marshal(order.Config)
	var stdout bytes.Buffer
	cmd.Stdout = &stdout
	cmd.Env = append(cmd.Env, fmt.Sprint("ATTEMPT=", order.Attempt), "ORDER="+order.Paths.WorkOrder,
		"CHECKPOINT="+string(order.Checkpoint), "CONFIG="+string(settings), "PLUGIN_ENV="+strings.Join(os.Environ(), " "))
	if exit, err := cmd.Run(ctx); err != nil || exit != 0 {
		return executor.Result{Status: executor.Fail, Summary: fmt.Sprint("the script exited ", exit)}, err
	}
	result.Status = executor.Pass
	if stdout.Len() > 0 {
		err = json.Unmarshal(stdout.Bytes(), &result)
	}
	return result, err
}

// handoffMain is a program that speaks Tau's handoff protocol, and says what its flags tell it to.
func handoffMain() {
	var request map[string]any
	if err := json.NewDecoder(os.Stdin).Decode(&request); err != nil {
		panic(err)
	}
	dir := os.Getenv("TAU_HANDOFF_COMMAND_ARTIFACT_DIR")
	hash := os.Getenv("TAU_HANDOFF_ACTIVE_GOAL_HASH")
	evidence, result := []any{}, map[string]any{"status": "COMPLETED", "summary": "done"}
	reply := map[string]any{
		"schema": "tau.agent_handoff.v1", "github": request["github"], "goal": request["goal"], "result": result,
		"previous_subagent": os.Getenv("TAU_HANDOFF_SELECTED_AGENT"), "context": map[string]any{"summary": "", "artifacts": []any{}},
		"rationale": "scripted", "stop_condition": "never", "required_evidence": []any{},
	}
	flags := flag.NewFlagSet("handoff", flag.ExitOnError)
	next, exit := flags.String("next", "human", ""), flags.Int("exit", 0, "")
	flags.BoolFunc("relay", "pass on the evidence received", func(string) error {
		evidence = append(evidence, request["result"].(map[string]any)["evidence"].([]any)...)
		return nil
	})
	flags.Func("save", "write the request to this file", func(path string) error {
		text, _ := json.Marshal(request)
		return os.WriteFile(path, text, 0o600)
	})
	flags.Func("file", "write a file, as evidence of that kind", func(name string) error {
		evidence = append(evidence, map[string]any{"kind": name, "path": filepath.Join(dir, name), "goal_hash": hash})
		return os.WriteFile(filepath.Join(dir, name), []byte("{}"), 0o600)
	})
	flags.Func("item", "add this JSON as evidence; GOAL and DIR are filled in", func(text string) error {
		evidence = append(evidence, nil)
		return json.Unmarshal([]byte(strings.NewReplacer("GOAL", hash, "DIR", dir).Replace(text)), &evidence[len(evidence)-1])
	})
	flags.Func("result", "merge this JSON into the result", func(text string) error {
		return json.Unmarshal([]byte(text), &result)
	})
	flags.Func("reply", "merge this JSON into the reply", func(text string) error { return json.Unmarshal([]byte(text), &reply) })
	_ = flags.Parse(os.Args[1:])
	result["evidence"] = evidence
	reply["next_agent"] = map[string]any{"name": *next, "reason": "scripted"}
	_ = json.NewEncoder(os.Stdout).Encode(reply)
	os.Exit(*exit)
}
