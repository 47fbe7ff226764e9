package rounds

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/tau-run/tau-run/internal/base/digest"
	"github.com/tau-run/tau-run/pkg/executor"
)

type answer struct {
	Text   string     `json:"text"`
	SHA256 digest.Sum `json:"sha256"`
}

// essence is the same however a text is cased, spaced or punctuated.
func essence(text string) string {
	return strings.Join(strings.FieldsFunc(strings.ToLower(text), func(r rune) bool {
		return unicode.IsSpace(r) || strings.ContainsRune(".,;:!?？。*_`\"'", r)
	}), " ")
}

func essenceDigest(text string) string { return digest.Of([]byte(essence(text))).String() }

func (s *Session) last() *round {
	if len(s.state.Rounds) == 0 {
		return nil
	}
	return &s.state.Rounds[len(s.state.Rounds)-1]
}

func (s *Session) wasAsked(question string) bool {
	return slices.ContainsFunc(s.state.Rounds, func(r round) bool {
		return slices.ContainsFunc(r.Questions, func(earlier string) bool { return essence(earlier) == essence(question) })
	})
}

// pose notes the questions, and what is in the answer file already, which cannot be an answer to them.
func (s *Session) pose(r *round, questions []string) {
	encoded, _ := json.Marshal(questions)
	r.Questions = questions
	r.QuestionsSHA256 = digest.Of(encoded)
	if there, _, err := ReadText(s.policy.AnswerPath); err == nil {
		r.Stale = essenceDigest(there)
		r.StaleAt = s.answerWritten()
	}
}

func (s *Session) answerWritten() time.Time {
	info, err := os.Stat(s.policy.AnswerPath)
	if err != nil {
		return time.Time{}
	}
	return info.ModTime()
}

// isStale reports whether the answer file is as it was before the questions. The same words, written again, are an answer.
func (s *Session) isStale(r *round, text string) bool {
	isRewritten := !r.StaleAt.IsZero() && !s.answerWritten().Equal(r.StaleAt)
	return essenceDigest(text) == r.Stale && !isRewritten
}

func (s *Session) keepQuestions(status string) error {
	r := s.last()
	return s.keepJSON("clarification-request.json", map[string]any{
		"schema":           "tau.skill_clarification_request.v1",
		"status":           status,
		"round_number":     r.Number,
		"questions":        r.Questions,
		"questions_sha256": r.QuestionsSHA256,
		"answer_path":      s.policy.AnswerPath,
	})
}

func (s *Session) awaitAnswer() executor.Result {
	return s.stop(
		executor.Waiting,
		"clarification_answer_required",
		"write your answer to %s. It asks: %s",
		s.policy.AnswerPath,
		strings.Join(s.last().Questions, " "),
	)
}

// takeAnswer binds the answer file to the open questions, if there are any, or says why the next round must wait.
func (s *Session) takeAnswer() (*executor.Result, error) {
	r := s.last()
	if r == nil || r.Questions == nil {
		return nil, nil
	}
	if r.Given == nil || !s.state.Committed {
		r.Given = nil
		text, sha256, err := ReadText(s.policy.AnswerPath)
		switch {
		case errors.Is(err, fs.ErrNotExist) || err == nil && strings.TrimSpace(text) == "":
			return new(s.awaitAnswer()), s.keepQuestions("BLOCKED")
		case err != nil:
			return nil, executor.Errorf("clarification_answer_unreadable", "cannot read %s: %v", s.policy.AnswerPath, err)
		case s.isStale(r, text):
			return new(
				s.stop(
					executor.Blocked,
					"clarification_answer_stale",
					"%s holds an answer from before these questions: write your answer to them there. It asks: %s",
					s.policy.AnswerPath,
					strings.Join(r.Questions, " "),
				),
			), nil
		}
		r.Given = &answer{strings.TrimSpace(text), sha256}
	}
	return nil, s.keepQuestions("ANSWERED")
}
