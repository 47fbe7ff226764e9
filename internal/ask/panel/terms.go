package panel

import (
	"encoding/json"
	"fmt"
	"maps"
	"time"

	"github.com/tau-run/tau-run/internal/base/document"
	"github.com/tau-run/tau-run/internal/base/problem"
	"github.com/tau-run/tau-run/pkg/contract"
	"github.com/tau-run/tau-run/pkg/runner"
)

// Terms is what every seat of a panel is given alike.
type Terms struct {
	Mode     string        `json:"mode"`
	Question string        `json:"question"`
	Timeout  time.Duration `json:"timeout_ns"`
	// Repo and Commit, if set, give each seat a worktree. With Checks, it changes it.
	Repo   string   `json:"repo,omitempty"`
	Commit string   `json:"commit,omitempty"`
	Checks []string `json:"checks,omitempty"`
	Pinned []string `json:"pinned,omitempty"`
}

// Compiled is a contract, and the JSON that it was read from.
type Compiled struct {
	*contract.Contract
	Text json.RawMessage
}

func (t Terms) node(h Handler, prompt, nonce string) (map[string]any, error) {
	writes := len(t.Checks) > 0
	switch {
	case h.asking.NeedsRepository && t.Repo == "":
		return nil, usage("use model:NAME, or pass --repo where the command has it", "%s is a %s, which needs a repository", h.Name, h.Executor)
	case writes && !h.writesFiles:
		return nil, usage("use colleague:MODEL or agent:PRESET", "%s cannot change a worktree", h.Name)
	}
	config := maps.Clone(h.Config)
	if writes {
		maps.Copy(config, h.asking.Writing)
	} else {
		maps.Copy(config, h.asking.Reading)
	}
	checks := []any{}
	for i, run := range t.Checks {
		checks = append(checks, map[string]any{
			"name":   fmt.Sprint("check-", i+1),
			"run":    run,
			"pinned": append([]string{}, t.Pinned...),
		})
	}
	node := map[string]any{
		"id":       h.nodeID(),
		"executor": h.Executor,
		"seat":     h.Seat,
		"config":   config,
		"mutates":  writes,
		"checks":   checks,
	}
	if nonce != "" {
		prompt += "\n\n" + fmt.Sprintf(contract.AnswerRequest, nonce)
		node["answer"] = contract.Answer{Nonce: nonce, PromptKey: h.asking.PromptKey}
	}
	config[h.asking.PromptKey] = prompt
	return node, nil
}

// Compile makes the single-node contract that puts a prompt to a handler. With a nonce, the run passes only on a reply that carries it.
func (t Terms) Compile(r *runner.Runner, h Handler, prompt, nonce string) (Compiled, error) {
	node, err := t.node(h, prompt, nonce)
	if err != nil {
		return Compiled{}, err
	}
	// The deadline ends a wait for a rate limit. It leaves time for the attempt and for each check.
	deadline := t.Timeout/4 + t.Timeout*time.Duration(1+len(t.Checks))
	whole := map[string]any{
		"dag_id":     t.Mode + "-" + h.slug(),
		"goal":       map[string]any{"summary": t.Question},
		"nodes":      []any{node},
		"limits":     map[string]any{"default_timeout_seconds": t.Timeout.Seconds(), "deadline": deadline.String()},
		"extensions": map[string]any{contract.AskedByHand: true, handlerKey: h.Name},
	}
	if t.Repo != "" {
		whole["target"] = map[string]any{"path": t.Repo, "ref": t.Commit}
	}
	return Load(r, t.Mode, h.Name, whole)
}

// Load reads a contract that no file holds. Its first mistake is reported as the subject's.
func Load(r *runner.Runner, name, subject string, whole map[string]any) (Compiled, error) {
	text, err := document.Encode(whole)
	if err != nil {
		return Compiled{}, err
	}
	options := r.ContractOptions()
	options.Source = new("")
	options.Loose = true
	c, found := contract.FromDocument(document.Parse(r.Home.Path(name+".json"), text), options)
	for _, mistake := range found {
		if mistake.Severity == document.SeverityError {
			return Compiled{}, problem.New(problem.Invalid, mistake.Code, mistake.Suggestion, "%s: %s", subject, mistake.Message)
		}
	}
	return Compiled{c, text}, nil
}
