// Package durable writes files so that a crash leaves the old one or the new one.
package durable

import (
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"
	"golang.org/x/sys/unix"
)

// WriteFile replaces path atomically, and returns once that is on disk.
func WriteFile(path string, data []byte) error {
	dir := filepath.Dir(path)
	if err := renameio.WriteFile(path, data, 0o600, renameio.WithTempDir(dir)); err != nil {
		return err
	}
	return Sync(dir)
}

// WriteJSON is WriteFile for an indented value.
func WriteJSON(path string, value any) error {
	text, err := json.MarshalIndent(value, "", "  ")
	if err != nil {
		return err
	}
	return WriteFile(path, append(text, '\n'))
}

// PutFile is WriteFile for a path whose folder may not be there yet.
func PutFile(path string, data []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return WriteFile(path, data)
}

// PutJSON is WriteJSON for a path whose folder may not be there yet.
func PutJSON(path string, value any) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return WriteJSON(path, value)
}

// ReplaceUnsynced is for a file that a crash may lose. It makes a new one, as ext4 flushes a file that is written over.
func ReplaceUnsynced(path string, write func(io.Writer) error) error {
	_ = os.Remove(path)
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	return errors.Join(write(f), f.Close())
}

// Sync makes a file's content, or a folder's entries, durable.
func Sync(path string) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(f.Sync(), f.Close())
}

// RemoveAll is os.RemoveAll that also gets through read-only folders, such as Go's module cache.
func RemoveAll(path string) error {
	if os.RemoveAll(path) == nil {
		return nil
	}
	_ = filepath.WalkDir(path, func(name string, entry fs.DirEntry, _ error) error {
		if entry != nil && entry.IsDir() {
			_ = os.Chmod(name, 0o700)
		}
		return nil
	})
	return os.RemoveAll(path)
}

// IsEmptyFolder is false for a link to one. It is asked after each attempt, so it makes the fewest system calls that it can.
func IsEmptyFolder(path string) bool {
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return false
	}
	defer unix.Close(fd)
	var buffer [1024]byte
	for {
		n, err := unix.ReadDirent(fd, buffer[:])
		if err != nil || n == 0 {
			return err == nil
		}
		if _, names, _ := unix.ParseDirent(buffer[:n], 1, nil); names > 0 {
			return false
		}
	}
}

// Exists reports whether there is anything at a path, even a link that leads nowhere.
func Exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}
