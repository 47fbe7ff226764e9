package panel

import "testing"

func TestAQuoteIsWholeSentences(t *testing.T) {
	for _, c := range []struct {
		quote, answer string
		isWhole       bool
	}{
		{"Ship it today.", "It is ready. Ship it today.", true},
		{"The tests are flaky", "My reasons:\n- The tests are flaky\n- It is late", true},
		{"We must not:\n- ship it today", "We must not:\n- ship it today\n- wait", true},
		{"Take no risks, e.g. ship it today.", "Take no risks, e.g. ship it today.", true},
		{"ship it today", "We must not ship it today.", false},
		{"Ship it today", "We must not:\n\n- Wait\n- Ship it today", false},
		{"Ship it today", "**Don't:**\n1. Ship it today", false},
		{"ship it today", "Take no risks, e.g. ship it today.", false},
	} {
		if got := isWholeSentences(c.quote, c.answer); got != c.isWhole {
			t.Errorf("%q of %q: got %v", c.quote, c.answer, got)
		}
	}
}
