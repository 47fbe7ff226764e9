// Package pool delegates a node to an agent of an Agent Pool server.
package pool

import (
	"cmp"
	"context"
	"encoding/json"
	"net/url"

	"github.com/tau-run/tau-run/internal/base/document"
	"github.com/tau-run/tau-run/pkg/executor"
	"github.com/tau-run/tau-run/plugins/internal/chat"
)

// Sync is the mode in which one request waits for the answer.
const Sync = "sync"

// Config is a pool node's config.
type Config struct {
	BaseURL      string              `json:"base_url" doc:"Default http://localhost:8086."`
	Caller       string              `json:"caller" doc:"Who is asking. Default tau-run."`
	Agent        string              `json:"agent" doc:"An exact id. By default the keywords choose."`
	Instruction  string              `json:"instruction" doc:"Default the goal."`
	Mode         string              `json:"mode" is:"oneof=sync|async" doc:"Default async."`
	PollSeconds  float64             `json:"poll_seconds" is:"positive" doc:"Default 2."`
	TimeoutSec   int                 `json:"timeout_sec" is:"min=1" doc:"What the server is told. Default the attempt's time."`
	AnswerFields []string            `json:"answer_fields" doc:"Dotted paths at which the reply may hold the answer."`
	Keywords     map[string][]string `json:"keywords" doc:"For each agent, the words that choose it."`
	DefaultAgent string              `json:"default_agent" doc:"Who is asked if no keyword fits. Default dora."`
}

// ReadConfig fills in the defaults.
func ReadConfig(given executor.Config) (c Config, err error) {
	err = chat.Decode(given, &c)
	c.BaseURL = cmp.Or(c.BaseURL, "http://localhost:8086")
	c.Caller = cmp.Or(c.Caller, "tau-run")
	c.DefaultAgent = cmp.Or(c.DefaultAgent, "dora")
	c.Mode = cmp.Or(c.Mode, "async")
	c.PollSeconds = cmp.Or(c.PollSeconds, 2)
	if c.Keywords == nil {
		c.Keywords = defaultKeywords
	}
	if len(c.AnswerFields) == 0 {
		c.AnswerFields = []string{
			"result",
			"response",
			"answer",
			"output",
			"result.response",
			"result.answer",
			"result.output",
			"result.text",
			"text",
		}
	}
	if u, bad := url.Parse(c.BaseURL); err == nil && (bad != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https") {
		err = executor.Errorf("invalid_config", "the pool's base_url must start with http:// or https://")
	}
	return c, err
}

// Executor is the pool executor.
type Executor struct{ Version string }

// Describe implements executor.Executor.
func (e Executor) Describe(context.Context) (executor.Description, error) {
	schema, err := json.Marshal(document.SchemaOf[Config]())
	return executor.Description{
		Name:         "pool",
		Version:      e.Version,
		ConfigSchema: schema,
		Model:        true,
		RunsNothing:  true,
		SeatKeys:     []string{"agent"},
		Asking:       &executor.Asking{NameKey: "agent", PromptKey: "instruction"},
	}, err
}

// Probe implements executor.Executor.
func (Executor) Probe(ctx context.Context, given executor.Config) (executor.Health, error) {
	config, err := ReadConfig(given)
	if err != nil {
		return executor.Health{}, err
	}
	agents, err := config.Agents(ctx)
	if err != nil {
		return executor.Health{}, err
	}
	return executor.Health{Ready: true, Message: "the pool has " + describe(agents)}, nil
}

// Execute implements executor.Executor.
func (Executor) Execute(ctx context.Context, order executor.Order, reporter executor.Reporter) (executor.Result, error) {
	config, err := ReadConfig(order.Config)
	if err != nil {
		return executor.Result{}, err
	}
	goal, _ := order.Goal["summary"].(string)
	config.Instruction = cmp.Or(config.Instruction, goal)
	if config.Instruction == "" {
		return executor.Result{}, executor.Errorf("invalid_config", "give config.instruction, or the goal a summary")
	}
	d := delegation{Config: config, order: order, reporter: reporter}
	d.Instruction += chat.Background(order, 32<<10)
	if order.Checkpoint != nil {
		if err := json.Unmarshal(order.Checkpoint, &d.sent); err != nil {
			return executor.Result{}, err
		}
	}
	return d.run(ctx)
}
