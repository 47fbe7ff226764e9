package patchtext

import (
	"strings"
	"testing"
	"unicode/utf8"
)

func FuzzSummarise(f *testing.F) {
	for _, name := range []string{"a.go", "package-lock.json", "Cargo.lock"} {
		f.Add("diff --git a/" + name + " b/" + name + "\n--- a/" + name + "\n+++ b/" + name + "\n@@ -1 +1 @@\n-version = 1\n+version\r= 2\n")
	}
	f.Fuzz(func(t *testing.T, patch string) {
		shown, _ := Summarise(strings.NewReader(patch))
		if !utf8.ValidString(shown) || strings.ContainsAny(strings.ReplaceAll(shown, "\r\n", ""), "\r\x00") {
			t.Fatalf("a reviewer would be shown %q", shown)
		}
	})
}
