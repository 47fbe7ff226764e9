// Package rounds bounds a conversation in which a model may ask a person questions.
// It knows no transport. Its state is the node's checkpoint, which only the journal holds.
package rounds

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/tau-run/tau-run/internal/base/digest"
	"github.com/tau-run/tau-run/internal/base/document"
	"github.com/tau-run/tau-run/pkg/executor"
	"github.com/tau-run/tau-run/plugins/internal/chat"
)

// Policy is a tau.bounded_skill_round_policy.v1.
type Policy struct {
	Schema               string `json:"schema" is:"oneof=tau.bounded_skill_round_policy.v1"`
	MaxRounds            int    `json:"max_rounds" is:"min=1,max=100" doc:"Default 1."`
	ClarificationAllowed bool   `json:"clarification_allowed"`
	AnswerPath           string `json:"clarification_answer_path" doc:"Where a person writes the answer to the model's questions."`
}

// Turn is one prompt for a transport to deliver.
type Turn struct {
	Prompt string
	// Memo is what the transport last had remembered.
	Memo json.RawMessage
	// Meta is what the transport wants the round's receipt to say.
	Meta map[string]any

	session *Session
}

// Remember returns once the memo is durable. committed says that the prompt may have been delivered, and so can no longer change.
func (t *Turn) Remember(ctx context.Context, memo any, committed bool) (err error) {
	t.session.state.Committed = committed
	if t.session.state.Memo, err = json.Marshal(memo); err != nil {
		return err
	}
	return t.session.reporter.Checkpoint(ctx, t.session.encoded())
}

// Keep stores one of the round's files as evidence.
func (t *Turn) Keep(name string, data []byte) error {
	return executor.WriteArtifact(t.session.order, fileOf(len(t.session.state.Rounds)+1, name), data)
}

// Reply is a transport's answer. Memo replaces the remembered one in the same event as the round is recorded.
type Reply struct {
	Text string
	// Sent is the prompt as it was delivered.
	Sent   string
	Mocked bool
	Memo   any
}

// Transport gets the answer to a prompt. An error spends no round.
type Transport func(context.Context, *Turn) (Reply, error)

type state struct {
	InputSHA256 digest.Sum      `json:"input_sha256"`
	Rounds      []round         `json:"rounds,omitempty"`
	Memo        json.RawMessage `json:"memo,omitempty"`
	Committed   bool            `json:"committed,omitempty"`
}

// Session is one attempt's part in the conversation.
type Session struct {
	order    executor.Order
	reporter executor.Reporter
	policy   *Policy
	state    state
}

// Open reads the conversation so far. Another input starts another. Without a policy there is one plain answer.
func Open(order executor.Order, reporter executor.Reporter, policy *Policy, inputSHA256 digest.Sum) (*Session, error) {
	s := &Session{order: order, reporter: reporter, policy: policy}
	if order.Checkpoint != nil {
		if err := json.Unmarshal(order.Checkpoint, &s.state); err != nil {
			return nil, err
		}
	}
	if s.state.InputSHA256 != inputSHA256 {
		s.state = state{InputSHA256: inputSHA256}
	}
	if policy != nil && policy.ClarificationAllowed {
		if policy.AnswerPath == "" {
			return nil, executor.Errorf("invalid_config", "clarification_allowed needs a clarification_answer_path")
		}
		policy.AnswerPath = Anchor(order, policy.AnswerPath)
	}
	return s, nil
}

// Background is what the order adds to a request. Of earlier failures the model hears only those that judged its answer.
func Background(order executor.Order) string {
	if f := order.LastFailure; f != nil && f.Code != "check_failed" && f.Code != "missing_required_evidence" {
		order.LastFailure = nil
	}
	return chat.Background(order, 4<<10)
}

// Anchor starts a relative path at the contract's folder.
func Anchor(order executor.Order, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(order.Paths.Contract, path)
}

// ReadText reads a file that a person wrote, and gives the digest of its bytes.
func ReadText(path string) (text string, sha256 digest.Sum, err error) {
	raw, err := document.ReadFile(path)
	if err != nil {
		return "", digest.Sum{}, err
	}
	decoded, err := document.Text(raw)
	return string(decoded), digest.Of(raw), err
}

func (s *Session) encoded() []byte {
	text, _ := json.Marshal(s.state)
	return text
}

func fileOf(number int, name string) string { return fmt.Sprintf("round-%03d-%s", number, name) }

func (s *Session) keepJSON(name string, value any) error {
	text, err := json.MarshalIndent(value, "", "  ")
	return errors.Join(err, executor.WriteArtifact(s.order, name, append(text, '\n')))
}

// stop ends the attempt, and leaves the conversation to the next.
func (s *Session) stop(status, code, format string, args ...any) executor.Result {
	return executor.Result{Status: status, Code: code, Summary: fmt.Sprintf(format, args...), Checkpoint: s.encoded()}
}

func (s *Session) maxRounds() int { return cmp.Or(s.policy.MaxRounds, 1) }

func (s *Session) exhausted() executor.Result {
	return s.stop(
		executor.Blocked,
		"skill_round_budget_exhausted",
		"all %d rounds are spent with no PASS; only a person can raise max_rounds",
		s.maxRounds(),
	)
}

// Play makes at most one round.
func (s *Session) Play(ctx context.Context, request string, ask Transport) (executor.Result, error) {
	if s.policy != nil {
		if len(s.state.Rounds) >= s.maxRounds() {
			return s.exhausted(), nil
		}
		if held, err := s.takeAnswer(); held != nil || err != nil {
			return *cmp.Or(held, &executor.Result{}), err
		}
		request += s.briefing()
	}
	turn := &Turn{Prompt: request, Memo: s.state.Memo, Meta: map[string]any{}, session: s}
	reply, err := ask(ctx, turn)
	if err != nil {
		return executor.Result{}, errors.Join(err, s.keepJSON(fileOf(len(s.state.Rounds)+1, "transport.json"), turn.Meta))
	}
	s.state.Memo, _ = json.Marshal(reply.Memo)
	meta, _ := json.MarshalIndent(turn.Meta, "", "  ")
	response := []byte(reply.Text + "\n")
	if err := errors.Join(
		turn.Keep("request.md", []byte(reply.Sent)),
		turn.Keep("response.md", response),
		turn.Keep("response.meta.json", meta),
	); err != nil {
		return executor.Result{}, err
	}
	answerFile := fileOf(len(s.state.Rounds)+1, "response.md")
	result := executor.Result{Status: executor.Pass, Summary: reply.Text, Output: map[string]any{}}
	if s.policy != nil {
		result, err = s.record(reply.Text, round{
			RequestSHA256:  digest.Of([]byte(reply.Sent)),
			ResponseSHA256: digest.Of(response),
			MetaSHA256:     digest.Of(meta),
		})
	}
	result.Output["answer"] = strings.TrimSpace(reply.Text)
	result.Output["input_sha256"] = s.state.InputSHA256.String()
	result.Output["transport"] = turn.Meta
	result.Mocked = reply.Mocked
	result.ProviderLive = true
	result.Evidence = []executor.Evidence{{Kind: "answer", Path: answerFile}}
	return result, err
}
