package agent

import (
	"bytes"
	"cmp"
	"io"
	"regexp"
	"time"

	"github.com/tau-run/tau-run/internal/base/document"
	"github.com/tau-run/tau-run/pkg/executor"
)

const maxEventBytes, maxAnswerBytes = 32 << 20, 1 << 20

// transcript reads a CLI's events as they are written to it. Those that no rule knows are passed over.
type transcript struct {
	rules    []Rule
	patterns map[string]*regexp.Regexp
	reporter executor.Reporter

	log page
	// isShown is set if the rules make a log of the events. Otherwise it gets them as they are.
	isShown bool
	// changed is called when the session or the usage has. It may be nil.
	changed func()

	raw          rawEvents
	line, answer bytes.Buffer
	// usage is what the CLI has reported, and counted the part of that which earlier attempts have.
	usage, counted executor.Usage
	// interim has the usage of each message, which is all that is known of a CLI that is stopped before its totals.
	interim    map[string]executor.Usage
	interimSum executor.Usage
	// namedCost is set once the CLI has, even if that was 0.
	namedCost bool
	// spent is what the attempt used before this conversation.
	spent                     executor.Usage
	failure, refused, session string
	resetsAt                  time.Time
	done, overflowed          bool
	// isOutage is set if the failure is the provider's, or the network's.
	isOutage bool
}

func newTranscript(rules []Rule, reporter executor.Reporter, log io.Writer) (*transcript, error) {
	t := &transcript{
		rules:    rules,
		reporter: reporter,
		log:      page{Writer: log},
		patterns: map[string]*regexp.Regexp{},
		interim:  map[string]executor.Usage{},
	}
	for _, rule := range rules {
		t.isShown = t.isShown || rule.Show != nil
		for _, pattern := range rule.When {
			var err error
			if t.patterns[pattern], err = regexp.Compile("(?s)^(?:" + pattern + ")$"); err != nil {
				return nil, executor.Errorf("invalid_config", "the preset's events: %v", err)
			}
		}
	}
	return t, nil
}

func (t *transcript) Write(p []byte) (int, error) {
	if !t.isShown {
		_, _ = t.log.Write(p) // The log is capped, and never fails.
	}
	for piece := range bytes.Lines(p) {
		t.line.Write(piece)
		if t.line.Len() > maxEventBytes {
			t.overflowed = true
			t.raw.add(t.line.Bytes())
			t.line.Reset()
		} else if bytes.HasSuffix(piece, []byte("\n")) {
			t.endLine()
		}
	}
	return len(p), nil
}

func (t *transcript) endLine() {
	defer t.line.Reset()
	var whole event
	if document.UnmarshalJSON(t.line.Bytes(), &whole.value) != nil {
		if t.isShown {
			t.log.lines("", t.line.String(), mostShownLines)
		}
		t.raw.add(t.line.Bytes())
		return
	}
	piece := ""
	ends := false
	for _, rule := range t.rules {
		for _, e := range whole.each(rule.Each) {
			if !t.matches(rule, e) {
				continue
			}
			// An end vouches only for the answer as it then stood.
			ends = ends || rule.Done
			t.done = ends || t.done && !rule.ForgetAnswer && rule.Answer == "" && rule.MoreAnswer == ""
			t.apply(rule, e)
			if rule.Show != nil && len(rule.Show.Piece) == 1 {
				piece = rule.Show.Piece[0]
			}
		}
	}
	if piece == "" {
		t.raw.add(t.line.Bytes())
	} else {
		t.raw.addPiece(t.line.Bytes(), whole, piece)
	}
}

func (t *transcript) matches(rule Rule, e event) bool {
	for path, pattern := range rule.When {
		if !t.patterns[pattern].MatchString(e.text(path)) {
			return false
		}
	}
	return true
}

func (t *transcript) apply(rule Rule, e event) {
	if progress := e.text(rule.Progress...); progress != "" && t.reporter != nil {
		t.reporter.Progress(progress)
	}
	if rule.Show != nil {
		t.log.show(*rule.Show, e)
	}
	if rule.ForgetAnswer || rule.Answer != "" {
		t.answer.Reset()
	}
	t.answer.WriteString(e.text(rule.Answer) + e.text(rule.MoreAnswer))
	if t.answer.Len() > maxAnswerBytes {
		t.overflowed = true
		t.answer.Reset()
	}
	if rule.Error != nil {
		t.failure = cmp.Or(e.text(rule.Error...), "it reported an error")
		if t.isShown {
			t.log.lines("! ", t.failure, mostShownLines)
		}
	}
	t.isOutage = t.isOutage || rule.Outage
	if at := e.sum(rule.ResetsAt); at > 0 {
		t.resetsAt = time.Unix(int64(at), 0)
	}
	t.refused = cmp.Or(t.refused, e.text(rule.Refused...))
	t.namedCost = t.namedCost || e.text(rule.Cost) != ""
	if rule.Interim != "" {
		t.countInterim(e.text(rule.Interim), rule.usage(e))
	} else {
		t.count(rule, e)
	}
}

func (t *transcript) countInterim(message string, usage executor.Usage) {
	if usage == t.interim[message] {
		return
	}
	t.interimSum = plus(plus(t.interimSum, t.interim[message], -1), usage, 1)
	t.interim[message] = usage
	if t.changed != nil {
		t.changed()
	}
	if t.reporter != nil && !t.done {
		t.reporter.Usage(t.used())
	}
}

func (t *transcript) count(rule Rule, e event) {
	session := cmp.Or(e.text(rule.Session), t.session)
	usage := rule.usage(e)
	if usage == (executor.Usage{}) && session == t.session {
		return
	}
	t.session = session
	if rule.Totals && usage != (executor.Usage{}) {
		t.usage = executor.Usage{}
	}
	t.usage = plus(t.usage, usage, 1)
	if t.changed != nil {
		t.changed()
	}
	if usage != (executor.Usage{}) && t.reporter != nil && !t.done {
		t.reporter.Usage(t.used())
	}
}

// used is what this attempt has consumed. A total below the earlier one has started from nothing.
func (t *transcript) used() executor.Usage {
	used := plus(t.usage, t.spent, 1)
	hasTotals := t.usage != executor.Usage{}
	if !hasTotals && t.interimSum != (executor.Usage{}) {
		used = plus(used, t.interimSum, 1)
		used.CostFollows = true
		return used
	}
	// A limit that is met before the first token costs nothing.
	if t.namedCost && used == (executor.Usage{}) {
		used.CostUSD = new(0.0)
	}
	if t.usage.InputTokens < t.counted.InputTokens {
		return used
	}
	return plus(used, t.counted, -1)
}

// stalled records that the CLI was stopped in its sleep.
func (t *transcript) stalled(reason string) {
	t.isOutage = true
	t.failure = cmp.Or(reason, "it sleeps after an error")
}
