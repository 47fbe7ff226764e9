// Package digest is the one hash that tau-run uses: SHA-256, in lower-case hex.
package digest

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"os"
	"strings"
	"syscall"
)

// Of hashes data.
func Of(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}

// OfReader hashes all that r yields.
func OfReader(r io.Reader) (string, error) {
	hash := sha256.New()
	_, err := io.Copy(hash, r)
	return hex.EncodeToString(hash.Sum(nil)), err
}

// OfFile hashes a regular file, and never blocks on a FIFO.
func OfFile(path string) (string, error) {
	f, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return "", err
	}
	defer f.Close()
	if info, err := f.Stat(); err != nil || !info.Mode().IsRegular() {
		return "", fmt.Errorf("%s is not a regular file", path)
	}
	return OfReader(f)
}

// Same compares a digest with one that someone else wrote, with or without "sha256:".
func Same(digest, written string) bool {
	return strings.EqualFold(digest, strings.TrimPrefix(written, "sha256:"))
}
