package contract

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
	"golang.org/x/text/unicode/norm"

	"github.com/tau-run/tau-run/internal/base/document"
)

// Patterns is a list of doublestar globs over slash-separated relative paths.
type Patterns []string

// Match reports whether a pattern matches the path, is the path, or is a folder above it.
func (ps Patterns) Match(name string) bool {
	name = norm.NFC.String(path.Clean(name))
	if path.IsAbs(name) || slices.ContainsFunc(strings.Split(name, "/"), func(part string) bool {
		return part == ".." || strings.EqualFold(part, ".git")
	}) {
		return false
	}
	return slices.ContainsFunc(ps, func(pattern string) bool {
		return name == pattern || strings.HasPrefix(name, pattern+"/") || doublestar.MatchUnvalidated(pattern, name)
	})
}

// Covers is Match that also counts a folder above the path that a glob matches. It is the safe reading for what is protected.
func (ps Patterns) Covers(name string) bool {
	for ; name != "." && name != "/"; name = path.Dir(name) {
		if ps.Match(name) {
			return true
		}
	}
	return false
}

// DecodeValue implements document.Decodable.
func (ps *Patterns) DecodeValue(d *document.Document, v *document.Value) {
	var written []string
	d.Decode(v, &written)
	*ps = Patterns{}
	for i, pattern := range written {
		item := v.Items[i]
		if item.Kind == document.Unknown {
			continue
		}
		clean, err := cleanPattern(pattern)
		if err != nil {
			d.Error(item.Pos, "invalid_pattern", err.Error(), `Name paths inside the project's folder, such as "src/**" or "**/*.go".`)
			continue
		}
		if strings.Contains(clean, "[") && !strings.Contains(clean, `\[`) {
			d.Warn(item.Pos, "ambiguous_pattern", fmt.Sprintf("in %q, [...] also matches any one of the characters in it", pattern),
				fmt.Sprintf("For the brackets themselves write %q.", strings.NewReplacer("[", `\[`, "]", `\]`).Replace(clean)))
		}
		*ps = append(*ps, clean)
	}
}

// JSONSchema implements document.Decodable.
func (*Patterns) JSONSchema() document.Schema { return document.SchemaOf[[]string]() }

// cleanPattern reads a pattern the way people used to .gitignore mean it, or says why not.
func cleanPattern(pattern string) (string, error) {
	switch {
	case pattern == "":
		return "", fmt.Errorf("a pattern is empty")
	case strings.HasPrefix(pattern, "!"):
		return "", fmt.Errorf("%q: ! does not negate a pattern", pattern)
	case path.IsAbs(pattern) || slices.Contains(strings.Split(pattern, "/"), ".."):
		return "", fmt.Errorf("%q leaves the folder", pattern)
	case !doublestar.ValidatePattern(pattern):
		return "", fmt.Errorf("%q is not a valid glob", pattern)
	}
	if strings.HasSuffix(pattern, "/") || pattern == "." {
		pattern += "/**"
	}
	return norm.NFC.String(path.Clean(pattern)), nil
}
