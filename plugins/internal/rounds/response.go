package rounds

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/tau-run/tau-run/internal/base/digest"
	"github.com/tau-run/tau-run/internal/base/document"
	"github.com/tau-run/tau-run/internal/base/lazy"
	"github.com/tau-run/tau-run/pkg/executor"
	"github.com/tau-run/tau-run/plugins/internal/chat"
)

const responseSchema, clarify = "tau.skill_round_response.v1", "CLARIFY"

// round is a tau.skill_round_receipt.v1, with what the next prompt needs.
type round struct {
	Schema              string     `json:"schema"`
	Number              int        `json:"round_number"`
	Action              string     `json:"action"`
	Summary             string     `json:"summary,omitempty"`
	Questions           []string   `json:"clarifying_questions,omitempty"`
	Fault               string     `json:"fault,omitempty"`
	GoalHash            any        `json:"goal_hash"`
	WorkOrderSHA256     any        `json:"work_order_sha256"`
	RequestSHA256       digest.Sum `json:"request_sha256"`
	ResponseSHA256      digest.Sum `json:"response_sha256"`
	PriorResponseSHA256 digest.Sum `json:"prior_response_sha256,omitzero"`
	MetaSHA256          digest.Sum `json:"meta_sha256"`
	QuestionsSHA256     digest.Sum `json:"clarification_question_sha256,omitzero"`
	// AnswerSHA256 is that of the answer which this round was given.
	AnswerSHA256 digest.Sum `json:"clarification_answer_sha256,omitzero"`
	// Stale is the text's digest in the answer file as these questions were asked.
	Stale string `json:"stale_answer_sha256,omitempty"`
	// StaleAt is when that file had last been written.
	StaleAt time.Time `json:"stale_answer_written,omitzero"`
	Given   *answer   `json:"answer,omitempty"`
}

type response struct {
	Schema, Action, Summary string
	Questions               []string `json:"clarifying_questions"`
	ArtifactPath            string   `json:"accepted_artifact_path"`
}

// objectStart keeps a long answer full of code from being decoded at every brace.
var objectStart = lazy.Regexp(`\{\s*"`)

var schemaMember = lazy.Regexp(`schema\W+` + regexp.QuoteMeta(responseSchema) + `["'”]`)

// readResponse finds the round's JSON, fenced or bare. An answer with two that disagree, or one that is broken, has none.
func readResponse(text string) (found response, err error) {
	err = errors.New("it has no " + responseSchema)
	done := 0
	unread := len(schemaMember.FindAllString(text, -1))
	for _, at := range objectStart.FindAllStringIndex(text, 10_000) {
		var raw json.RawMessage
		var said response
		if at[0] < done || json.NewDecoder(strings.NewReader(text[at[0]:])).Decode(&raw) != nil {
			continue
		}
		done = at[0] + len(raw)
		mistyped := json.Unmarshal(raw, &said)
		said.Action = strings.ToUpper(strings.TrimSpace(said.Action))
		if said.Schema == responseSchema {
			unread--
		}
		switch {
		case said.Schema != responseSchema || strings.Contains(said.Action, "|"): // The latter repeats the prompt's form.
		case mistyped != nil || document.Parse("response.json", raw).Diagnostics.HasErrors():
			return response{}, errors.New("its " + responseSchema + " has a repeated key, or a value of the wrong type")
		case err == nil && said.Action != found.Action:
			return response{}, fmt.Errorf("it says both %.20s and %.20s", found.Action, said.Action)
		default:
			found = said
			err = nil
		}
	}
	if unread > 0 {
		return response{}, errors.New("it has a " + responseSchema + " that is not valid JSON")
	}
	found.Questions = slices.DeleteFunc(found.Questions, func(q string) bool { return essence(q) == "" })
	return found, err
}

func (s *Session) briefing() (text string) {
	for _, r := range s.state.Rounds {
		said := strings.TrimSpace(
			fmt.Sprintf("Your action was %s. %s\n%s", cmp.Or(r.Action, "unreadable"), r.Summary, strings.Join(r.Questions, "\n")),
		)
		if r.Fault != "" {
			said += "\nIt was refused: " + r.Fault
		} else if r.Given != nil {
			said += "\n\nThe person answers:\n" + r.Given.Text
		}
		text += chat.Section(fmt.Sprint("Round ", r.Number), said)
	}
	actions := "PASS|REVISE|BLOCKED"
	number := len(s.state.Rounds) + 1
	if s.policy.ClarificationAllowed && number < s.maxRounds() {
		actions += "|" + clarify
	}
	return text + chat.Section(
		"How to reply",
		fmt.Sprintf("This is round %d of at most %d. After your answer, give one fenced JSON object of this form, "+
			"with one action. Never repeat a question.\n```json\n{\"schema\": %q, \"action\": %q, \"summary\": \"\", \"clarifying_questions\": []}\n```",
			number, s.maxRounds(), responseSchema, actions),
	)
}

// fault says why a response cannot be acted on.
func (s *Session) fault(said response, unreadable error) (code, reason string) {
	switch repeated := slices.IndexFunc(said.Questions, s.wasAsked); {
	case unreadable != nil:
		return "skill_round_response_contract_missing", unreadable.Error()
	case !slices.Contains([]string{executor.Pass, executor.Revise, executor.Blocked, clarify}, said.Action):
		return "skill_round_action_invalid", fmt.Sprintf("%.40q is not an action", said.Action)
	case said.Action != clarify:
	case !s.policy.ClarificationAllowed:
		return "clarification_not_allowed", "it asks questions, which the round policy does not allow"
	case len(said.Questions) == 0:
		return "clarification_questions_required", "it says CLARIFY, and asks nothing"
	case repeated >= 0:
		return "duplicate_clarification_question", fmt.Sprintf("it asks again: %.200s", said.Questions[repeated])
	}
	return "", ""
}

// record spends a round on a response, however unusable.
func (s *Session) record(text string, r round) (result executor.Result, err error) {
	said, unreadable := readResponse(text)
	code, reason := s.fault(said, unreadable)
	r.Schema = "tau.skill_round_receipt.v1"
	r.Number = len(s.state.Rounds) + 1
	r.Action = said.Action
	r.Summary = said.Summary
	r.Fault = reason
	r.GoalHash = s.order.Goal["goal_hash"]
	r.WorkOrderSHA256 = s.order.Context["work_order_sha256"]
	if last := s.last(); last != nil {
		r.PriorResponseSHA256 = last.ResponseSHA256
		if last.Given != nil {
			r.AnswerSHA256 = last.Given.SHA256
		}
	}
	if code == "" && said.Action == clarify {
		s.pose(&r, said.Questions)
	}
	s.state.Rounds = append(s.state.Rounds, r)
	s.state.Committed = false
	switch summary := cmp.Or(said.Summary, "it gave "+said.Action); {
	case code != "":
		result = s.stop(executor.Blocked, code, "round %d: %s", r.Number, reason)
	case said.Action == executor.Pass:
		result = s.stop(executor.Pass, "", "%s", summary) // The runner may yet refuse it.
	case said.Action != clarify:
		result = s.stop(said.Action, "skill_action_"+strings.ToLower(said.Action), "%s", summary)
	case r.Number >= s.maxRounds():
		result, err = s.exhausted(), s.keepQuestions("BLOCKED")
	default:
		result, err = s.awaitAnswer(), s.keepQuestions("BLOCKED")
	}
	result.Output = map[string]any{
		"action":                 said.Action,
		"summary":                said.Summary,
		"rounds":                 r.Number,
		"accepted_artifact_path": said.ArtifactPath,
	}
	return result, errors.Join(err, s.keepJSON(fileOf(r.Number, "receipt.json"), r),
		s.keepJSON("round-state.json", map[string]any{"schema": "tau.skill_round_state.v1", "rounds": s.state.Rounds}))
}
