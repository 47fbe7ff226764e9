package secret

import (
	"strings"

	"github.com/tau-run/tau-run/internal/base/lazy"
)

// setting matches a line of a .env, .npmrc, YAML or properties file.
var setting = lazy.Regexp(`(?m)^\s*(?:export\s+)?(?:\S*/:)?"?([\w.-]+)"?\s*[=:]\s*(?:"([^"\n]*)"|'([^'\n]*)'|(\S+))`)

// camelCase finds where a word starts in a name such as authToken.
var camelCase = lazy.Regexp(`([a-z])([A-Z])`)

// Settings returns the NAME=value pairs of a settings file, with names in the form that LooksSecret knows.
func Settings(text string) (pairs []string) {
	for _, match := range setting.FindAllStringSubmatch(text, -1) {
		pairs = append(pairs, asVariableName(match[1])+"="+match[2]+match[3]+match[4])
	}
	return pairs
}

func asVariableName(key string) string {
	return strings.NewReplacer(".", "_", "-", "_").Replace(camelCase.ReplaceAllString(key, "${1}_$2"))
}
