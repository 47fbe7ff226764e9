package memory

import (
	"fmt"
	"testing"
	"time"
)

func TestWhatIsMadeOfAQuestion(t *testing.T) {
	morning := time.Date(2027, 1, 12, 8, 0, 0, 0, time.UTC)
	for text, want := range map[string]string{
		"Why did parser fail?":                 "failures [parser] Jan 1 00",
		"what did last night cost?":            "costs [] Jan 11 17",
		"Which tests failed yesterday?":        "failures [] Jan 11 00",
		"what did the reviewer say about a/b?": "reviews [a/b] Jan 1 00",
		"what ran in the past 3 days":          "history [] Jan 9 08",
		"Could you fix the failing parser?":    "work to do [parser] Jan 1 00",
		"did the fix pass?":                    "what passed [fix] Jan 1 00",
	} {
		q := parse(text, morning)
		if got := fmt.Sprint(q.topic, " ", q.terms, " ", q.since.Format("Jan 2 15")); got != want {
			t.Errorf("%q: got %s, want %s", text, got, want)
		}
	}
}
