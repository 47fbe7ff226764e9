// Package digest is the one hash that tau-run uses: SHA-256, written in lower-case hex.
package digest

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"hash"
	"io"
	"os"
	"strings"
	"syscall"
)

// Sum is a digest. The zero one stands for none, and is written as "".
type Sum [sha256.Size]byte

// Parse reads a digest in either case, with or without "sha256:".
func Parse(text string) (sum Sum, err error) {
	if text == "" {
		return sum, nil
	}
	raw, err := hex.DecodeString(strings.TrimPrefix(text, "sha256:"))
	if err != nil || len(raw) != len(sum) {
		return sum, fmt.Errorf("%.80q is no SHA-256 digest", text)
	}
	return Sum(raw), nil
}

// IsZero reports whether there is no digest.
func (s Sum) IsZero() bool { return s == Sum{} }

func (s Sum) String() string {
	if s.IsZero() {
		return ""
	}
	return hex.EncodeToString(s[:])
}

// Short is the first digits, for a name or a key.
func (s Sum) Short(digits int) string { return hex.EncodeToString(s[:])[:digits] }

// Is reports whether a digest that someone else has written is this one.
func (s Sum) Is(written string) bool {
	theirs, err := Parse(written)
	return err == nil && theirs == s
}

// MarshalText implements encoding.TextMarshaler.
func (s Sum) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (s *Sum) UnmarshalText(text []byte) (err error) {
	*s, err = Parse(string(text))
	return err
}

// Of hashes data.
func Of(data []byte) Sum { return sha256.Sum256(data) }

// Writer hashes what is written to it.
type Writer struct{ hash hash.Hash }

// NewWriter returns a writer that has been given nothing.
func NewWriter() Writer { return Writer{sha256.New()} }

func (w Writer) Write(p []byte) (int, error) { return w.hash.Write(p) }

// Sum is the digest of all that has been written.
func (w Writer) Sum() Sum { return Sum(w.hash.Sum(nil)) }

// OfReader hashes all that r yields.
func OfReader(r io.Reader) (Sum, error) {
	w := NewWriter()
	_, err := io.Copy(w, r)
	return w.Sum(), err
}

// OfFile hashes a regular file, and never blocks on a FIFO.
func OfFile(path string) (Sum, error) {
	f, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return Sum{}, err
	}
	defer f.Close()
	if info, err := f.Stat(); err != nil || !info.Mode().IsRegular() {
		return Sum{}, fmt.Errorf("%s is not a regular file", path)
	}
	return OfReader(f)
}
