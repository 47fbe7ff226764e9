package webgpt

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tau-run/tau-run/internal/base/lazy"
	"github.com/tau-run/tau-run/pkg/executor"
	"github.com/tau-run/tau-run/plugins/internal/rounds"
)

const (
	footer   = "After all else, put this marker alone on the very last line, as plain text:"
	wrongURL = "webgpt_wrong_tab"
)

// How far a prompt has come. Past prepared it is never sent again.
const (
	prepared = "not_submitted"
	clicked  = "delivery_not_proven"
	accepted = "submitted_no_response_proof"
)

var sentinelForm = lazy.Regexp(`^<<<WEBGPT_DONE:[\w:-]+>>>$`)

// memo is the checkpoint's part that is about the tab.
type memo struct {
	Sentinel string `json:"sentinel,omitempty"`
	Stage    string `json:"stage,omitempty"`
	Sent     string `json:"sent,omitempty"`
	// MovedTo is the URL that a new chat got with its first prompt.
	MovedTo  string   `json:"moved_to,omitempty"`
	Captured []string `json:"captured,omitempty"`
}

// exchange is one prompt and its answer.
type exchange struct {
	Config
	memo
	turn     *rounds.Turn
	progress func(string)
	// unrecorded is set when only recovery_sentinel says that the prompt was sent.
	unrecorded bool
}

// recall decides between a new prompt and one that may be in the tab already.
func (x *exchange) recall() error {
	_ = json.Unmarshal(x.turn.Memo, &x.memo) // There is none at first.
	switch given := strings.TrimSpace(x.RecoverySentinel); {
	case given == "" || slices.Contains(x.Captured, given):
	case !sentinelForm.MatchString(given):
		return executor.Errorf("invalid_config", "recovery_sentinel must be the whole marker, from <<< to >>>")
	case x.Stage == "" || x.Stage == prepared:
		x.Sentinel = given
		x.Stage = clicked
		x.unrecorded = true
	case given != x.Sentinel:
		return executor.Errorf("webgpt_recovery_not_proven", "recovery_sentinel is not this round's, which is %s", x.Sentinel)
	}
	if x.Stage == "" {
		var random [4]byte
		_, _ = rand.Read(random[:])
		x.Sentinel = fmt.Sprintf("<<<WEBGPT_DONE:%s:%x>>>", time.Now().UTC().Format("20060102T150405Z"), random)
		x.Stage = prepared
	}
	if x.Stage == prepared || x.unrecorded {
		text := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(strings.TrimSpace(x.turn.Prompt))
		x.Sent = text + "\n\n" + footer + "\n" + x.Sentinel
	}
	x.turn.Meta["sentinel"] = x.Sentinel
	x.turn.Meta["recovered"] = x.Stage != prepared
	x.turn.Meta["proof_status"] = x.Stage
	if x.unrecorded {
		return nil
	}
	return x.turn.Keep("request.md", []byte(x.Sent))
}

func (x *exchange) reach(ctx context.Context, stage string) error {
	x.Stage = stage
	x.turn.Meta["proof_status"] = stage
	return x.turn.Remember(ctx, x.memo, stage != prepared)
}

func (x *exchange) isRight(address string) bool {
	return place(address) == place(x.ExpectedURL) || x.MovedTo != "" && place(address) == place(x.MovedTo)
}

// mayHaveMoved reports whether the prompt went to a new chat, which gets its URL only then.
func (x *exchange) mayHaveMoved() bool {
	return x.Stage != prepared && !x.unrecorded && !strings.Contains(place(x.ExpectedURL), "/c/")
}

func (x *exchange) wrongTab(address string) error {
	return executor.Errorf(wrongURL, "the tab shows %.200s, not %s", place(address), x.ExpectedURL)
}

func (x *exchange) run(p page) (rounds.Reply, error) {
	if x.Stage == prepared {
		if err := x.submit(p); err != nil {
			return rounds.Reply{}, err
		}
	}
	return x.capture(p)
}

// failure says what became of the prompt, by its code unless the cause has one.
func (x *exchange) failure(cause error) error {
	if errors.Is(cause, context.DeadlineExceeded) {
		cause = errors.New("the time ran out")
	}
	fate := map[string]executor.Error{
		prepared: {Code: "webgpt_not_submitted", Message: "Nothing was sent"},
		clicked: {
			Code:    "webgpt_delivery_unknown",
			Message: "The prompt may have been sent, so it is not sent again: look at the tab, send the round's request.md by hand if it is not there, and try again",
		},
		accepted: {
			Code:    "webgpt_response_not_captured",
			Message: "The prompt was sent: once the newest answer ends with " + x.Sentinel + ", trying again only reads it",
		},
	}[x.Stage]
	if x.unrecorded {
		fate.Message = "Nothing was sent"
	}
	if named, ok := errors.AsType[*executor.Error](cause); ok {
		fate.Code = named.Code
	}
	reason, _, _ := strings.Cut(cause.Error(), "\n")
	return executor.Errorf(fate.Code, "%s. %s", reason, fate.Message)
}

func layoutChanged(what string) error {
	return executor.Errorf("webgpt_layout_changed", "the page has no %s that the selectors know: see tau-run webgpt selectors", what)
}
