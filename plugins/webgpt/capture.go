package webgpt

import (
	"errors"
	"regexp"
	"strings"
	"time"
	"unicode"

	"github.com/tau-run/tau-run/internal/base/lazy"
	"github.com/tau-run/tau-run/pkg/executor"
	"github.com/tau-run/tau-run/plugins/internal/rounds"
)

const (
	// An answer counts once it has been finished and unchanged this long.
	stillFor = 1200 * time.Millisecond
	// commitPatience is how long a sent prompt may take to appear.
	commitPatience = time.Minute
	// decoration is what Markdown may put around the marker.
	decoration = " \t\n`*_\\>."
)

var (
	realSite     = lazy.Regexp(`^https://(chatgpt\.com|chat\.openai\.com)(/|$)`)
	closingFence = lazy.Regexp("\\n *(```+)")
)

// letters is what rendering leaves of a text.
func letters(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return r
		}
		return -1
	}, text)
}

// beforeMarker returns the text before a sentinel that ends it. Copied Markdown may have escaped the sentinel.
func beforeMarker(text, sentinel string) (string, bool) {
	var pattern strings.Builder
	for _, r := range sentinel {
		pattern.WriteString(`\\?` + regexp.QuoteMeta(string(r)))
	}
	found := regexp.MustCompile("(?:```\\w*\\n|[`*]*)"+pattern.String()).FindAllStringIndex(text, -1)
	if found == nil || strings.Trim(text[found[len(found)-1][1]:], decoration) != "" {
		return "", false
	}
	last := found[len(found)-1]
	// A fence just before the marker closes the answer's last block, unless another follows the marker.
	if strings.HasPrefix(text[last[0]:], "```") && !strings.Contains(text[last[1]:], "```") {
		last[0] += len("```")
	}
	answer := strings.TrimSpace(text[:last[0]])
	// A fence after the marker, with none just before it, closes the answer's own last block.
	if fence := closingFence.FindStringSubmatch(text[last[1]:]); fence != nil && !strings.HasPrefix(text[last[0]:], "```") {
		answer += "\n" + fence[1]
	}
	return answer, true
}

// follow notes that the prompt has arrived, and where.
func (x *exchange) follow(p page, v view) error {
	switch moved := !x.isRight(v.URL) && x.mayHaveMoved(); {
	case v.Prompt == "":
	case x.unrecorded && letters(v.Prompt) != letters(x.Sent):
		return executor.Errorf("webgpt_recovery_not_proven", "recovery_sentinel belongs to another prompt than this round's")
	case x.Stage == clicked || moved:
		x.unrecorded = false
		if moved {
			x.MovedTo = v.URL
		}
		x.progress("the prompt is sent")
		return x.reach(p, accepted)
	}
	return nil
}

// isElsewhere reports whether the tab has left the conversation. A new chat has no lasting URL to be known by, but it has the prompt.
func (x *exchange) isElsewhere(p page, v view) bool {
	switch {
	case hasAny(v.URL, p.selectors.LoginURLs):
		return false
	case !x.mayHaveMoved() || place(v.URL) == place(x.ExpectedURL):
		return !x.isRight(v.URL)
	}
	return v.Prompt == "" && !strings.Contains(letters(v.Answer), letters(x.Sentinel))
}

// isStillHere looks at the tab again.
func (x *exchange) isStillHere(p page) bool {
	v, err := call[view](p, "look", x.Sentinel)
	return err == nil && !x.isElsewhere(p, v)
}

// capture only reads.
func (x *exchange) capture(p page) (rounds.Reply, error) {
	var last view
	wasHere := time.Now()
	for start, changed := time.Now(), time.Now(); pause(p); {
		v, err := call[view](p, "look", x.Sentinel)
		if err != nil && time.Since(changed) < drawPatience {
			continue // The page may be loading its conversation.
		}
		if err != nil {
			return rounds.Reply{}, err
		}
		if x.isElsewhere(p, v) {
			if x.mayHaveMoved() && time.Since(wasHere) < drawPatience {
				continue // A new chat may get its URL before it shows the prompt.
			}
			return rounds.Reply{}, x.wrongTab(v.URL)
		}
		wasHere = time.Now()
		if err := x.follow(p, v); err != nil {
			return rounds.Reply{}, err
		}
		if v.Answer != last.Answer || v.Finished != last.Finished || v.Layout != last.Layout || v.Busy {
			changed = time.Now()
		}
		_, marked := beforeMarker(v.Answer, x.Sentinel)
		last = v
		switch quiet, wall := time.Since(changed), p.selectors.wall(v); {
		case marked && v.Finished && quiet >= stillFor && !x.unrecorded:
			return x.copy(p, v)
		case wall != nil && !marked && !v.Busy:
			return rounds.Reply{}, wall
		case quiet < drawPatience:
		case v.Layout == "":
			return rounds.Reply{}, layoutChanged("composer")
		case x.unrecorded:
			return rounds.Reply{}, executor.Errorf("webgpt_recovery_not_proven", "no prompt in the tab has the recovery_sentinel")
		case marked:
			return rounds.Reply{}, layoutChanged("Copy button")
		case x.Stage == clicked && (time.Since(start) > commitPatience || x.turn.Meta["recovered"] == true):
			return rounds.Reply{}, errors.New("the prompt does not show in the conversation")
		case x.Stage == accepted && v.Finished:
			return rounds.Reply{}, errors.New("the newest answer does not end with the marker")
		}
	}
	return rounds.Reply{}, p.Err()
}

func (x *exchange) copy(p page, v view) (rounds.Reply, error) {
	raw, err := call[string](p, "copy", "")
	text, marked := beforeMarker(raw, x.Sentinel)
	if err == nil && !marked && !x.isStillHere(p) {
		err = executor.Errorf(wrongURL, "the tab left the conversation as its answer was copied")
	}
	if err == nil {
		err = x.turn.Keep("response.raw.md", []byte(raw))
	}
	switch {
	case err != nil:
		return rounds.Reply{}, err
	case !marked:
		return rounds.Reply{}, layoutChanged("Copy button that gives the answer")
	case letters(text) == "" || strings.Contains(letters(text), letters(footer)):
		return rounds.Reply{}, errors.New("the newest answer is empty, or echoes the prompt")
	}
	meta := x.turn.Meta
	meta["proof_status"] = "response_proven"
	meta["url"] = place(v.URL)
	meta["layout"] = v.Layout
	meta["tab_was_created"] = false
	return rounds.Reply{
		Text:   text,
		Sent:   x.Sent,
		Mocked: !realSite.MatchString(place(v.URL)),
		Memo:   memo{MovedTo: x.MovedTo, Captured: append(x.Captured, x.Sentinel)},
	}, nil
}
