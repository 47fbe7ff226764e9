// Package shellword writes commands for a person to paste.
package shellword

import (
	"strings"

	"github.com/tau-run/tau-run/internal/base/lazy"
)

var plain = lazy.Regexp(`^[\w@%+=:,./-]+$`)

// Join quotes each word that a shell would otherwise read as more than text.
func Join(words ...string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = word
		if !plain.MatchString(word) {
			quoted[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	return strings.Join(quoted, " ")
}
