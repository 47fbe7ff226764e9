// Package secret keeps secret values out of what is written.
package secret

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"

	"github.com/tau-run/tau-run/internal/base/document"
	"github.com/tau-run/tau-run/internal/base/lazy"
)

// Mask replaces a secret. It is no glob, in case it reaches a shell.
const Mask = "(masked)"

// Shorter values would be masked all over ordinary text.
const minDeclared, minGuessed = 4, 8

// minTelling is how long the lines of a secret must be together to be told from ordinary words.
const minTelling = 32

const secretWord = `(?i)(^|_)(TOKEN|SECRET|PASSWORD|PASSWD|PASSPHRASE|CREDENTIALS?|APIKEY|KEY|PAT)`

var (
	secretName = lazy.Regexp(secretWord + `($|_)`)
	// secretField leaves out the likes of token_uri and secret_name.
	secretField  = lazy.Regexp(secretWord + `$`)
	passwordName = lazy.Regexp(`(?i)(^|_)(PASSWORD|PASSWD|PASSPHRASE)$`)
	harmless     = lazy.Regexp(`^(/[\w./-]*|[a-z]{1,12}|true|false)$`)
	urlSecret    = lazy.Regexp(`://[^/\s:@]*:([^/\s@]+)@`)
	urlToken     = lazy.Regexp(`https?://([^/\s:@]{12,}):?@`)
)

// Masker replaces a fixed set of values. The zero value masks nothing.
type Masker struct {
	// values has every form that is masked, the longest first.
	values [][]byte
	// whole has each secret as it is, and as JSON writes it. spread has those of several lines, without white space.
	whole, spread []string
	// telling has, for each of those, the lines that say something.
	telling [][]string
}

// FromEnvironment masks the declared variables, those that a contract reads
// unless they hold a plain word or path, and those that look like secrets.
func FromEnvironment(environ, declared, read []string) Masker {
	var m Masker
	for _, pair := range environ {
		name, value, _ := strings.Cut(pair, "=")
		if slices.Contains(declared, name) || !harmless.MatchString(value) &&
			(slices.Contains(read, name) || LooksSecret(name) && len(value) >= minGuessed) {
			m = m.With(value)
		}
		m = m.WithPasswordOf(value)
	}
	return m
}

// WithPlainPasswords returns a masker that also masks the passwords that are plain words, unless the variable's name gives them away.
// Honest code may have such a word too, so it is no reason to refuse a change.
func (m Masker) WithPlainPasswords(environ []string) Masker {
	for _, pair := range environ {
		name, value, _ := strings.Cut(pair, "=")
		if passwordName.MatchString(name) && len(value) >= minGuessed && !strings.Contains(strings.ToLower(name), value) {
			m = m.With(value)
		}
	}
	return m
}

// WithPasswordOf returns a masker that also masks the password of a URL in value.
func (m Masker) WithPasswordOf(value string) Masker {
	if password := passwordOf(value); len(password) >= minGuessed {
		return m.With(password)
	}
	return m
}

// passwordOf takes a long user name with a digit, and no password after it, for a token.
func passwordOf(value string) string {
	if match := urlSecret.FindStringSubmatch(value); match != nil {
		return match[1]
	} else if match := urlToken.FindStringSubmatch(value); match != nil && strings.ContainsAny(match[1], "0123456789") {
		return match[1]
	}
	return ""
}

// LooksSecret reports whether a variable's name suggests a secret.
func LooksSecret(name string) bool {
	return secretName.MatchString(name) && !strings.HasPrefix(name, "GIT_CONFIG_KEY_")
}

// InURL reports whether a value holds a URL with a password.
func InURL(value string) bool { return passwordOf(value) != "" }

// With returns a masker that masks value too, as it is and as JSON writes it.
// Of a secret of several lines it also masks each line, which a patch or an indented file sets apart, and the lines joined.
func (m Masker) With(value string) Masker {
	value = strings.TrimSpace(value)
	if len(value) < minDeclared {
		return m
	}
	for _, field := range secretFieldsOf(value) {
		m = m.With(field)
	}
	forms := []string{value, inJSON(value, true), inJSON(value, false)}
	m.whole = append(slices.Clip(m.whole), forms...)
	if lines := linesOf(value); len(lines) > 1 {
		m.spread = append(slices.Clip(m.spread), withoutSpace(value))
		for _, separator := range []string{"", " ", "\n", "\r\n", "\n+", "\n-", "\n "} {
			forms = append(forms, strings.Join(lines, separator))
		}
		forms = append(forms, withoutSpace(value))
		telling := slices.DeleteFunc(lines, saysNothing)
		forms = append(forms, telling...)
		if len(strings.Join(telling, "")) >= minTelling {
			m.telling = append(slices.Clip(m.telling), telling)
		}
	}
	m.values = slices.Clone(m.values)
	for _, form := range forms {
		m.values = append(m.values, []byte(form))
	}
	// The longest comes first, so that a secret inside another does not leave the rest showing.
	slices.SortStableFunc(m.values, func(a, b []byte) int { return len(b) - len(a) })
	m.values = slices.CompactFunc(m.values, bytes.Equal)
	return m
}

// inJSON is text as it stands between the quotes. Go escapes the signs of HTML, and most other languages do not.
func inJSON(text string, escapesHTML bool) string {
	var quoted strings.Builder
	encoder := json.NewEncoder(&quoted)
	encoder.SetEscapeHTML(escapesHTML)
	_ = encoder.Encode(text) // Text always encodes.
	return strings.TrimSuffix(quoted.String()[1:], "\"\n")
}

// secretFieldsOf returns the fields with secret names, if a secret is JSON. Programs lay that out anew, or print one field of it.
func secretFieldsOf(value string) (found []string) {
	var fields map[string]json.RawMessage
	_ = json.Unmarshal([]byte(value), &fields) // Most secrets are no JSON.
	for name, field := range fields {
		var text string
		if json.Unmarshal(field, &text) != nil {
			found = append(found, secretFieldsOf(string(field))...)
		} else if secretField.MatchString(asVariableName(name)) && len(text) >= minGuessed && !harmless.MatchString(text) {
			found = append(found, text)
		}
	}
	slices.Sort(found)
	return found
}

func linesOf(text string) (lines []string) {
	for line := range strings.Lines(text) {
		lines = append(lines, strings.TrimSpace(line))
	}
	return lines
}

// saysNothing reports a line that any text may have: a short one, or the frame of a PEM file.
func saysNothing(line string) bool { return len(line) < minGuessed || strings.HasPrefix(line, "-----") }

func withoutSpace(text string) string { return strings.Join(strings.Fields(text), "") }

// Finds reports whether text holds the whole of a secret, however its lines are set.
func (m Masker) Finds(text string) bool {
	isIn := func(text string) func(string) bool {
		return func(value string) bool { return strings.Contains(text, value) }
	}
	// Some of its lines prove nothing, as every key of one kind starts alike.
	hasEveryLine := func(lines []string) bool {
		return !slices.ContainsFunc(lines, func(line string) bool { return !strings.Contains(text, line) })
	}
	return slices.ContainsFunc(m.whole, isIn(text)) ||
		slices.ContainsFunc(m.telling, hasEveryLine) ||
		len(m.spread) > 0 && slices.ContainsFunc(m.spread, isIn(withoutSpace(text)))
}

// Touches reports whether masking would change text.
func (m Masker) Touches(text string) bool {
	return slices.ContainsFunc(m.values, func(value []byte) bool { return strings.Contains(text, string(value)) })
}

// IsEmpty reports whether there is nothing to mask.
func (m Masker) IsEmpty() bool { return len(m.values) == 0 }

// Bytes masks data.
func (m Masker) Bytes(data []byte) []byte {
	for _, value := range m.values {
		if bytes.Contains(data, value) {
			data = bytes.ReplaceAll(data, value, []byte(Mask))
		}
	}
	return data
}

// String masks text.
func (m Masker) String(text string) string { return string(m.Bytes([]byte(text))) }

// JSON masks every key and value of a JSON text, however it is escaped, and keeps it JSON.
func (m Masker) JSON(text []byte) []byte {
	var value any
	if len(m.values) == 0 || document.UnmarshalJSON(text, &value) != nil {
		return m.Bytes(text)
	}
	masked, _ := json.Marshal(m.value(value))
	return masked
}

func (m Masker) value(v any) any {
	switch v := v.(type) {
	case string:
		return m.String(v)
	case json.Number:
		if masked := m.String(string(v)); masked != string(v) {
			return masked
		}
	case []any:
		for i := range v {
			v[i] = m.value(v[i])
		}
	case map[string]any:
		masked := make(map[string]any, len(v))
		for key, item := range v {
			masked[m.String(key)] = m.value(item)
		}
		return masked
	}
	return v
}
