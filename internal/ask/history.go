package ask

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"github.com/tau-run/tau-run/internal/base/digest"
	"github.com/tau-run/tau-run/internal/base/document"
	"github.com/tau-run/tau-run/internal/base/durable"
	"github.com/tau-run/tau-run/internal/base/home"
	"github.com/tau-run/tau-run/internal/base/problem"
)

const mostTurns, topicLasts = 10, time.Hour

type turn struct {
	Q  string    `json:"q"`
	A  string    `json:"a"`
	At time.Time `json:"at"`
}

// history is the file of one caller's turns with one agent.
type history string

func historyOf(h home.Home, caller, agent string) history {
	return history(h.Path("ask-history", digest.Of(fmt.Appendf(nil, "%q%q", caller, agent)).Short(16)+".json"))
}

func (h history) read() (turns []turn, err error) {
	text, err := os.ReadFile(string(h))
	if errors.Is(err, os.ErrNotExist) {
		return nil, nil
	} else if err == nil && document.UnmarshalJSON(text, &turns) != nil {
		err = problem.New(problem.Broken, "history_damaged", "mend or remove it", "%s is not a list of turns", h)
	}
	return turns, err
}

// add starts afresh if the turn is no follow-up and the last one is old.
func (h history) add(t turn, followsUp bool) error {
	if err := os.MkdirAll(filepath.Dir(string(h)), 0o700); err != nil {
		return err
	}
	lock := flock.New(string(h) + ".lock")
	if err := lock.Lock(); err != nil {
		return err
	}
	defer lock.Close()
	turns, err := h.read()
	if err != nil {
		return err
	}
	if len(turns) > 0 && !followsUp && t.At.Sub(turns[len(turns)-1].At) > topicLasts {
		turns = nil
	}
	turns = append(turns, t)
	return durable.WriteJSON(string(h), turns[max(len(turns)-mostTurns, 0):])
}

func withHistory(turns []turn, question string) string {
	if len(turns) == 0 {
		return question
	}
	text := "Previous conversation:\n"
	for _, t := range turns {
		text += "Q: " + t.Q + "\nA: " + t.A + "\n"
	}
	return text + "\nCurrent question: " + question
}
