package memory

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tau-run/tau-run/internal/base/home"
	"github.com/tau-run/tau-run/internal/tau/lane"
	"github.com/tau-run/tau-run/pkg/runner/engine"
	"github.com/tau-run/tau-run/pkg/runner/store"
)

const mostRecalled = 5

// recall takes a turn as far as this machine's history can. canSearch says whether a question about something else has anywhere to go.
func recall(runs store.Store, text string, canSearch bool) (*Turn, error) {
	q := parse(text, time.Now())
	t := &Turn{Question: text, Intent: string(q.topic), Entities: q.entities(), Recalled: []Item{}, Route: Answer}
	facts, err := history(runs)
	if err != nil {
		return nil, err
	}
	facts = slices.DeleteFunc(facts, func(f fact) bool { return !q.isAbout(f) })
	telling := q.telling(runs.Home, facts)
	t.Recalled = append(t.Recalled, telling[:min(len(telling), mostRecalled)]...)
	isOpen := len(q.terms) == 0 && q.period == ""
	switch {
	case q.topic == work && len(q.terms) == 0:
		t.Route = Clarify
		t.Text = "What is to be changed? Say it as you would to a colleague."
	case q.topic == work:
		t.Route = Compliance
	case isOpen && !q.namesTopic:
		t.Route = Clarify
		t.Text = `What would you like to know? I can say what failed and why, what waits, what tests and reviewers showed, and what it cost.`
	case isOpen && q.points && len(telling) > 1:
		t.Route = Clarify
		t.Text = "Which run do you mean? The latest are:\n" + listed(t.Recalled)
	case len(facts) == 0 && !q.namesTopic && q.period == "" && canSearch:
		t.Route = Research
	case len(facts) == 0:
		t.Route = Deflect
		t.Text = "I remember no run like that."
	case len(telling) == 0:
		t.Recalled = question{topic: anything}.telling(runs.Home, facts[:min(len(facts), mostRecalled)])
		t.Text = fmt.Sprintf("Nothing about %s is in the %s. The latest:\n%s", q.topic, count(len(facts), "run"), listed(t.Recalled))
	default:
		t.Text = q.headline(facts, len(telling)) + "\n" + listed(t.Recalled)
	}
	return t, nil
}

func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}

// telling has an item for each run with something to say on the topic, the latest first, or the dearest.
func (q question) telling(h home.Home, facts []fact) (items []Item) {
	if q.topic == costs {
		facts = slices.Clone(facts)
		slices.SortStableFunc(facts, func(a, b fact) int { return cmp.Compare(b.Usage.Cost(), a.Usage.Cost()) })
	}
	advised := map[string]bool{}
	for _, f := range facts {
		says := q.topic.of(f)
		if q.topic == routes && !advised[f.DagID] {
			advised[f.DagID] = true
			says = strings.Join(lane.Advice(h, f.DagID), "; ")
		}
		if says != "" {
			items = append(items, Item{f.RunID, fmt.Sprintf("%.100q: %s", f.Subject, says)})
		}
	}
	return items
}

// of returns what a run has to say on the topic, or "".
func (t topic) of(f fact) string {
	outcome := strings.TrimSuffix(fmt.Sprintf("%s, %s", f.Status, cmp.Or(f.Reason, f.Tests)), ", ")
	onlyIf := func(statuses ...engine.Status) string {
		if slices.Contains(statuses, f.Status) {
			return outcome
		}
		return ""
	}
	switch t {
	case costs:
		return costOf(f)
	case failures:
		return onlyIf(engine.Blocked, engine.Cancelled)
	case waiting:
		return onlyIf(engine.Waiting, engine.Interrupted)
	case passes:
		return onlyIf(engine.Pass)
	case tests:
		return f.Tests
	case reviews:
		return strings.Join(f.Reviews, "; ")
	case comments:
		return strings.Join(f.Comments, "; ")
	case routes:
		return ""
	}
	return outcome
}

func costOf(f fact) string {
	tokens := f.Usage.InputTokens + f.Usage.OutputTokens
	switch {
	case f.Usage.CostUSD != nil:
		return fmt.Sprintf("$%.2f for %d tokens", f.Usage.Cost(), tokens)
	case tokens > 0 || f.UsedModel:
		return fmt.Sprintf("%d tokens, at a cost that is not known", tokens)
	}
	return ""
}

func (q question) headline(facts []fact, telling int) string {
	text := fmt.Sprintf("%d of %s:", telling, count(len(facts), "run"))
	if q.topic == costs {
		total := 0.0
		unknown := 0
		for _, f := range facts {
			total += f.Usage.Cost()
			if f.Usage.CostUSD == nil && costOf(f) != "" {
				unknown++
			}
		}
		text = fmt.Sprintf("The known cost of %s is $%.2f.", count(len(facts), "run"), total)
		if unknown > 0 {
			text += fmt.Sprintf(" That of %d of them is not known, and is not in it.", unknown)
		}
	}
	if telling > mostRecalled {
		text += fmt.Sprintf(" (%d are shown)", mostRecalled)
	}
	return text
}
