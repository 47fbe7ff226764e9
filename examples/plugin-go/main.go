// An executor that writes a greeting.
package main

import (
	"context"
	"encoding/json"

	"github.com/tau-run/tau-run/pkg/executor"
)

const schema = `{"type": "object", "required": ["who"], "additionalProperties": false, "properties": {"who": {"type": "string"}}}`

type plugin struct{}

func (plugin) Describe(context.Context) (executor.Description, error) {
	return executor.Description{
		Name:          "example",
		Version:       "0.1.0",
		ConfigSchema:  json.RawMessage(schema),
		ExampleConfig: executor.Config{"who": "world"},
	}, nil
}

func (plugin) Probe(context.Context, executor.Config) (executor.Health, error) {
	return executor.Health{Ready: true}, nil
}

func (plugin) Execute(_ context.Context, order executor.Order, reporter executor.Reporter) (executor.Result, error) {
	var config struct{ Who string }
	if err := order.Config.Decode(&config); err != nil || config.Who == "" {
		return executor.Result{}, executor.Errorf("invalid_config", "config.who must be a name")
	}
	reporter.Progress("greeting " + config.Who)
	greeting := "Hello, " + config.Who
	result := executor.Result{Status: executor.Pass, Summary: greeting, Output: map[string]any{"greeting": greeting}}
	return result, executor.WriteArtifact(order, "greeting.txt", []byte(greeting+"\n"))
}

func main() { executor.Serve(plugin{}) }
