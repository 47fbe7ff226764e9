// Package redact removes tokens and local paths from text that leaves the machine.
package redact

import (
	"os"
	"regexp"
	"strings"

	"github.com/tau-run/tau-run/internal/base/lazy"
	"github.com/tau-run/tau-run/internal/base/secret"
)

// What stands where something was removed.
const (
	Token     = "<redacted-token>"
	LocalPath = "<redacted-local-path>"
)

const pathRest = "[^\\s\"'`<>()\\[\\],;]*"

// method is what stands before the path of a web request.
const method = "(?:GET|HEAD|POST|PUT|PATCH|DELETE|OPTIONS) +[`\"']?"

var (
	request   = lazy.Regexp("^" + method + "/")
	secretKey = lazy.Regexp(`(?i)^(api_?key|authorization|credentials?|password|secret|(\w+_)?token)$`)
	tokens    = lazy.Regexp(`(?s:-----BEGIN [A-Z ]*PRIVATE KEY-----.*?(-----END [A-Z ]*PRIVATE KEY-----|\z))|` +
		`\b(gh[pousr]_\w{20,}|github_pat_\w{20,}|glpat-[\w-]{16,}|sk-[\w-]{16,}|(AKIA|ASIA)[0-9A-Z]{16}|AIza[\w-]{30,}|xox[abeprs]-[\w-]{10,}|hf_\w{20,}|` +
		`eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*)`)
	labelled = lazy.Regexp(`(?i)(\bBearer\s+|\bAuthorization:\s*(?:Basic|token)\s+)[\w.~+/=-]{12,}|` +
		`((?:api_?key|password|passwd|secret|token)(?:=|["']\s*[:=]\s*["']|\s*[:=]\s*["']))[^\s"'&]{6,}|(://[^/\s:@]*:)[^/\s@]+(@)`)
	// A path starts a word, or a URL's path would count.
	localPath = lazy.Regexp(
		`(\b` + method + `|^|[^\w./-]|file://|\B-[A-Za-z])(?:(?:/(?:home|Users|root|tmp|private|var|mnt|media|srv|opt|Volumes)|~)/|[A-Za-z]:\\Users\\)` + pathRest,
	)
)

// Text removes well-known tokens, and paths under home, temporary and data folders and the given ones. A request's path, as in "GET /media/list", stays.
func Text(text string, folders ...string) string {
	text = labelled.ReplaceAllString(tokens.ReplaceAllString(text, Token), "${1}${2}${3}"+Token+"${4}")
	home, _ := os.UserHomeDir()
	for _, folder := range append(folders, home) {
		if strings.Count(folder, "/") > 1 && strings.Contains(text, folder) {
			text = regexp.MustCompile(regexp.QuoteMeta(folder)+pathRest).ReplaceAllString(text, LocalPath)
		}
	}
	return localPath.ReplaceAllStringFunc(text, func(found string) string {
		if request.MatchString(found) {
			return found
		}
		return localPath.ReplaceAllString(found, "${1}"+LocalPath)
	})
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
			v[key] = Value(v[key])
			if secretKey.MatchString(key) {
				v[key] = "<redacted:" + key + ">"
			}
		}
	}
	return v
}

var (
	// notPlain is a path, an address, a dotted name, an assignment, an id, or what has been removed already.
	notPlain = lazy.Regexp(
		`[/\\@=]|<redacted|` + regexp.QuoteMeta(secret.Mask) + `|\w[.:]+\w|\w{32}|\pL.*\d.*\pL|\d.*\pL.*\d|\pL{3}.*\d{3}|\d{6}|(?i:[a-f]{12})`,
	)
	// precedesSecret is a word after which anything may be one.
	precedesSecret = lazy.Regexp(
		`(?i)^\W*([\w-]*(pass(word|wd|phrase)?|pwd|secret|token|key|credentials?|bearer|basic|user(name)?)|-[pu])\W*$`,
	)
	notInWord = lazy.Regexp(`[^\pL\pN_]+`)
)

// Query makes a web search of an error's text, from its plain words alone.
func Query(text string) string {
	const mostWords, mostBytes = 50, 400
	var words []string
	length := 0
	afterLabel := false
	for word := range strings.FieldsSeq(Text(text)) {
		parts := strings.Fields(notInWord.ReplaceAllString(word, " "))
		if len(parts) == 0 || afterLabel && (word == "is" || word == "was") {
			continue
		}
		dropped := afterLabel || notPlain.MatchString(word)
		afterLabel = precedesSecret.MatchString(word)
		for i := 0; i < len(parts) && !dropped; i++ {
			length += len(parts[i]) + 1
			if len(words) < mostWords && length <= mostBytes {
				words = append(words, parts[i])
			}
		}
	}
	return strings.Join(words, " ")
}
