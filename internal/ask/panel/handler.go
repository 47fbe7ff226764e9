// Package panel puts one question to several seats, each in a run of its own.
package panel

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/tau-run/tau-run/internal/base/config"
	"github.com/tau-run/tau-run/internal/base/document"
	"github.com/tau-run/tau-run/internal/base/problem"
	"github.com/tau-run/tau-run/pkg/contract"
	"github.com/tau-run/tau-run/pkg/executor"
	"github.com/tau-run/tau-run/pkg/runner"
)

// Handler is who is asked: a seat, or executor:name.
type Handler struct {
	Name, Executor, Seat string
	Config               executor.Config
}

// keys gives the config keys under which an executor takes a name and a question.
func keys(executorName string) (name, question string) {
	switch executorName {
	case "pool":
		return "agent", "instruction"
	case "webgpt":
		return "tab_id", "prompt"
	case "agent":
		return "preset", "task"
	case "colleague":
		return "model", "task"
	}
	return "model", "prompt"
}

func usage(next, format string, args ...any) error {
	return problem.New(problem.Invalid, "usage", next, format, args...)
}

// ParseHandler reads what --handler was given.
func ParseHandler(settings *config.Settings, text string) (Handler, error) {
	seats := settings.SeatExecutors()
	if seats[text] != "" {
		return Handler{Name: text, Executor: seats[text], Seat: text, Config: executor.Config{}}, nil
	}
	executorName, name, _ := strings.Cut(text, ":")
	if executorName == "" || name == "" {
		return Handler{}, problem.New(problem.Invalid, "unknown_handler", "name a seat, or write executor:name such as pool:dora or model:qwen3",
			"there is no seat %q; the settings have %s", text, cmp.Or(strings.Join(slices.Sorted(maps.Keys(seats)), ", "), "none"))
	}
	key, _ := keys(executorName)
	return Handler{Name: text, Executor: executorName, Config: executor.Config{key: name}}, nil
}

var notPlain = regexp.MustCompile(`[^a-z0-9]+`)

func (h Handler) slug() string {
	return fmt.Sprintf("%.40s", strings.Trim(notPlain.ReplaceAllString(strings.ToLower(h.Name), "-"), "-"))
}

func (h Handler) nodeID() string { return "handler-" + h.slug() }

// isAlso reports two spellings of one model or agent, as far as the settings tell.
func (h Handler) isAlso(other Handler, settings *config.Settings) bool {
	ours, theirs := settings.Resolve(h.Executor, h.Seat).Config, settings.Resolve(other.Executor, other.Seat).Config
	maps.Copy(ours, h.Config)
	maps.Copy(theirs, other.Config)
	key, _ := keys(h.Executor)
	switch {
	case ours["model"] != nil && theirs["model"] != nil:
		return reflect.DeepEqual(ours["model"], theirs["model"])
	case ours[key] != nil:
		return h.Executor == other.Executor && reflect.DeepEqual(ours[key], theirs[key])
	}
	return h.Executor == other.Executor && reflect.DeepEqual(ours, theirs)
}

// Terms is what every seat of a panel is given alike.
type Terms struct {
	Mode, Question string
	Timeout        time.Duration
	// Repo and Commit, if set, give each seat a worktree. With Checks, it changes it.
	Repo, Commit   string
	Checks, Pinned []string
}

// Compiled is one seat's contract, and the JSON that it was read from.
type Compiled struct {
	*contract.Contract
	Text json.RawMessage
}

func (t Terms) node(h Handler, prompt string) (map[string]any, error) {
	_, key := keys(h.Executor)
	config, writes := maps.Clone(h.Config), len(t.Checks) > 0
	config[key] = prompt
	node := map[string]any{"id": h.nodeID(), "executor": h.Executor, "seat": h.Seat, "config": config, "mutates": writes}
	switch {
	case h.Executor == "agent":
		config["verdict"] = false
	case h.Executor == "colleague" && t.Repo == "":
		return nil, usage("use model:NAME, or pass --repo where the command has it", "%s is a colleague, which needs a repository", h.Name)
	case h.Executor == "colleague":
		config["verb"] = map[bool]string{false: "explore", true: "write"}[writes]
	case writes && (h.Executor == "model" || h.Executor == "pool" || h.Executor == "webgpt"):
		return nil, usage("use colleague:MODEL or agent:PRESET", "%s cannot change a worktree", h.Name)
	}
	checks := []any{}
	for i, run := range t.Checks {
		checks = append(checks, map[string]any{"name": fmt.Sprint("check-", i+1), "run": run, "pinned": append([]string{}, t.Pinned...)})
	}
	node["checks"] = checks
	return node, nil
}

// Compile makes the single-node contract that puts a prompt to a handler.
func (t Terms) Compile(r *runner.Runner, h Handler, prompt string) (Compiled, error) {
	node, err := t.node(h, prompt)
	if err != nil {
		return Compiled{}, err
	}
	// The deadline ends a wait for a rate limit. It leaves time for the attempt and for each check.
	deadline := t.Timeout/4 + t.Timeout*time.Duration(1+len(t.Checks))
	whole := map[string]any{
		"dag_id": t.Mode + "-" + h.slug(), "goal": map[string]any{"summary": t.Question}, "nodes": []any{node},
		"limits":     map[string]any{"default_timeout_seconds": t.Timeout.Seconds(), "deadline": deadline.String()},
		"extensions": map[string]any{contract.AskedByHand: true},
	}
	if t.Repo != "" {
		whole["target"] = map[string]any{"path": t.Repo, "ref": t.Commit}
	}
	text, _ := json.MarshalIndent(whole, "", "  ")
	options := r.Options()
	options.Source, options.Loose = new(""), true
	c, found := contract.FromDocument(document.Parse(r.Home.Path(t.Mode+".json"), text), options)
	if i := slices.IndexFunc(found, func(d document.Diagnostic) bool { return document.Diagnostics{d}.HasErrors() }); c == nil {
		return Compiled{}, problem.New(problem.Invalid, found[i].Code, found[i].Suggestion, "%s: %s", h.Name, found[i].Message)
	}
	return Compiled{c, text}, nil
}
