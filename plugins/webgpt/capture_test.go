package webgpt

import (
	"strings"
	"testing"
)

func TestTheMarkerLeavesEveryFenceClosed(t *testing.T) {
	const marker = "<<<WEBGPT_DONE:1:a>>>"
	for text, want := range map[string]string{
		"```yaml\na: 1\nMARKER\n```":           "```yaml\na: 1\n```",
		"````md\n```\na\n```\nb\nMARKER\n````": "````md\n```\na\n```\nb\n````",
		"```yaml\na: 1\n```\nMARKER":           "```yaml\na: 1\n```",
		"```yaml\na: 1\n```\n```\nMARKER\n```": "```yaml\na: 1\n```",
		"Fine.\n\n```text\nMARKER\n```":        "Fine.",
		"Fine.\n\n`MARKER`":                    "Fine.",
	} {
		if got, _ := beforeMarker(strings.Replace(text, "MARKER", marker, 1), marker); got != want {
			t.Errorf("%q gives %q, want %q", text, got, want)
		}
	}
}
