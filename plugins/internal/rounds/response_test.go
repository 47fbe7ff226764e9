package rounds

import (
	"strings"
	"testing"
)

func FuzzResponse(f *testing.F) {
	const passes = `{"schema": "` + responseSchema + `", "action": "PASS"}`
	f.Add("```json\n" + passes + "\n```")
	f.Fuzz(func(t *testing.T, text string) {
		found, err := readResponse(text + "\n" + strings.Replace(passes, "PASS", "BLOCKED", 1))
		if err == nil && found.Action == "PASS" {
			t.Fatal("a reply that ends in BLOCKED passes")
		}
	})
}
