package agent

import (
	"io"
	"strings"
	"testing"
)

func TestThePiecesOfAMessageAreKeptAsOneEvent(t *testing.T) {
	piece := func(text string) string { return `{"type":"message","role":"assistant","content":"` + text + "\"}\n" }
	joined := func(text string) string {
		return `{"content":"` + text + `","role":"assistant","type":"message"}` + "\n"
	}
	const other = `{"type": "tool_use"}` + "\n"
	for name, each := range map[string]struct{ printed, want string }{
		"one piece":    {piece("a") + other, piece("a") + other},
		"two messages": {piece("sk-1<") + piece("234") + other + piece("b") + piece("c"), joined("sk-1<234") + other + joined("bc")},
		"no events":    {"plain\n\nwords", "plain\n\nwords"},
		"no last end":  {piece("a") + strings.TrimSpace(piece("b")), joined("ab")},
	} {
		transcript, err := newTranscript(presets()["gemini"].Events, nil, io.Discard)
		if err != nil {
			t.Fatal(err)
		}
		_, _ = io.WriteString(transcript, each.printed)
		transcript.endLine()
		if got := string(transcript.raw.Bytes()); got != each.want {
			t.Errorf("%s: got %s, want %s", name, got, each.want)
		}
	}
}
