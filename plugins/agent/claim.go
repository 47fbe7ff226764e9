package agent

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/tau-run/tau-run/internal/base/lazy"
	"github.com/tau-run/tau-run/pkg/executor"
)

// overloadWait is for a provider that is busy or out of reach, which seldom lasts as long as a usage limit.
const overloadWait = 2 * time.Minute

const usageLimit = "usage_limit"

// The CLIs give these only in the words of an error.
var (
	limitWords = lazy.Regexp(
		`(?i)\b429\b|usage limit|rate.?limit|too many requests|hit your .{0,20}limit|exhausted your .{0,30}(quota|capacity)|RESOURCE_EXHAUSTED`,
	)
	overloadWords = lazy.Regexp(`(?i)\b(503|529)\b|overloaded|high demand|at capacity`)
	// Codex names a local time, with the date unless that is today.
	tryAgainAt = lazy.Regexp(`(?i)try again at (?:(\w{3} \d+)\w\w(, \d{4}) )?(\d+:\d\d [AP]M)`)
)

// terms is what a node adds to the reading of a CLI's events.
type terms struct {
	limitWait time.Duration
	// checksDecide is set if the runner will grade the files, whatever the agent says of them.
	checksDecide bool
}

// namedTime returns the end of the minute that an error names, or the zero time.
func namedTime(failure string, now time.Time) time.Time {
	match := tryAgainAt.FindStringSubmatch(failure)
	if match == nil {
		return time.Time{}
	}
	day := cmp.Or(match[1]+match[2], now.Format("Jan 2, 2006"))
	named, err := time.ParseInLocation("Jan 2, 2006 3:04 PM", day+" "+match[3], now.Location())
	if err != nil {
		return time.Time{}
	}
	return named.Add(time.Minute)
}

// wait says why and how long to leave the provider alone. That is 0 if the failure is not one that passes.
func (t *transcript) wait(limitWait time.Duration) (code string, wait time.Duration) {
	now := time.Now()
	lifts := cmp.Or(t.resetsAt, namedTime(t.failure, now))
	switch {
	case lifts.After(now):
		return usageLimit, lifts.Sub(now).Truncate(time.Second) + time.Second
	case !lifts.IsZero(), limitWords.MatchString(t.failure):
		return usageLimit, limitWait
	case overloadWords.MatchString(t.failure):
		return usageLimit, min(limitWait, overloadWait)
	case t.isOutage:
		return executor.ProviderUnavailable, min(limitWait, overloadWait)
	}
	return "", 0
}

// judge gives the claim. Exit 0 alone is no success.
func (t *transcript) judge(exit int, terms terms) executor.Result {
	answer := strings.TrimSpace(t.answer.String())
	result := executor.Result{
		Status:       executor.Pass,
		Summary:      answer,
		Usage:        new(t.used()),
		ProviderLive: t.usage.OutputTokens+t.interimSum.OutputTokens > 0,
		Output:       map[string]any{"answer": answer},
	}
	fail := func(code, format string, args ...any) {
		result.Status = executor.Fail
		result.Code = code
		result.Summary = fmt.Sprintf(format, args...)
	}
	stoppedByRefusal := t.refused != "" && (answer == "" || !t.done)
	switch code, wait := t.wait(terms.limitWait); {
	case t.failure != "" && wait > 0:
		fail(code, "%.500s", t.failure)
		result.RetryAfterSeconds = wait.Seconds()
	case t.failure != "":
		fail("agent_error", "%.500s", t.failure)
	case stoppedByRefusal && terms.checksDecide:
		result.Summary = fmt.Sprintf("it stopped when it was refused the use of %.200s", t.refused)
	case stoppedByRefusal:
		fail("permission_refused", "it was refused the use of %.200s", t.refused)
	case exit != 0:
		fail("command_failed", "exit status %d", exit)
	case t.overflowed:
		fail("agent_error", "an event or its answer is too large to read")
	case answer == "":
		fail("no_answer", "it exited 0 with no answer")
	case !t.done:
		fail("answer_cut_off", "its events stop before their end")
	}
	return result
}
