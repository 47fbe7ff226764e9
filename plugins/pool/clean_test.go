package pool

import "testing"

func TestCleanDropsWholeLinesOutsideCode(t *testing.T) {
	const code = "````\n❯ ls\n```\n────────\n12 tokens\n````"
	const prose = "It costs 12 tokens, and ❯ is the prompt.\n* Loading...\n│ a │ b │\nNever bypass permissions on a server.\nUse prp-plan first.\n4096 tokens\n╭──╮\n│db│\n╰──╯\nconfig · /etc/app.conf"
	for screen, want := range map[string]string{
		"❯ [Asked by me] Is it\n  up?\n✻ Thinking… (3s)\n● Bash(ls)\n  ⎿  Running\nYes.\n────────\n❯\n  ⏵⏵ bypass permissions on (shift+tab)\n↓ 1.2k tokens\nprp-plan, prp-review": "Yes.",
		"╭────╮\n│ Codex │\n╰────╯\n⚠ MCP failed\n› Is it up?\n⠋ Working\n\x1b[1mYes.\x1b[0m\n› Ask anything\ngpt-5 high · ~/work":                                                 "Yes.",
		code + "\n❯": code, prose: prose, "Is it up?": "", "❯ Is it up?\n4096 tokens\n❯\n9000 tokens": "4096 tokens", "Is it up? Yes.": "Is it up? Yes.",
	} {
		if got := clean(screen, "Is it up?"); got != want {
			t.Errorf("%q: got %q, want %q", screen, got, want)
		}
	}
}
