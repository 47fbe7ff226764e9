// Package executor is what a plugin author imports: implement Executor and call Serve.
package executor

import (
	"context"
	"encoding/json"
	"fmt"
	"io"

	"github.com/tau-run/tau-run/pkg/executor/wire"
)

// Executor does the work of nodes. One process serves many attempts at once.
type Executor interface {
	Describe(context.Context) (Description, error)
	// Probe says whether the backend is there.
	Probe(context.Context, Config) (Health, error)
	// Execute makes one attempt, and must return soon after ctx is done. An
	// error fails the attempt, and no edge can route it.
	Execute(context.Context, Order, Reporter) (Result, error)
}

// Description is what tau-run needs to know before it gives an executor work.
type Description struct {
	Name    string `json:"name"`
	Version string `json:"version"`
	// ConfigSchema is a JSON Schema. A property with "writeOnly": true is a secret, and one with "readOnly": true is for the settings alone.
	ConfigSchema json.RawMessage `json:"config_schema,omitempty"`
	// Model is set when a model does the work: its nodes are agents, confined by default.
	Model bool `json:"model,omitempty"`
	// Contained is set when a confined attempt changes nothing but its worktree.
	Contained bool `json:"contained,omitempty"`
	// Online is set when its commands need the network to reach their model, and have it unless the node says otherwise.
	Online bool `json:"online,omitempty"`
	// RunsNothing is set when it starts no command and touches no file, so that it needs no sandbox and can always start again.
	RunsNothing bool `json:"runs_nothing,omitempty"`
	// Governed is set when it changes things outside this machine, only with Order.GoAhead, and never twice. It is not confined.
	Governed bool `json:"governed,omitempty"`
	// Research is set when its results are design input, which meets no requirement of a contract but for research.
	Research bool `json:"research,omitempty"`
	// Continues asks that an attempt start with the files of the one before it, and is told so in Order.Unfinished.
	Continues bool `json:"continues,omitempty"`
	// SeatKeys lists the keys of its config that say who does the work. A fallback seat does not get those from the node.
	SeatKeys []string `json:"seat_keys,omitempty"`
	// ReportsCost is a JSON Schema of the configs, or true for all, whose usage comes with its cost. Those need no price under a money cap.
	ReportsCost json.RawMessage `json:"reports_cost,omitempty"`
	// ReadsEnvironment asks for Order.HostEnv.
	ReadsEnvironment bool `json:"reads_environment,omitempty"`
	// Asking, if set, lets ask and the panels put a question to it in another way than under the keys model and prompt.
	Asking *Asking `json:"asking,omitempty"`
	// ExampleConfig, if set, is one that passes and costs nothing. `tau-run plugin test` runs it.
	ExampleConfig Config `json:"example_config,omitempty"`
}

// Asking says how a question is put to an executor.
type Asking struct {
	// NameKey is the key of its config for NAME in the handler executor:NAME, and PromptKey that for the question.
	NameKey   string `json:"name_key"`
	PromptKey string `json:"prompt_key"`
	// Reading is added to the config for a question, and Writing for a task that changes files.
	Reading Config `json:"reading,omitempty"`
	Writing Config `json:"writing,omitempty"`
	// NeedsRepository is set if it can do nothing without a worktree.
	NeedsRepository bool `json:"needs_repository,omitempty"`
}

// Health is the answer to a probe.
type Health struct {
	Ready   bool   `json:"ready"`
	Message string `json:"message,omitempty"`
}

// Config is a node's config, laid over its seat's and the executor's settings.
type Config map[string]any

// Decode fills a struct with json tags from the config.
func (c Config) Decode(target any) error {
	encoded, err := json.Marshal(c)
	if err != nil {
		return err
	}
	return wire.Unmarshal(encoded, target)
}

// Reporter tells the runner about an attempt while it runs. It is safe for concurrent use.
type Reporter interface {
	// Stdout and Stderr go to the attempt's logs, masked and capped.
	Stdout() io.Writer
	Stderr() io.Writer
	Progress(message string)
	// Usage reports the attempt's total so far. Budgets are checked on each call.
	Usage(Usage)
	// Group announces a process group for the runner to end if the plugin dies. Call ended once it is gone.
	Group(id int) (ended func())
	// Checkpoint returns once state is durable. An interrupted attempt then restarts unasked, with it.
	Checkpoint(ctx context.Context, state []byte) error
}

// The statuses that a result can claim.
const (
	Pass    = "PASS"
	Revise  = "REVISE"
	Fail    = "FAIL"
	Blocked = "BLOCKED"
	// Waiting parks the attempt until the run is resumed, and spends nothing.
	Waiting = "WAITING"
)

// Result is a claim. The runner's guards decide what it is worth.
type Result struct {
	Status   string         `json:"status"`
	Code     string         `json:"code,omitempty"`
	Summary  string         `json:"summary,omitempty"`
	Output   map[string]any `json:"output,omitempty"`
	Evidence []Evidence     `json:"evidence,omitempty"`
	// NoVerdict is set if a model's answer is only data. Otherwise an objection in it makes the status REVISE.
	NoVerdict bool `json:"no_verdict,omitempty"`
	// Next names an edge by its target or label.
	Next  string `json:"next,omitempty"`
	Usage *Usage `json:"usage,omitempty"`
	// RetryAfterSeconds marks a rate limit, which spends no attempt.
	RetryAfterSeconds float64 `json:"retry_after_seconds,omitempty"`
	ProviderLive      bool    `json:"provider_live,omitempty"`
	Mocked            bool    `json:"mocked,omitempty"`
	ExitCode          *int    `json:"exit_code,omitempty"`
	// Goal and Target are what the node says it worked on. Each key must match the contract.
	Goal   map[string]any `json:"goal,omitempty"`
	Target map[string]any `json:"target,omitempty"`
	// ProposedGoal is recorded for a person. It changes nothing.
	ProposedGoal any `json:"proposed_goal,omitempty"`
	// Checkpoint passes to the node's next attempt. Any other result clears the saved one.
	Checkpoint []byte `json:"checkpoint,omitempty"`
	// Reply is the node's answer in its own protocol, kept for the nodes after it.
	Reply json.RawMessage `json:"reply,omitempty"`
}

// Evidence is one item. The files in the artifact folder are evidence without being listed.
type Evidence struct {
	Kind string `json:"kind,omitempty"`
	// Path is absolute, or starts at the artifact folder or the work folder.
	Path   string `json:"path,omitempty"`
	SHA256 string `json:"sha256,omitempty"`
	// Fields holds the rest of the item, such as a reviewer_verdict's verdict.
	Fields map[string]any `json:"fields,omitempty"`
	// Relayed marks an item that the node was given and only passed on.
	Relayed bool `json:"relayed,omitempty"`
}

// Usage is what an attempt has consumed. Leave an unknown cost nil.
type Usage struct {
	InputTokens int64 `json:"input_tokens"`
	// CachedTokens is the part of InputTokens that was read from the provider's cache.
	CachedTokens int64    `json:"cached_tokens,omitempty"`
	OutputTokens int64    `json:"output_tokens"`
	CostUSD      *float64 `json:"cost_usd"`
	// CostFollows says that a later report will have the cost, so that a money cap needs no price for these tokens.
	CostFollows bool `json:"cost_follows,omitempty"`
}

// Error is a failure with a stable, lower-case code.
type Error struct {
	Code    string `json:"code"`
	Message string `json:"message"`
}

func (e *Error) Error() string { return e.Message }

// Errorf makes an Error.
func Errorf(code, format string, args ...any) error {
	return &Error{code, fmt.Sprintf(format, args...)}
}
