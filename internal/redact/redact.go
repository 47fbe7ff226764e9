// Package redact removes tokens and local paths from text that leaves the machine.
package redact

import (
	"os"
	"regexp"
	"strings"

	"github.com/tau-run/tau-run/internal/secret"
)

// What stands where something was removed.
const (
	Token     = "<redacted-token>"
	LocalPath = "<redacted-local-path>"
)

const pathRest = "[^\\s\"'`<>()\\[\\],;]*"

var (
	secretKey = regexp.MustCompile(`(?i)^(api_?key|authorization|credentials?|password|secret|(\w+_)?token)$`)
	tokens    = regexp.MustCompile(`(?s:-----BEGIN [A-Z ]*PRIVATE KEY-----.*?(-----END [A-Z ]*PRIVATE KEY-----|\z))|` +
		`\b(gh[pousr]_\w{20,}|github_pat_\w{20,}|glpat-[\w-]{16,}|sk-[\w-]{16,}|(AKIA|ASIA)[0-9A-Z]{16}|AIza[\w-]{30,}|xox[abeprs]-[\w-]{10,}|hf_\w{20,}|` +
		`eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*)`)
	labelled = regexp.MustCompile(`(?i)(\bBearer\s+|\bAuthorization:\s*(?:Basic|token)\s+)[\w.~+/=-]{12,}|` +
		`((?:api_?key|password|passwd|secret|token)(?:=|["']\s*[:=]\s*["']|\s*[:=]\s*["']))[^\s"'&]{6,}|(://[^/\s:@]*:)[^/\s@]+(@)`)
	// A path starts a word, or a URL's path would count.
	localPath = regexp.MustCompile(`(^|[^\w./-]|file://)(?:(?:/home|/Users|/root|/tmp|/private|/var/folders|~)/|[A-Za-z]:\\Users\\)` + pathRest)
)

// Text removes well-known tokens, and paths under home folders, temporary folders and the given ones.
func Text(text string, folders ...string) string {
	text = labelled.ReplaceAllString(tokens.ReplaceAllString(text, Token), "${1}${2}${3}"+Token+"${4}")
	home, _ := os.UserHomeDir()
	for _, folder := range append(folders, home) {
		if strings.Count(folder, "/") > 1 && strings.Contains(text, folder) {
			text = regexp.MustCompile(regexp.QuoteMeta(folder)+pathRest).ReplaceAllString(text, LocalPath)
		}
	}
	return localPath.ReplaceAllString(text, "${1}"+LocalPath)
}

// Value redacts decoded JSON, in place.
func Value(v any) any {
	switch v := v.(type) {
	case string:
		return Text(v)
	case []any:
		for i := range v {
			v[i] = Value(v[i])
		}
	case map[string]any:
		for key := range v {
			if v[key] = Value(v[key]); secretKey.MatchString(key) {
				v[key] = "<redacted:" + key + ">"
			}
		}
	}
	return v
}

var (
	private  = regexp.MustCompile(`[/\\@=]|<redacted|` + regexp.QuoteMeta(secret.Mask) + `|\d+\.\d+\.\d+\.\d+|[0-9a-fA-F]{12}|\w{40}|\w\.[\w-]+\.[a-z]{2,}:?\d*\W*$`)
	operator = regexp.MustCompile(`[^\pL\pN._]+`)
)

// Query makes a web search of an error's text: its plain words, with no path, address, value or id.
func Query(text string) string {
	const mostWords, mostBytes = 50, 400
	var words []string
	length := 0
	for word := range strings.FieldsSeq(Text(text)) {
		if private.MatchString(word) || len(word) >= 20 && strings.ContainsAny(word, "0123456789") {
			continue
		}
		for part := range strings.FieldsSeq(operator.ReplaceAllString(word, " ")) {
			if length += len(part) + 1; len(words) < mostWords && length <= mostBytes {
				words = append(words, part)
			}
		}
	}
	return strings.Join(words, " ")
}
