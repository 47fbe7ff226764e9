// Package ask puts one question to one agent, and remembers the conversation.
package ask

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/tau-run/tau-run/internal/ask/panel"
	"github.com/tau-run/tau-run/internal/base/problem"
	"github.com/tau-run/tau-run/internal/base/secret"
	"github.com/tau-run/tau-run/pkg/executor"
	"github.com/tau-run/tau-run/pkg/runner"
	"github.com/tau-run/tau-run/plugins/pool"
)

// grace lets the pool report its own timeout.
const grace = 10 * time.Second

// Question is what `ask` was given.
type Question struct {
	Runner   *runner.Runner
	Continue bool
	Timeout  time.Duration
	// Note hears how the words were understood.
	Note func(string)

	// Agent and Contract are set by Prepare.
	Agent    string
	Contract panel.Compiled

	text    string
	handler panel.Handler
	history history
}

// Answer is what came back.
type Answer struct {
	OK          bool   `json:"ok"`
	Agent       string `json:"agent"`
	Answer      string `json:"answer,omitempty"`
	FailureCode string `json:"failure_code,omitempty"`
	Detail      string `json:"detail,omitempty"`
	RunDir      string `json:"run_dir"`
}

func refused(err error) error {
	failure, named := errors.AsType[*executor.Error](err)
	if !named {
		return err
	}
	exit := problem.Invalid
	if failure.Code == "agent_offline" {
		exit = problem.NotReady
	}
	return problem.New(exit, failure.Code, `tau-run ask AGENT "question"`, "%s", failure.Message)
}

// route finds the pool's agent. A lone argument is all question.
func (q *Question) route(ctx context.Context, config pool.Config, words []string) (err error) {
	agents, unlisted := config.Agents(ctx)
	if unlisted != nil {
		q.Note("the pool's listing is unreachable: " + unlisted.Error())
	}
	if len(words) == 1 && q.Agent == "" && slices.ContainsFunc(agents, func(a pool.Agent) bool { return a.ID == words[0] }) {
		return problem.New(problem.Invalid, "usage", `tau-run ask AGENT "question"`, "%s is an agent, and there is no question", words[0])
	} else if len(words) > 1 && unlisted != nil {
		q.Agent = words[0]
	} else if len(words) > 1 {
		if q.Agent, err = pool.Match(agents, words[0]); err != nil {
			return err
		}
	}
	if q.Agent == "" {
		q.text = strings.Join(words, " ")
		q.Agent = config.Choose(agents, q.text)
		q.Note("no agent is named, so " + q.Agent + " is asked")
	} else if q.Agent != words[0] {
		q.Note(fmt.Sprintf("Matched '%s' → %s", words[0], q.Agent))
	}
	q.handler = panel.NewHandler(q.Runner, q.Agent, "pool", q.Agent)
	return config.Refuse(agents, q.Agent)
}

// Prepare works out who is asked what. A seat or executor:name comes before the pool's agents.
func (q *Question) Prepare(ctx context.Context, words []string) error {
	settings := q.Runner.Settings
	config, err := pool.ReadConfig(settings.Resolve("pool", "").Config)
	if err != nil {
		return refused(err)
	}
	q.text = strings.Join(words[1:], " ")
	h, err := panel.ParseHandler(q.Runner, words[0])
	if _, installed := q.Runner.Plugins()[h.Executor]; err == nil && installed && !strings.ContainsAny(words[0], " \n") {
		q.handler = h
		q.Agent = strings.TrimPrefix(h.Name, "pool:")
		if h.Executor == "pool" && h.Seat == "" {
			agents, _ := config.Agents(ctx) // Without a listing it is still tried.
			err = config.Refuse(agents, q.Agent)
		}
	} else {
		err = q.route(ctx, config, words)
	}
	if err != nil {
		return refused(err)
	}
	if strings.TrimSpace(q.text) == "" || q.Timeout <= 0 {
		return problem.New(problem.Invalid, "usage", "tau-run ask --help", "give a question, and a --timeout above 0")
	}
	terms := panel.Terms{Mode: "ask", Question: q.text, Timeout: q.Timeout}
	if q.handler.Executor == "pool" {
		q.handler.Config["mode"], q.handler.Config["timeout_sec"] = pool.Sync, int(math.Ceil(q.Timeout.Seconds()))
		terms.Timeout += grace
	}
	q.history = historyOf(q.Runner.Home, config.Caller, q.Agent)
	turns, err := q.history.read()
	if err != nil {
		return err
	}
	if !q.Continue {
		turns = nil
	} else if len(turns) == 0 {
		q.Note("No prior conversation with " + q.Agent + " found, so this goes as a new question")
	}
	q.Contract, err = terms.Compile(q.Runner, q.handler, withHistory(turns, q.text), "")
	return err
}

// Ask runs the contract. Only an answered question enters the history.
func (q *Question) Ask(ctx context.Context) (Answer, error) {
	l, err := panel.Run(ctx, q.Runner, q.handler, q.Contract, runner.Start{})
	if err = cmp.Or(ctx.Err(), err); err != nil {
		return Answer{}, err
	}
	a := Answer{OK: strings.TrimSpace(l.Answer) != "", Agent: q.Agent, Answer: l.Answer, RunDir: l.RunDir}
	if !a.OK {
		a.FailureCode = string(cmp.Or(l.FailureCode, "no_answer"))
		a.Detail = l.Detail
		return a, nil
	}
	asked := secret.FromEnvironment(os.Environ(), nil, q.Runner.Settings.EnvNames).String(q.text)
	if err := q.history.add(turn{asked, a.Answer, time.Now().UTC()}, q.Continue); err != nil {
		q.Note("this turn is not in the history: " + err.Error())
	}
	return a, nil
}
