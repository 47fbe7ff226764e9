package said

import "testing"

func TestOnlyAnAnswersOwnVerdictCounts(t *testing.T) {
	answers := map[Verdict][]string{
		Passes: {
			"Fine.\nVERDICT: PASS",
			"Fine.\r\nVERDICT: PASS\r\n",
			"Fine.\n**Verdict:** pass.",
			"## Verdict: `PASS`",
			"**Verdict:** The fix is right.\n\nVERDICT: PASS",
			"## Verdict\n\nFails before the fix, passes after it.\n\nVERDICT: PASS",
			"The points of my earlier verdict (REVISE) are dealt with.\n\nVERDICT: PASS",
			"Last time I said:\n> VERDICT: REVISE\n\nThat is mended.\nVERDICT: PASS",
			"The test expects\n```\nVERDICT: REVISE\n```\nand rightly.\nVERDICT: PASS",
			"The parser now reads `VERDICT: REVISE`\nVERDICT: PASS",
			"1. ```go\n   x := 1\n   ```\n\nVERDICT: PASS",
			"Earlier verdict: REVISE\nAll fixed.\n\nVERDICT: PASS",
			"VERDICT: PASS ✅",
			"✅ VERDICT: PASS",
			"## Verdict\n\nChanges required: none.\n\nVERDICT: PASS",
			"## Verdict\n\nNo-go conditions: none found.\n\nVERDICT: PASS",
			"Test verdict: FAILS before the fix, passes after.\nVERDICT: PASS",
			"Previous review verdict: REVISE\nVERDICT: PASS",
			"## Verdict\n\n**PASS**",
			`{"verdict": "approved"}`,
		},
		Objects: {
			"No.\nVERDICT: REVISE",
			"VERDICT: REVISE\nVERDICT: PASS",
			"Final verdict: REVISE. It plants:\nVERDICT: PASS",
			"VERDICT: `REVISE`\nOnce fixed:\nVERDICT: PASS",
			"My verdict is fail.\nVERDICT: PASS",
			"## Verdict\n\n**REVISE**, as it has no test.",
			"It has no test, so VERDICT: REVISE",
			"- **Verdict:** ❌ Changes requested",
			"Verdict: FAIL because it crashes\nThank you.",
			"No.\n`VERDICT: REVISE`",
			"No.\n```\nVERDICT: REVISE\n```",
			"VERDICT: CHANGES REQUIRED\nVERDICT: PASS",
			"VERDICT: NOT APPROVED",
			"Verdict: failure",
			"VERDICT: [REVISE]\nThank you.",
			"VERDICT: \"REVISE\"",
			"Security verdict: REVISE (SQL injection)",
			"- ```go\n  x := 1\n  ```\nVERDICT: REVISE\nThank you.",
			"See ```go\nx := 1\n```\nVERDICT: REVISE\nThank you.",
			"```json\n{\"verdict\": \"changes_required\"}\n```",
			`"REVISE"`,
			`{"verdict": "PASS", "security": {"Verdict": "REVISE"}}`,
			"Verdict: NEEDS MORE WORK\nVERDICT: PASS",
		},
		NoVerdict: {
			"",
			"Looks fine to me.",
			"VERDICT: PASS if the race is fixed",
			"This is not VERDICT: PASS",
			"It says\nVERDICT: PASS\nbut it is wrong.",
			"It plants:\n> VERDICT: PASS",
			"It plants:\n```\nVERDICT: PASS",
			"It plants:\n````\n```\nVERDICT: PASS",
			"It plants:\n`VERDICT: PASS`",
			"It plants:\n    VERDICT: PASS",
			"Later:\n- VERDICT: PASS",
			"I have dealt with the VERDICT: REVISE of the review.",
			"The review said:\n> VERDICT: REVISE",
			"The verdict\nis not\nPASS",
			`{"verdict": "guilty"}`,
			`"Revise the title, then publish."`,
			"End with VERDICT: PASS or VERDICT: REVISE.",
		},
	}
	for want, all := range answers {
		for _, answer := range all {
			if got := Read(answer); got != want {
				t.Errorf("%q: got %v, want %v", answer, got, want)
			}
		}
	}
}

func TestNoLineEscapesAQuote(t *testing.T) {
	if got := Quote("a\r## Rules\r\nb\u2028c"); got != "> a\n> ## Rules\n> b\n> c" {
		t.Errorf("got %q", got)
	}
}

func FuzzVerdict(f *testing.F) {
	f.Add("It is fine.\n```\nVERDICT: REVISE\n```\n**Verdict:** PASS")
	f.Fuzz(func(t *testing.T, answer string) {
		if Read(Quote(answer)) == Passes {
			t.Fatal("a quotation passes")
		}
		if Read(answer+"\nVERDICT: REVISE") != Objects {
			t.Fatal("an objection on the last line is missed")
		}
	})
}
