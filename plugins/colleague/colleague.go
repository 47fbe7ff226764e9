// Package colleague lets a second model explore, review or change a throwaway worktree.
package colleague

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"time"

	"github.com/tau-run/tau-run/pkg/contract"
	"github.com/tau-run/tau-run/pkg/executor"
	"github.com/tau-run/tau-run/plugins/internal/chat"
)

// The verbs.
const (
	Explore = "explore"
	Review  = "review"
	Write   = "write"
)

// The attempt's artifacts. They are written however it ends.
const (
	ReportName = "report.json"
	TraceName  = "trace.jsonl"
)

// DefaultSteps is how many turns the model gets.
const DefaultSteps = 20

// Config is a colleague node's config.
type Config struct {
	chat.Server
	Verb     string `json:"verb" is:"required,oneof=explore|review|write"`
	Task     string `json:"task" doc:"The question, the focus of the review, or the change. Default the goal."`
	Base     string `json:"base" doc:"Review base...HEAD. Default where the run started or, with no change yet, the default branch."`
	MaxSteps int    `json:"max_steps" is:"min=1" doc:"Turns of the model. Default 20."`
	MaxParts int    `json:"max_parts" is:"min=1" doc:"Parts that a large diff is split into. Default 12."`
	Preview  bool   `json:"preview" doc:"Block a write that changes nothing, on a node that does not mutate."`
}

// Report is what the colleague has to say, and the node's output.
type Report struct {
	Summary string `json:"summary"`
	// Verdict, and what follows up to Stats, are a review's.
	Verdict  string    `json:"verdict,omitempty"`
	Findings []Finding `json:"findings,omitzero"`
	Unread   []Unread  `json:"unread,omitempty"`
	Base     string    `json:"base,omitempty"`
	// FirstFile is where a finding with no place of its own is shown.
	FirstFile string `json:"first_file,omitempty"`
	// Complete is set once the model has given its answer on all that it was asked.
	Complete bool  `json:"complete"`
	Stats    Stats `json:"stats"`
}

// Stats is what the work cost.
type Stats struct {
	chat.Stats
	Seconds      float64        `json:"duration_seconds"`
	Steps        int            `json:"step_count"`
	ToolCounts   map[string]int `json:"tool_counts"`
	BytesWritten int            `json:"bytes_written"`
}

// Executor is the colleague executor.
type Executor struct{ Version string }

// Describe implements executor.Executor.
func (e Executor) Describe(context.Context) (executor.Description, error) {
	asking := &executor.Asking{
		NameKey:         "model",
		PromptKey:       "task",
		Reading:         executor.Config{"verb": "explore"},
		Writing:         executor.Config{"verb": "write"},
		NeedsRepository: true,
	}
	return executor.Description{
		Name:         "colleague",
		Version:      e.Version,
		ConfigSchema: chat.ConfigSchema[Config](),
		Model:        true,
		Contained:    true,
		Continues:    true,
		SeatKeys:     chat.SeatKeys,
		Asking:       asking,
	}, nil
}

// Probe implements executor.Executor.
func (Executor) Probe(ctx context.Context, config executor.Config) (executor.Health, error) {
	return chat.Probe(ctx, config)
}

// work is one attempt.
type work struct {
	Config
	order    executor.Order
	reporter executor.Reporter
	client   *chat.Client
	root     *os.Root
	report   Report
	trace    []byte
}

// blocker is an end with no usable answer.
type blocker struct{ code, message string }

func (b *blocker) Error() string { return b.message }

// Execute implements executor.Executor.
func (Executor) Execute(ctx context.Context, order executor.Order, reporter executor.Reporter) (executor.Result, error) {
	w := &work{Config: Config{MaxSteps: DefaultSteps, MaxParts: 12}, order: order, reporter: reporter}
	if err := chat.Decode(order.Config, &w.Config); err != nil {
		return executor.Result{}, err
	}
	if order.Worktree == nil {
		return executor.Result{}, executor.Errorf("invalid_config", "the colleague works in a throwaway worktree: set target.path")
	}
	var err error
	if w.root, err = executor.Root(order); err != nil {
		return executor.Result{}, err
	}
	defer w.root.Close()
	started := time.Now()
	w.client = chat.New(w.Server, reporter)
	w.report.Stats.ToolCounts = map[string]int{}
	err = map[string]func(context.Context) error{Explore: w.explore, Review: w.review, Write: w.write}[w.Verb](ctx)
	w.report.Stats.Stats = w.client.Stats
	w.report.Stats.Seconds = time.Since(started).Round(time.Millisecond).Seconds()
	report, _ := json.MarshalIndent(w.report, "", "  ")
	if err := errors.Join(executor.WriteArtifact(order, ReportName, report),
		executor.WriteArtifact(order, TraceName, w.trace)); err != nil {
		return executor.Result{}, err
	}
	return w.claim(err)
}

func (w *work) claim(err error) (executor.Result, error) {
	result := executor.Result{
		Status:       executor.Pass,
		Summary:      w.report.Summary,
		Output:       contract.Fields(w.report),
		ProviderLive: w.client.Stats.Turns > 0,
	}
	if claim, waits := chat.AsWait(w.order, err); waits {
		return claim, nil
	}
	if blocked, isBlocker := errors.AsType[*blocker](err); isBlocker {
		result.Status = executor.Blocked
		result.Code = blocked.code
		result.Summary = blocked.message
		return result, nil
	}
	if w.Verb == Review {
		result.Status = w.report.Verdict
		result.Evidence = []executor.Evidence{chat.VerdictEvidence(w.order, w.report.Verdict, ReportName)}
	}
	return result, err
}

// DefaultBaseURL is the model server that is used if the config names none.
const DefaultBaseURL = chat.DefaultBaseURL
