package memory

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tau-run/tau-run/internal/base/lazy"
)

// topic is what a question wants to know of the runs.
type topic string

const (
	anything topic = "history"
	costs    topic = "costs"
	failures topic = "failures"
	tests    topic = "tests"
	reviews  topic = "reviews"
	comments topic = "comments"
	routes   topic = "routes"
	waiting  topic = "what waits"
	passes   topic = "what passed"
	work     topic = "work to do"
)

// topicWords is in order of precedence. No model reads the question, so whole words have to tell.
var topicWords = []struct {
	topic topic
	words string
}{
	{costs, "cost costs costed spend spent pay paid price tokens money expensive"},
	{reviews, "review reviews reviewer reviewers reviewed"},
	{comments, "comment comments commented reject rejected"},
	{routes, "route routes"},
	{failures, "fail fails failed failing failure failures broke broken blocked wrong refused"},
	{tests, "test tests tested flaky prove proved"},
	{waiting, "wait waits waiting decide decision pending"},
	{passes, "pass passes passed succeed succeeded"},
	{anything, "run runs ran happen happened status history"},
}

const (
	workVerbs = "add build change convert create delete document fix implement make migrate move port refactor remove rename replace " +
		"rewrite split update upgrade write"
	courtesies = "please can could would will you"
	// pointers stand for something that only the asker knows.
	pointers    = "it that this they those"
	fillerWords = "a about all an and any anything are as at be been by did do does for from get go going had has have how i in is last latest many " +
		"me much my of on or our s said say says show so far still tell than the there to total us was we went were what when where which who why with"
)

func isAmong(word, list string) bool { return strings.Contains(" "+list+" ", " "+word+" ") }

// question is what has been made of a person's words.
type question struct {
	topic topic
	// namesTopic is set if a word showed that it is about runs, and points if one stands for something unnamed.
	namesTopic, points bool
	terms              []string
	// period is "" if there is none.
	period       string
	since, until time.Time
}

var (
	word   = lazy.Regexp(`[\pL\pN](?:[\pL\pN_./-]*[\pL\pN])?`)
	period = lazy.Regexp(
		`last night|tonight|overnight|yesterday|today|this morning|(?:this|last|past) (week|month)|(?:last|past) (\d{1,4}) (hour|day|week)s?`,
	)
)

func parse(text string, now time.Time) question {
	text = strings.ToLower(text)
	q := question{topic: anything, until: now.Add(time.Hour)}
	if match := period.FindStringSubmatch(text); match != nil {
		q.setPeriod(match, now)
		text = strings.Replace(text, match[0], " ", 1)
	}
	words := word.FindAllString(text, -1)
	if i := slices.IndexFunc(words, func(w string) bool { return !isAmong(w, courtesies) }); i >= 0 && isAmong(words[i], workVerbs) {
		q.topic = work
		words = words[i+1:]
	}
	for _, known := range topicWords {
		isKnown := func(w string) bool { return isAmong(w, known.words) }
		if q.topic != work && !q.namesTopic && slices.ContainsFunc(words, isKnown) {
			q.topic = known.topic
			q.namesTopic = true
		}
		words = slices.DeleteFunc(words, isKnown)
	}
	for _, w := range words {
		q.points = q.points || isAmong(w, pointers)
		if !isAmong(w, pointers+" "+fillerWords+" "+courtesies) {
			q.terms = append(q.terms, w)
		}
	}
	return q
}

func (q *question) setPeriod(match []string, now time.Time) {
	const day = 24 * time.Hour
	units := map[string]time.Duration{"hour": time.Hour, "day": day, "week": 7 * day, "month": 30 * day}
	at := func(days, hour int) time.Time {
		return time.Date(now.Year(), now.Month(), now.Day()+days, hour, 0, 0, 0, now.Location())
	}
	q.period = match[0]
	switch count, _ := strconv.Atoi(match[2]); {
	case match[1] != "":
		q.since = now.Add(-units[match[1]])
	case match[3] != "":
		q.since = now.Add(-time.Duration(count) * units[match[3]])
	case q.period == "yesterday":
		q.since = at(-1, 0)
		q.until = at(0, 0)
	case q.period == "today", q.period == "this morning":
		q.since = at(0, 0)
	case q.period == "tonight" && now.Hour() >= 17:
		q.since = at(0, 17)
	default:
		q.since = at(-1, 17)
		q.until = at(0, 12)
	}
}

// entities names the period with its times, as a night is a matter of opinion.
func (q question) entities() []string {
	entities := append([]string{}, q.terms...)
	if q.period != "" {
		const layout = "Jan 2 15:04"
		span := "since " + q.since.Format(layout)
		if q.until.Before(time.Now()) {
			span = q.since.Format(layout) + " to " + q.until.Format(layout)
		}
		entities = append(entities, fmt.Sprintf("%s (%s)", q.period, span))
	}
	return entities
}

func (q question) isAbout(f fact) bool {
	lacks := func(term string) bool { return !strings.Contains(f.Words, term) }
	return !f.Started.Before(q.since) && f.Started.Before(q.until) && !slices.ContainsFunc(q.terms, lacks)
}
