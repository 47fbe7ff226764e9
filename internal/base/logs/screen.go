package logs

import (
	"strings"

	"github.com/tau-run/tau-run/internal/base/lazy"
)

// escape matches a colour, in its first group, or any other control sequence or title.
var escape = lazy.Regexp("(\x1b\\[[0-9;]*m)|\x1b\\[[0-9;?]*[ -/]*[@-~]|\x1b\\][^\a\x1b\n]*(?:\a|\x1b\\\\)")

// OnScreen leaves of a progress line only its last state, and of escape codes only the colours.
func OnScreen(text string) string {
	var shown strings.Builder
	for line := range strings.Lines(text) {
		body := strings.TrimRight(line, "\r\n")
		body = body[strings.LastIndexByte(body, '\r')+1:]
		done := 0
		for _, at := range escape.FindAllStringSubmatchIndex(body, -1) {
			shown.WriteString(Printable(body[done:at[0]]))
			if at[2] >= 0 {
				shown.WriteString(body[at[2]:at[3]])
			}
			done = at[1]
		}
		shown.WriteString(Printable(body[done:]))
		if strings.HasSuffix(line, "\n") {
			shown.WriteByte('\n')
		}
	}
	return shown.String()
}

// Plain is OnScreen without the colours.
func Plain(text string) string { return WithoutColours(OnScreen(text)) }
