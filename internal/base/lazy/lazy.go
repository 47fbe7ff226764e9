// Package lazy puts off the compiling of regular expressions. Each plugin and each confined command is a start of the
// program, and compiling them all took a third of that.
package lazy

import (
	"regexp"
	"sync"
	"testing"
)

// Pattern has the methods of regexp.Regexp that are in use.
type Pattern struct{ compiled func() *regexp.Regexp }

// Regexp is regexp.MustCompile for a package's variable. A test compiles it at once, and so finds any mistake in it.
func Regexp(expression string) *Pattern {
	p := &Pattern{sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expression) })}
	if testing.Testing() {
		p.compiled()
	}
	return p
}

// MatchString is that of regexp.Regexp.
func (p *Pattern) MatchString(s string) bool {
	return p.compiled().MatchString(s)
}

// Match is that of regexp.Regexp.
func (p *Pattern) Match(b []byte) bool {
	return p.compiled().Match(b)
}

// FindString is that of regexp.Regexp.
func (p *Pattern) FindString(s string) string {
	return p.compiled().FindString(s)
}

// FindStringIndex is that of regexp.Regexp.
func (p *Pattern) FindStringIndex(s string) []int {
	return p.compiled().FindStringIndex(s)
}

// FindStringSubmatch is that of regexp.Regexp.
func (p *Pattern) FindStringSubmatch(s string) []string {
	return p.compiled().FindStringSubmatch(s)
}

// FindSubmatch is that of regexp.Regexp.
func (p *Pattern) FindSubmatch(b []byte) [][]byte {
	return p.compiled().FindSubmatch(b)
}

// FindAllString is that of regexp.Regexp.
func (p *Pattern) FindAllString(s string, n int) []string {
	return p.compiled().FindAllString(s, n)
}

// FindAllStringIndex is that of regexp.Regexp.
func (p *Pattern) FindAllStringIndex(s string, n int) [][]int {
	return p.compiled().FindAllStringIndex(s, n)
}

// FindAllStringSubmatch is that of regexp.Regexp.
func (p *Pattern) FindAllStringSubmatch(s string, n int) [][]string {
	return p.compiled().FindAllStringSubmatch(s, n)
}

// FindAllStringSubmatchIndex is that of regexp.Regexp.
func (p *Pattern) FindAllStringSubmatchIndex(s string, n int) [][]int {
	return p.compiled().FindAllStringSubmatchIndex(s, n)
}

// ReplaceAll is that of regexp.Regexp.
func (p *Pattern) ReplaceAll(b, with []byte) []byte {
	return p.compiled().ReplaceAll(b, with)
}

// ReplaceAllString is that of regexp.Regexp.
func (p *Pattern) ReplaceAllString(s, with string) string {
	return p.compiled().ReplaceAllString(s, with)
}

// ReplaceAllStringFunc is that of regexp.Regexp.
func (p *Pattern) ReplaceAllStringFunc(s string, with func(string) string) string {
	return p.compiled().ReplaceAllStringFunc(s, with)
}

// Split is that of regexp.Regexp.
func (p *Pattern) Split(s string, n int) []string {
	return p.compiled().Split(s, n)
}

// FindIndex is that of regexp.Regexp.
func (p *Pattern) FindIndex(b []byte) []int {
	return p.compiled().FindIndex(b)
}

// ReplaceAllFunc is that of regexp.Regexp.
func (p *Pattern) ReplaceAllFunc(b []byte, with func([]byte) []byte) []byte {
	return p.compiled().ReplaceAllFunc(b, with)
}
