package memory

import (
	"cmp"
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/tau-run/tau-run/internal/ask/panel"
	"github.com/tau-run/tau-run/internal/base/durable"
	"github.com/tau-run/tau-run/internal/base/environ"
	"github.com/tau-run/tau-run/internal/base/problem"
	"github.com/tau-run/tau-run/pkg/contract"
	"github.com/tau-run/tau-run/pkg/runner"
	"github.com/tau-run/tau-run/pkg/runner/engine"
	"github.com/tau-run/tau-run/pkg/runner/receipt"
)

// TurnCommand is the hidden command that takes a turn inside its run.
const TurnCommand = "chat-turn"

const (
	dagID        = "chat"
	turnName     = "turn.json"
	seatPatience = 5 * time.Minute
)

// Chat takes turns.
type Chat struct {
	Runner *runner.Runner
	// Seat words the answers, if it is set. Dir is the project that a request for work is about.
	Seat, Dir string
}

func (c Chat) getenv(name string) string { return environ.Get(c.Runner.Environ, name) }

func (c Chat) searcher() string {
	if c.Runner.Searcher == nil {
		return ""
	}
	return c.Runner.Searcher(c.Runner.Settings)
}

// Ask takes a turn. One that calls a model or a service is a run, so that it has a receipt.
func (c Chat) Ask(ctx context.Context, text string) (*Turn, error) {
	text = strings.TrimSpace(text)
	if text == "" || utf8.RuneCountInString(text) > mostQuestionRunes {
		return nil, problem.New(problem.Invalid, "usage", "tau-run chat --help", "ask a question, of at most %d characters", mostQuestionRunes)
	}
	if c.getenv(urlVariable) != "" {
		return c.askInRun(ctx, text)
	}
	t, err := recall(c.Runner.Store, text, c.searcher() != "")
	switch {
	case err != nil:
		return nil, err
	case t.Route == Research, t.Route == Answer && c.Seat != "":
		return c.askInRun(ctx, text)
	}
	return t, c.act(ctx, t)
}

// run runs a contract of one node, which no file holds.
func (c Chat) run(ctx context.Context, id, text string, node map[string]any) (*receipt.Receipt, error) {
	compiled, err := panel.Load(c.Runner, id, "the chat", map[string]any{
		"dag_id":     id,
		"goal":       map[string]any{"summary": text},
		"nodes":      []any{node},
		"limits":     map[string]any{"deadline": (2 * seatPatience).String()},
		"extensions": map[string]any{contract.AskedByHand: true},
	})
	if err != nil {
		return nil, err
	}
	return c.Runner.Run(ctx, compiled.Contract, runner.Start{NoResume: true})
}

func (c Chat) askInRun(ctx context.Context, text string) (*Turn, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	r, err := c.run(ctx, dagID, text, map[string]any{
		"id":         "turn",
		"command":    []string{self, TurnCommand},
		"env":        map[string]string{"TAU_HOME": string(c.Runner.Home), "TAU_CONFIG": c.Runner.Settings.Path},
		"context":    map[string]any{"seat": c.Seat, "dir": c.Dir},
		"idempotent": true,
	})
	if err != nil {
		return nil, err
	}
	i := slices.IndexFunc(r.Nodes[0].Evidence, func(item engine.Evidence) bool { return item.Name == turnName })
	if i < 0 {
		return nil, cmp.Or(ctx.Err(), error(problem.New(problem.Blocked, "no_answer", "tau-run logs "+r.RunID, "%s", r.Reason())))
	}
	stored, err := os.ReadFile(filepath.Join(r.RunDir, r.Nodes[0].Evidence[i].Path))
	if err != nil {
		return nil, err
	}
	t := &Turn{RunID: r.RunID}
	return t, json.Unmarshal(stored, t)
}

// TakeTurn is the work of a turn's node. It returns the turn's refusal, so that the run does not pass.
func TakeTurn(ctx context.Context, r *runner.Runner) error {
	c := Chat{Runner: r}
	var order struct {
		Goal    struct{ Summary string }
		Context struct{ Seat, Dir string }
	}
	text, err := os.ReadFile(c.getenv("TAU_INPUT"))
	if err := cmp.Or(err, json.Unmarshal(text, &order)); err != nil {
		return err
	}
	c.Seat = order.Context.Seat
	c.Dir = order.Context.Dir
	t := &Turn{Question: order.Goal.Summary, Entities: []string{}, Recalled: []Item{}}
	if url := c.getenv(urlVariable); url != "" {
		err = service{url, c.getenv("TAU_MEMORY_AUTH_TOKEN")}.recall(ctx, t)
	} else if t, err = recall(r.Store, t.Question, c.searcher() != ""); err != nil {
		return err
	}
	if err == nil {
		err = c.act(ctx, t)
	}
	if err != nil {
		t.Text = ""
		t.Refusal = problem.Of(err)
	}
	return cmp.Or(durable.WriteJSON(filepath.Join(c.getenv("TAU_ARTIFACT_DIR"), turnName), t), err)
}

// act does what a turn's route asks for beyond memory.
func (c Chat) act(ctx context.Context, t *Turn) error {
	switch {
	case t.Route == Answer && c.Seat != "":
		return c.word(ctx, t)
	case t.Route == Research:
		return c.search(ctx, t)
	case t.Route == Compliance:
		return c.handOff(ctx, t)
	}
	return nil
}
