package mcp

import (
	"cmp"
	"context"
	"path/filepath"
	"time"

	"github.com/tau-run/tau-run/internal/app"
	"github.com/tau-run/tau-run/internal/ask/panel"
	"github.com/tau-run/tau-run/internal/colleague/opinion"
	"github.com/tau-run/tau-run/plugins/colleague"
)

const answerPatience = 15 * time.Minute

// answerReply is an opinion, and no proof.
type answerReply struct {
	OK    bool   `json:"ok"`
	Text  string `json:"text" jsonschema:"the answer, or why there is none"`
	RunID string `json:"run_id"`
}

type reviewRequest struct {
	Repo  string `json:"repo,omitempty" jsonschema:"default the working directory"`
	Base  string `json:"base,omitempty" jsonschema:"the branch to compare HEAD with; default main"`
	Focus string `json:"focus,omitempty"`
}

func review(ctx context.Context, s *app.Service, in reviewRequest) (answerReply, error) {
	return consult(ctx, s, opinion.Request{Verb: colleague.Review, Task: in.Focus, Base: in.Base}, in.Repo)
}

type exploreRequest struct {
	Repo     string `json:"repo,omitempty" jsonschema:"default the working directory"`
	Question string `json:"question"`
}

func explore(ctx context.Context, s *app.Service, in exploreRequest) (answerReply, error) {
	return consult(ctx, s, opinion.Request{Verb: colleague.Explore, Task: in.Question}, in.Repo)
}

func consult(ctx context.Context, s *app.Service, request opinion.Request, repo string) (answerReply, error) {
	answer, err := s.Consult(ctx, request, cmp.Or(repo, "."))
	if err != nil {
		return answerReply{}, err
	}
	return answerReply{answer.OK, clip(answer.Text()), answer.ID}, nil
}

type askRequest struct {
	Whom     string `json:"whom" jsonschema:"a seat, executor:name, or an agent of the pool"`
	Question string `json:"question"`
}

func ask(ctx context.Context, s *app.Service, in askRequest) (answerReply, error) {
	answer, err := s.Ask(ctx, in.Whom, in.Question, answerPatience)
	return answerReply{answer.OK, clip(cmp.Or(answer.Answer, answer.FailureCode+": "+answer.Detail)), filepath.Base(answer.RunDir)}, err
}

type oneShotRequest struct {
	Handlers []string `json:"handlers" jsonschema:"seats, or executor:name"`
	Question string   `json:"question"`
}

func oneShot(ctx context.Context, s *app.Service, in oneShotRequest) (answerReply, error) {
	terms := panel.Terms{Mode: panel.OneShotMode, Question: in.Question, Timeout: answerPatience}
	held, err := s.HoldPanel(ctx, panel.Plan{Terms: terms, Handlers: in.Handlers}, func(string) {})
	if err != nil {
		return answerReply{}, err
	}
	reply := answerReply{OK: held.Receipt.OK, Text: held.Receipt.Reason(), RunID: held.Receipt.RunID}
	if held.Outcome != nil {
		reply.Text = clip(held.Outcome.Text)
	}
	return reply, nil
}
