// Package model asks a model one question.
package model

import (
	"context"
	"fmt"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/tau-run/tau-run/internal/base/digest"
	"github.com/tau-run/tau-run/internal/base/document"
	"github.com/tau-run/tau-run/internal/base/said"
	"github.com/tau-run/tau-run/pkg/executor"
	"github.com/tau-run/tau-run/plugins/internal/chat"
	"github.com/tau-run/tau-run/plugins/internal/rounds"
)

const answerName = "answer.md"

// Config is a model node's config.
type Config struct {
	chat.Server
	Prompt      string         `json:"prompt" is:"required"`
	System      string         `json:"system"`
	Schema      map[string]any `json:"schema" doc:"A JSON Schema that the answer must fit."`
	Verdict     *bool          `json:"verdict" doc:"The answer must end in VERDICT: PASS or REVISE. Default true for a reviewer. With false, an objection is only text."`
	RoundPolicy *rounds.Policy `json:"round_policy" doc:"Lets the model ask a person questions, for a bounded number of rounds."`
}

// Executor is the model executor.
type Executor struct{ Version string }

// Describe implements executor.Executor.
func (e Executor) Describe(context.Context) (executor.Description, error) {
	return executor.Description{
		Name:         "model",
		Version:      e.Version,
		ConfigSchema: chat.ConfigSchema[Config](),
		Model:        true,
		RunsNothing:  true,
		SeatKeys:     chat.SeatKeys,
	}, nil
}

// Probe implements executor.Executor.
func (Executor) Probe(ctx context.Context, config executor.Config) (executor.Health, error) {
	return chat.Probe(ctx, config)
}

// Execute implements executor.Executor.
func (Executor) Execute(ctx context.Context, order executor.Order, reporter executor.Reporter) (executor.Result, error) {
	var config Config
	if err := chat.Decode(order.Config, &config); err != nil {
		return executor.Result{}, err
	}
	client := chat.New(config.Server, reporter)
	converse := ask
	if config.RoundPolicy != nil {
		converse = askInRounds
	}
	result, err := converse(ctx, order, config, client, reporter)
	if claim, waits := chat.AsWait(order, err); waits {
		return claim, nil
	}
	return result, err
}

func compile(schema map[string]any) (*jsonschema.Schema, error) {
	if schema == nil {
		return nil, nil
	}
	compiled, err := document.CompileSchema(schema)
	if err != nil {
		return nil, executor.Errorf("invalid_config", "config.schema is not a JSON Schema: %v", err)
	}
	return compiled, nil
}

func ask(ctx context.Context, order executor.Order, config Config, client *chat.Client, reporter executor.Reporter) (executor.Result, error) {
	schema, err := compile(config.Schema)
	if err == nil {
		err = client.Connect(ctx)
	}
	if err != nil {
		return executor.Result{}, err
	}
	prompt := config.Prompt + chat.Background(order, client.Room()/8)
	review := chat.NewReview(order, config.Verdict, config.Schema)
	review.ShowOnlyToReviewers()
	change, err := review.Prompt((client.Room() - len(prompt) - len(config.System)) * 3 / 4)
	if err != nil {
		return executor.Result{}, err
	}
	talk := config.conversation(prompt + change)
	for {
		reply, err := client.Ask(ctx, talk)
		if err != nil {
			return executor.Result{}, err
		}
		fmt.Fprintln(reporter.Stdout(), reply.Content)
		answer, code, problem := judge(reply, schema)
		switch {
		case problem == "":
			result := executor.Result{
				Status:       executor.Pass,
				Summary:      reply.Content,
				ProviderLive: true,
				Output:       map[string]any{"answer": answer, "stats": client.Stats},
				Evidence:     []executor.Evidence{{Kind: "answer", Path: answerName}},
			}
			review.Judge(&result, answerName)
			return result, executor.WriteArtifact(order, answerName, []byte(reply.Content+"\n"))
		case client.Stats.Turns > 1 || reply.Cut:
			return executor.Result{Status: executor.Blocked, Code: code, Summary: problem, ProviderLive: true}, nil
		}
		talk.Rounds = [][]chat.Message{{{Role: "assistant", Content: reply.Content}, {Role: "user", Content: problem + ". Answer again."}}}
	}
}

func (c Config) conversation(prompt string) *chat.Conversation {
	talk := &chat.Conversation{Schema: c.Schema}
	if c.System != "" {
		talk.Opening = []chat.Message{{Role: "system", Content: c.System}}
	}
	talk.Opening = append(talk.Opening, chat.Message{Role: "user", Content: prompt})
	return talk
}

func askInRounds(ctx context.Context, order executor.Order, config Config, client *chat.Client, reporter executor.Reporter) (executor.Result, error) {
	if config.Schema != nil {
		return executor.Result{}, executor.Errorf("invalid_config", "a round's reply has a form of its own: give schema or round_policy, not both")
	}
	session, err := rounds.Open(order, reporter, config.RoundPolicy, digest.Of([]byte(config.Prompt)))
	if err != nil {
		return executor.Result{}, err
	}
	return session.Play(ctx, config.Prompt+rounds.Background(order), func(ctx context.Context, turn *rounds.Turn) (rounds.Reply, error) {
		if err := client.Connect(ctx); err != nil {
			return rounds.Reply{}, err
		}
		reply, err := client.Ask(ctx, config.conversation(turn.Prompt))
		turn.Meta["stats"] = client.Stats
		if reply.Cut {
			reply.Content = "The answer reached max_tokens before its end."
		}
		return rounds.Reply{Text: reply.Content, Sent: turn.Prompt}, err
	})
}

func judge(reply chat.Reply, schema *jsonschema.Schema) (answer any, code, problem string) {
	switch {
	case reply.Cut:
		return nil, "answer_cut_off", "the answer reached max_tokens before its end"
	case reply.Content == "":
		return nil, "no_answer", "the answer is empty"
	case schema == nil:
		return reply.Content, "", ""
	}
	err := document.UnmarshalJSON([]byte(said.Unfence(reply.Content)), &answer)
	if err == nil {
		err = schema.Validate(answer)
	}
	if err != nil {
		return nil, "answer_invalid", fmt.Sprintf("the answer is not JSON that fits the schema: %v", err)
	}
	return answer, "", ""
}
