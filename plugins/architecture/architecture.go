// Package architecture draws a YAML list of components as SVG and Mermaid. The same text always gives the same bytes.
package architecture

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"

	"github.com/tau-run/tau-run/internal/base/digest"
	"github.com/tau-run/tau-run/internal/base/document"
	"github.com/tau-run/tau-run/internal/base/lazy"
	"github.com/tau-run/tau-run/pkg/executor"
	"github.com/tau-run/tau-run/plugins/internal/chat"
	"github.com/tau-run/tau-run/plugins/internal/rounds"
)

const maxComponents, maxConnections = 200, 1000

// Config is a create-architecture node's config.
type Config struct {
	InputPath string `json:"input_path" doc:"Default the last fenced YAML in the answer of a node before it."`
}

type architecture struct {
	document.Source
	Name        string         `json:"name" is:"required,scalars"`
	Components  []component    `json:"components" is:"required"`
	Connections []connection   `json:"connections"`
	Lock        any            `json:"execution_lock"`
	Description string         `json:"description"`
	Extensions  map[string]any `json:"extensions"`
}

type component struct {
	document.Source
	ID          string   `json:"id" is:"required,scalars"`
	Label       string   `json:"label" is:"scalars"`
	Tech        string   `json:"tech" is:"scalars"`
	Latency     string   `json:"latency" is:"scalars"`
	Description string   `json:"description"`
	Color       string   `json:"color" is:"oneof=purple|green|blue|amber|red|dim"`
	Files       []string `json:"files"`
	Row         int      `json:"row" is:"min=0,max=200"`
	Col         int      `json:"col" is:"min=0,max=200"`
}

type connection struct {
	document.Source
	From  string `json:"from" is:"required,scalars"`
	To    string `json:"to" is:"required,scalars"`
	Label string `json:"label" is:"scalars"`

	from, to int
}

func read(text string) (a architecture, err error) {
	d := document.Parse("architecture.yaml", []byte(text))
	if d.Root != nil {
		d.Decode(d.Root, &a)
	}
	if len(a.Components) > maxComponents || len(a.Connections) > maxConnections {
		return a, executor.Errorf(
			"architecture_invalid",
			"a picture holds at most %d components and %d connections: split it",
			maxComponents,
			maxConnections,
		)
	}
	index := map[string]int{}
	chained := len(a.Connections) == 0
	for i, c := range a.Components {
		if _, repeated := index[c.ID]; repeated {
			d.Error(c.At("id"), "duplicate_key", fmt.Sprintf("two components are called %q", c.ID), "Rename one.")
		}
		index[c.ID] = i
		if chained && i > 0 {
			a.Connections = append(a.Connections, connection{From: a.Components[i-1].ID, To: c.ID})
		}
	}
	for i, c := range a.Connections {
		for _, end := range []string{c.From, c.To} {
			if _, known := index[end]; !known {
				d.Error(
					c.At("from"),
					"unknown_node",
					fmt.Sprintf("a connection names %q, which is no component", end),
					d.Suggest(end, maps.Keys(index), "Add it, or remove the connection."),
				)
			}
		}
		a.Connections[i].from = index[c.From]
		a.Connections[i].to = index[c.To]
	}
	if d.Diagnostics.HasErrors() {
		first := d.Diagnostics[0]
		return a, executor.Errorf("architecture_invalid", "line %d: %s. %s", first.Line, first.Message, first.Suggestion)
	}
	return a, nil
}

// Executor is the create-architecture executor.
type Executor struct{ Version string }

// Describe implements executor.Executor.
func (e Executor) Describe(context.Context) (executor.Description, error) {
	schema, err := json.Marshal(document.SchemaOf[Config]())
	return executor.Description{
		Name:         "create-architecture",
		Version:      e.Version,
		ConfigSchema: schema,
		RunsNothing:  true,
	}, err
}

// Probe implements executor.Executor. It has no backend.
func (Executor) Probe(context.Context, executor.Config) (executor.Health, error) {
	return executor.Health{Ready: true}, nil
}

var fencedYAML = lazy.Regexp("(?ms)^```ya?ml[ \t]*\n(.*?)^```")

func (c Config) input(order executor.Order) (text string, sha256 digest.Sum, err error) {
	if c.InputPath != "" {
		return rounds.ReadText(rounds.Anchor(order, c.InputPath))
	}
	for _, before := range order.Predecessors {
		output, _ := before.Output.(map[string]any)
		answer, _ := output["answer"].(string)
		for _, block := range fencedYAML.FindAllStringSubmatch(answer, -1) {
			text = block[1]
		}
	}
	if text == "" {
		err = errors.New("there is no input_path, and no answer before this node has fenced YAML")
	}
	return text, digest.Of([]byte(text)), err
}

// Execute implements executor.Executor.
func (Executor) Execute(_ context.Context, order executor.Order, _ executor.Reporter) (executor.Result, error) {
	var config Config
	if err := chat.Decode(order.Config, &config); err != nil {
		return executor.Result{}, err
	}
	text, sha256, err := config.input(order)
	if err != nil {
		return executor.Result{}, executor.Errorf("architecture_input_missing", "cannot read the architecture: %v", err)
	}
	a, err := read(text)
	if err != nil {
		return executor.Result{}, err
	}
	svg := a.svg()
	mermaid := a.mermaid()
	output := map[string]any{
		"schema":            "tau.architecture_artifact_receipt.v1",
		"status":            executor.Pass,
		"run_id":            order.RunID,
		"node_id":           order.NodeID,
		"goal_hash":         order.Goal["goal_hash"],
		"work_order_sha256": order.Context["work_order_sha256"],
		"input_path":        config.InputPath,
		"input_sha256":      sha256,
		"architecture_id":   a.Name,
		"view_url":          "architecture.svg",
		"svg_sha256":        digest.Of(svg),
		"mermaid_sha256":    digest.Of(mermaid),
		"does_not_prove":    []string{"that the architecture is right, or implemented"},
	}
	receipt, _ := json.MarshalIndent(output, "", "  ")
	return executor.Result{
			Status:   executor.Pass,
			Output:   output,
			Summary:  fmt.Sprintf("drew the %d components of %s", len(a.Components), a.Name),
			Evidence: []executor.Evidence{{Kind: "architecture_artifact", Path: "architecture-artifact.json"}},
		}, errors.Join(executor.WriteArtifact(order, "architecture.svg", svg), executor.WriteArtifact(order, "architecture.mmd", mermaid),
			executor.WriteArtifact(order, "architecture-artifact.json", receipt))
}

func (c component) title() string { return cmp.Or(c.Label, c.ID) }
