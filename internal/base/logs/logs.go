// Package logs keeps what commands print, within fixed sizes.
package logs

import (
	"fmt"
	"os"
	"strings"
	"sync"
	"unicode"

	"github.com/tau-run/tau-run/internal/base/lazy"
)

// A log keeps this much of its start and of its end.
const (
	HeadBytes = 8 << 20
	TailBytes = 256 << 10
)

// Tail remembers the end of what is written to it.
type Tail struct {
	mu   sync.Mutex
	data []byte
}

func (t *Tail) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.data = append(t.data, p...)
	if len(t.data) > 2*TailBytes {
		t.data = append(t.data[:0], t.data[len(t.data)-TailBytes:]...)
	}
	return len(p), nil
}

func (t *Tail) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return string(t.data[max(len(t.data)-TailBytes, 0):])
}

// Last is at most n bytes from the end of text, as valid UTF-8.
func Last(text string, n int) string {
	return strings.TrimSpace(strings.ToValidUTF8(text[max(len(text)-n, 0):], ""))
}

// Printable replaces the characters with which text could drive a terminal.
func Printable(text string) string {
	return strings.Map(func(r rune) rune {
		if r != '\n' && r != '\t' && (unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r)) {
			return unicode.ReplacementChar
		}
		return r
	}, text)
}

// File is a capped log, which exists from its first byte on.
type File struct {
	Path string
	Tail Tail

	file    *os.File
	written int
}

func (f *File) Write(p []byte) (_ int, err error) {
	head := p[:min(len(p), max(HeadBytes-f.written, 0))]
	f.written += len(p)
	_, _ = f.Tail.Write(p)
	if len(head) > 0 && f.file == nil {
		f.file, err = os.OpenFile(f.Path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	}
	if len(head) > 0 && err == nil {
		_, err = f.file.Write(head)
	}
	return len(p), err
}

// Close adds the end of a log that went over its cap.
func (f *File) Close() (err error) {
	if f.file == nil {
		return nil
	}
	defer f.file.Close()
	tail := f.Tail.String()
	over := f.written - HeadBytes
	if over > len(tail) {
		_, err = fmt.Fprintf(f.file, "\n[tau-run left out %d bytes]\n%s", over-len(tail), tail)
	} else if over > 0 {
		_, err = f.file.WriteString(tail[len(tail)-over:])
	}
	return err
}

var colourOrReturn = lazy.Regexp("\x1b\\[[0-9;]*[mK]|\r")

// WithoutColours drops the harmless control codes that tools print, which Printable would make noise of.
func WithoutColours(text string) string { return colourOrReturn.ReplaceAllString(text, "") }

// Clip keeps the start and the end of a text that is longer than limit bytes.
func Clip(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(fmt.Sprintf("%s\n[%d bytes left out]\n%s", text[:limit*2/3], len(text)-limit, text[len(text)-limit/3:]), "")
}
