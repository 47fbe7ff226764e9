// Package repository has the steps of the built-in workflows: it inspects, qualifies and reports on a git repository.
package repository

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tau-run/tau-run/internal/base/document"
	"github.com/tau-run/tau-run/pkg/executor"
	"github.com/tau-run/tau-run/plugins/internal/chat"
)

// Config is a repository node's config.
type Config struct {
	Step         string `json:"step" is:"required,oneof=inspect|validate|report|capture|documentation|tests|package|publish|finalize"`
	Path         string `json:"path" doc:"The checkout to inspect, or the folder to publish to."`
	Command      string `json:"command" doc:"For tests and package. Default the one that is detected."`
	RequireClean bool   `json:"require_clean"`
}

type step struct {
	Config
	ctx      context.Context
	order    executor.Order
	reporter executor.Reporter
}

// Executor is the repository executor.
type Executor struct{ Version string }

// Describe implements executor.Executor.
func (e Executor) Describe(context.Context) (executor.Description, error) {
	schema, err := json.Marshal(document.SchemaOf[Config]())
	return executor.Description{Name: "repository", Version: e.Version, ConfigSchema: schema}, err
}

// Probe implements executor.Executor. The backend is this machine.
func (Executor) Probe(context.Context, executor.Config) (executor.Health, error) {
	return executor.Health{Ready: true}, nil
}

// Execute implements executor.Executor.
func (Executor) Execute(ctx context.Context, order executor.Order, reporter executor.Reporter) (executor.Result, error) {
	s := &step{ctx: ctx, order: order, reporter: reporter}
	if err := chat.Decode(order.Config, &s.Config); err != nil {
		return executor.Result{}, err
	}
	s.Command = strings.TrimSpace(s.Command)
	return map[string]func() (executor.Result, error){
		"inspect":       s.inspect,
		"validate":      s.validate,
		"report":        s.report,
		"capture":       s.capture,
		"documentation": s.documentation,
		"tests":         s.tests,
		"package":       s.build,
		"publish":       s.publish,
		"finalize":      s.finalize,
	}[s.Step]()
}

func passed(output map[string]any, format string, args ...any) (executor.Result, error) {
	return executor.Result{Status: executor.Pass, Summary: fmt.Sprintf(format, args...), Output: output}, nil
}

// git returns what git prints in dir. An error has what it said on stderr.
func (s *step) git(dir string, args ...string) (string, error) {
	var out, complaint strings.Builder
	cmd := executor.Command(s.order, s.reporter, append([]string{"git", "--no-optional-locks", "-c", "core.fsmonitor=false", "-C", dir}, args...)...)
	cmd.Stdout = &out
	cmd.Stderr = &complaint
	exit, err := cmd.Run(s.ctx)
	if err == nil && exit != 0 {
		err = errors.New(strings.TrimSpace(complaint.String()))
	}
	return strings.TrimRight(out.String(), "\n\x00"), err
}

// found merges the outputs of the nodes before this one.
func (s *step) found() map[string]any {
	all := map[string]any{}
	for _, before := range s.order.Predecessors {
		output, _ := before.Output.(map[string]any)
		maps.Copy(all, output)
	}
	return all
}

// report passes, with a report named after the contract.
func (s *step) report() (executor.Result, error) {
	facts := s.found()
	if facts["status"] == nil {
		facts["status"] = "QUALIFIED"
	}
	result, _ := passed(facts, "%s at %.12s", facts["status"], facts["commit"])
	return result, s.writeReport(facts)
}

func (s *step) writeReport(facts map[string]any) error {
	name := strings.TrimPrefix(s.order.DagID, "durable-")
	facts["schema"] = "tau." + strings.ReplaceAll(name, "-", "_") + ".v1"
	facts["goal"] = s.order.Goal["summary"]
	facts["run_id"] = s.order.RunID
	text, _ := json.MarshalIndent(facts, "", "  ")
	markdown := fmt.Sprintf("# %s: %s\n\n", name, facts["status"])
	for _, key := range slices.Sorted(maps.Keys(facts)) {
		if key != "schema" && key != "status" {
			markdown += bullet(key, facts[key], "")
		}
	}
	return errors.Join(
		executor.WriteArtifact(s.order, name+".json", append(text, '\n')),
		executor.WriteArtifact(s.order, name+".md", []byte(markdown)),
	)
}

// bullet puts each value in a code span, where a file's name cannot be taken for Markdown.
func bullet(key string, value any, indent string) string {
	var plain any
	encoded, _ := json.Marshal(value)
	_ = document.UnmarshalJSON(encoded, &plain)
	code := func(v any) string {
		return "`" + strings.Join(strings.Fields(strings.ReplaceAll(fmt.Sprint(v), "`", "'")), " ") + "`"
	}
	text := indent + "- " + strings.ReplaceAll(key, "_", " ") + ":"
	switch plain := plain.(type) {
	case map[string]any:
		text += "\n"
		for _, inner := range slices.Sorted(maps.Keys(plain)) {
			text += bullet(inner, plain[inner], indent+"  ")
		}
		return text
	case []any:
		for _, item := range plain {
			text += "\n" + indent + "  - " + code(item)
		}
		if len(plain) > 0 {
			return text + "\n"
		}
	case nil:
	default:
		if plain != "" {
			return text + " " + code(plain) + "\n"
		}
	}
	return text + " none\n"
}
